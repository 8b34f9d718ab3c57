"""Programs that leave a model in a folder."""

import re
from dataclasses import replace

from runthrough.programs.arguments import UNKNOWN, Argument, read_json
from runthrough.programs.effects import (
    Access,
    Effects,
    ListModel,
    Machine,
    Purpose,
    WriteModel,
)
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Draft, Model, is_local, method_named_by

USUAL_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


def export(invocation: Invocation, machine: Machine) -> Effects:
    source = invocation.role("source")
    if source is None or invocation.elided:
        return
    if is_local(source.text):
        yield Access(source, Purpose.READ)
    if output := invocation.role("output"):
        yield Access(output, Purpose.WRITE)
        yield from write_model(invocation, output, source)
    elif repository := invocation.role_or_default("repository"):
        must_exist = invocation.program.export.needs_repository
        yield Access(repository, Purpose.WRITE_INTO if must_exist else Purpose.WRITE)
        name = invocation.role("name") or source
        relative = UNKNOWN if is_local(name.text) and name is source else name.text
        folder = repository.with_text(f"{repository.text}/{relative}")
        yield from write_model(invocation, folder, source)
        if config := invocation.role_or_default("config"):
            yield ListModel(config, name, folder)


def write_model(
    invocation: Invocation, folder: Argument, source: Argument, earlier: Model | None = None
) -> Effects:
    """The model, and the draft that is exported with it. `earlier` is what the folder held."""
    description, traits = invocation.program, invocation.program.export
    device, task = invocation.role_or_default("device"), invocation.role("task")
    model = Model(
        source.text,
        source.span,
        device.text if device and device.known else None,
        task.text if task and task.known else None,
        draft_recorded=traits.records_draft,
        lists_all_files=bool(traits.files),
        aliases=aliases_of(invocation),
    )
    listed = _in_its_format(invocation, traits.files)
    files = listed or traits.some_files or USUAL_FILES
    if description.positionals and description.positionals[-1] == "FILE...":
        files += tuple(file.text for file in invocation.positionals[1:])
    inner = None
    if draft := invocation.role("draft_source"):
        method = method_named_by(draft.text) or "fast_draft"
        model = replace(model, draft=Draft(method, draft.text, draft.span))
        if not draft.known or is_local(draft.text):
            yield Access(draft, Purpose.READ)
            # The folder's name is the program's choice, so anything may be in the model's.
            unsure = Draft(method_named_by(draft.text), None, draft.span)
            model = replace(model, draft=unsure, lists_all_files=False)
        if method == "mtp" and traits.mtp_file:
            files += (traits.mtp_file,)
        elif draft.known:
            own = traits.head_files if method == "eagle3" else listed
            path = draft.with_text(f"{folder.text}/{draft.text.replace('/', '-')}")
            inner = WriteModel(
                path, Model(draft.text, draft.span, lists_all_files=bool(own)), own or files
            )
    elif lookup := invocation.role("prompt_lookup"):
        model = replace(model, draft=Draft("ngram", None, lookup.span))
    elif earlier and earlier.draft:
        model = replace(model, draft=earlier.draft, draft_recorded=False)
    yield WriteModel(folder, model, files)
    yield from filter(None, [inner])


def _in_its_format(invocation: Invocation, files: tuple[str, ...]) -> tuple[str, ...]:
    """The files, with the weights named as the chosen format has them."""
    weights, chosen = invocation.program.export.weights, invocation.role("file_format")
    if not (chosen and (name := weights.get(chosen.text.lower()))):
        return files
    return tuple(name if file in weights.values() else file for file in files)


def aliases_of(invocation: Invocation) -> tuple[str, ...]:
    """Adapters, each as `name=path` or as JSON with a `name`."""
    names: list[str] = []
    for value in (v for option in invocation.role_options("more_names") for v in option.values):
        table = read_json(value.text).value
        named = re.findall(r"(?:^|,)([^=,]+)=", value.text) or [value.text]
        names += [str(table.get("name"))] if isinstance(table, dict) else named
    return tuple(names)
