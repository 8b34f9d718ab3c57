"""The programs that leave a model in a folder."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose
from runthrough.programs.arguments import UNKNOWN, Argument, read_json
from runthrough.programs.models import Draft, Listed, Model, is_local, method_named_by


def export(context: CommandContext, call: Call) -> None:
    source = call.role("source")
    if source is None or call.elided:
        return
    if is_local(source.text):
        context.use(source, Purpose.READ)
    if output := call.role("output"):
        context.use(output, Purpose.WRITE)
        write_model(context, call, output, source)
    elif repository := call.role_or_default("repository"):
        must_exist = call.program.export.needs_repository
        context.use(repository, Purpose.WRITE_INTO if must_exist else Purpose.WRITE)
        name = call.role("name") or source
        relative = UNKNOWN if is_local(name.text) and name is source else name.text
        folder = repository.with_text(f"{repository.text}/{relative}")
        write_model(context, call, folder, source)
        if config := call.role_or_default("config"):
            list_model(context, config, name, folder)


def write_model(
    context: CommandContext,
    call: Call,
    folder: Argument,
    source: Argument,
    earlier: Model | None = None,
) -> None:
    """Writes the model, and any draft that is exported with it. The folder held `earlier`."""
    traits = call.program.export
    task = call.role("task")
    model = Model(
        source.text,
        source.span,
        task.text if task and task.known else None,
        draft_recorded=traits.records_draft,
        lists_all_files=bool(traits.files),
        aliases=aliases_of(call),
    )
    if draft := call.role("draft_source"):
        _write_with_draft(context, call, folder, model, draft)
        return
    if lookup := call.role("prompt_lookup"):
        model = replace(model, draft=Draft("ngram", None, lookup.span))
    elif earlier and earlier.draft:
        model = replace(model, draft=earlier.draft, draft_recorded=False)
    place_model(context, folder, model, _model_files(call))


def _write_with_draft(
    context: CommandContext, call: Call, folder: Argument, model: Model, source: Argument
) -> None:
    traits, files = call.program.export, _model_files(call)
    method = method_named_by(source.text) or "fast_draft"
    if source.known and not is_local(source.text):
        model = replace(model, draft=Draft(method, source.text, source.span))
    else:
        context.use(source, Purpose.READ)
        # The program chooses the name of the draft's folder, so the model's may hold anything.
        unnamed = Draft(method_named_by(source.text), None, source.span)
        model = replace(model, draft=unnamed, lists_all_files=False)
    if method == "mtp" and traits.mtp_file:
        place_model(context, folder, model, [*files, traits.mtp_file])
        return
    place_model(context, folder, model, files)
    if source.known:
        own_files = traits.head_files if method in ("eagle3", "dflash") else files
        path = source.with_text(f"{folder.text}/{source.text.replace('/', '-')}")
        drafter = Model(source.text, source.span, lists_all_files=bool(own_files))
        place_model(context, path, drafter, own_files)


def _model_files(call: Call) -> list[str]:
    """Returns all the files of an export, if they are known. Its format names the weights."""
    traits, chosen = call.program.export, call.role("file_format")
    weights = traits.weights.get(chosen.text.lower()) if chosen else None
    return [weights if weights and f in traits.weights.values() else f for f in traits.files]


def place_model(
    context: CommandContext, folder: Argument, model: Model, names: Iterable[str] = ()
) -> None:
    if (entry := context.make(folder, opaque=True)) is None:
        return
    entry.model, files = model, context.world.files
    if model.draft and model.draft.source is None and model.draft.method != "ngram":
        files.mark_unknown(entry.path, model.line)
    for name in names if model.lists_all_files else ():
        files.make(f"{entry.path}/{name}", model.span, is_file=True)


def list_model(context: CommandContext, file: Argument, name: Argument, folder: Argument) -> None:
    """Adds the model in the folder to the file that lists a server's models."""
    files, path = context.world.files, context.host_path(file.text)
    if path is None:
        return
    may_exist = files.get(path) is None and files.absence(path) is None
    entry = files.make(path, file.span, is_file=True, opaque=may_exist)
    model = context.model_at(folder.text)
    if entry.opaque or entry.text is not None or not name.known or (model and model.aliases):
        entry.opaque, entry.text, entry.listed = True, None, None
    else:
        entry.listed = entry.listed or {}
        entry.listed[name.text] = Listed(name.span, model)


def aliases_of(call: Call) -> tuple[str, ...]:
    """Returns the names of its adapters. Each is given as `name=path`, or as JSON with a `name`."""
    names: list[str] = []
    for value in call.values(*call.program.roles.get("more_names", ())):
        table = read_json(value.text).value
        named = re.findall(r"(?:^|,)([^=,]+)=", value.text) or [value.text]
        names += [str(table.get("name"))] if isinstance(table, dict) else named
    return tuple(names)
