"""Programs that leave a model in a folder."""

import posixpath

from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.invocation import Invocation
from runthrough.simulation.facts import Purpose
from runthrough.simulation.files import Draft, Entry, Listed, Model
from runthrough.simulation.world import CommandContext


def method_named_by(source: str) -> str | None:
    """The speculation method that a draft's name gives away."""
    name = posixpath.basename(source.replace("\\", "/")).lower().replace("eagle-3", "eagle3")
    return next((method for method in ("eagle3", "dflash", "mtp") if method in name), None)


def is_local(source: str) -> bool:
    """Whether a model is named by its folder, and not by a hub id."""
    return source.startswith(("/", "./", "../", ".\\", "..\\")) or source[1:3] in (":\\", ":/")


def export(context: CommandContext, invocation: Invocation) -> None:
    source = invocation.role("source")
    if source is None or invocation.elided:
        return
    if is_local(source.text):
        context.use(source, Purpose.READ)
    if output := invocation.role("output"):
        context.use(output, Purpose.WRITE)
        leave_model(context, invocation, output, source)
    elif repository := invocation.role_or_default("repository"):
        traits = invocation.description.export
        context.use(repository, Purpose.WRITE_INTO if traits.needs_repository else Purpose.WRITE)
        name = invocation.role("name") or source
        relative = UNKNOWN if is_local(name.text) else name.text
        folder = repository.with_text(f"{repository.text}/{relative}")
        entry = leave_model(context, invocation, folder, source)
        if config := invocation.role_or_default("config"):
            add_to_config(context, config, name, entry.model if entry else None)


def leave_model(
    context: CommandContext, invocation: Invocation, folder: Argument, source: Argument
) -> Entry | None:
    entry = context.make(folder, opaque=True)
    if entry is None:
        return None
    traits = invocation.description.export
    device, task = invocation.role_or_default("device"), invocation.role("task")
    model = entry.model = Model(source.text, source.line, lists_all_files=bool(traits.files))
    model.device = device.text if device and device.known else None
    model.task = task.text if task and task.known else None
    model.draft_recorded = traits.records_draft or invocation.description.does == "ovms"
    _leave_files(context, entry, traits.files)
    if draft := invocation.role("draft_source"):
        _leave_draft(context, invocation, entry, model, draft)
    elif lookup := invocation.role("prompt_lookup"):
        model.draft = Draft("ngram", None, lookup.line)
    return entry


def _leave_draft(
    context: CommandContext, invocation: Invocation, entry: Entry, model: Model, draft: Argument
) -> None:
    traits, files = invocation.description.export, context.world.files
    if not draft.known or is_local(draft.text):
        # The folder's name is the program's choice, so from here on anything may be in the model's.
        model.draft, model.lists_all_files = Draft(None, None, draft.line), False
        files.mark_unknown(entry.path)
        return
    method = method_named_by(draft.text) or "fast_draft"
    model.draft = Draft(method, draft.text, draft.line)
    if method == "mtp" and traits.mtp_file:
        model.draft_folder = "."
        _leave_files(context, entry, (traits.mtp_file,))
        return
    model.draft_folder = draft.text.replace("/", "-")
    folder = files.make(f"{entry.path}/{model.draft_folder}", draft.line, opaque=True)
    names = traits.head_files if method == "eagle3" else traits.files
    folder.model = Model(draft.text, draft.line, lists_all_files=bool(names))
    _leave_files(context, folder, names)


def _leave_files(context: CommandContext, folder: Entry, names: tuple[str, ...]) -> None:
    for name in names:
        context.world.files.make(f"{folder.path}/{name}", context.command.line, is_file=True)


def add_to_config(
    context: CommandContext, config: Argument, name: Argument, model: Model | None
) -> None:
    files, path = context.world.files, context.host_path(context.seen_path(config.text))
    if path is None:
        return
    may_exist = files.get(path) is None and files.absence(path) is None
    entry = files.make(path, config.line, is_file=True, opaque=may_exist)
    if entry.opaque or entry.text is not None or not name.known:
        entry.opaque, entry.text, entry.listed = True, None, None
    else:
        entry.listed = entry.listed or {}
        entry.listed[name.text] = Listed(name.line, model)
