"""The programs that serve a model."""

import re

from runthrough.check.behaviours.exporting import aliases_of
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose, Server
from runthrough.check.named_models import deploy
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.models import Draft, Listed, Model, is_local, method_named_by
from runthrough.programs.refusals import Refusal
from runthrough.programs.speculation import Speculation, config_refusals, read_speculation


def serve(context: CommandContext, call: Call) -> None:
    start(context, load(context, call))


def new_server(context: CommandContext, call: Call, port: Argument | None) -> Server:
    """Returns a server that is not started yet, and of which only the port is known."""
    container = context.container
    server = Server(call.span, context.block, context.command, container, None, call, port)
    if port is None:
        # A description that gives no default port does not say that there is none.
        has_none = call.program.does != "serve" or call.role("other_port")
        server.ports = () if has_none and not (call.open_ended or call.role("settings")) else None
    elif port.integer is not None:
        server.ports = container.host_ports(port.integer) if container else (port.integer,)
    return server


def start(context: CommandContext, server: Server) -> None:
    assert server.invocation
    context.world.servers.append(server)
    deploy(context, server.invocation, server)


def load(context: CommandContext, call: Call) -> Server:
    """Returns the server that the command's roles describe, with its model and its draft."""
    source, folder, settings = map(call.role, ("source", "model_path", "settings"))
    if source and not folder and _names_folder(context, source):
        folder = source
    if folder:
        context.use(folder, Purpose.MODEL)
    port = call.role("port") if settings else call.role_or_default("port")
    server = new_server(context, call, port)
    server.model = model = context.model_at(folder.text) if folder else None
    server.source = model.source if model else source.text if source else None
    is_whole = not (call.open_ended or settings)
    server.models = _served_names(call, source or folder, model, is_whole)

    given = read_speculation(call)
    if given:
        context.refuse(config_refusals(call, given))
        server.speculation = given.config
    draft = _load_draft(context, call, given, folder)
    require_head(context, draft, model)
    server.draft = draft or (model.recorded_draft if model else None)
    may_bring_draft = _may_bring_draft(call, source, None if model else folder)
    server.draft_known = server.draft is not None or (is_whole and not may_bring_draft)
    return server


def _names_folder(context: CommandContext, source: Argument) -> bool:
    """`a/b` is a hub id, unless there is a folder `a`."""
    return is_local(source.text) or context.has(re.split(r"[/\\]", source.text)[0])


def _served_names(
    call: Call, loaded: Argument | None, model: Model | None, is_whole: bool
) -> dict[str, Listed] | None:
    """Returns None unless the command gives every name that the server answers to."""
    names = call.values(call.flag_for("name"))
    if not names and is_whole and (name := call.role_or_default("name") or loaded):
        names = [name]
    if call.program.server.any_model or aliases_of(call) or not all(n.known for n in names):
        return None
    return {name.text: Listed(name.span, model) for name in names} or None


def _may_bring_draft(call: Call, source: Argument | None, unknown_folder: Argument | None) -> bool:
    traits = call.program.speculation
    if source and any(word in source.text.lower() for word in traits.own_drafts):
        return True
    is_readers_own = unknown_folder is not None and not unknown_folder.text.startswith("/")
    return traits.drafts_in_folders and is_readers_own


def _load_draft(
    context: CommandContext, call: Call, given: Speculation | None, folder: Argument | None
) -> Draft | None:
    path, source = call.role("draft_path"), given.source if given else None
    if source and "draft_path" in call.program.roles:
        path = _path_in_model(context, source, folder)
    draft = None
    if path:
        draft = draft_in_folder(context, path, folder)
    elif source:
        name = source.text
        if _names_folder(context, source):
            context.use(source, Purpose.DRAFT)
            name = found.source if (found := context.model_at(name)) else name
        draft = Draft(method_named_by(name), name, source.span)
    if given is None:
        return draft
    method = given.method and call.program.speculation.plain(given.method)
    if method == "none":
        return None
    loaded = draft or Draft(None, None, given.span)
    return Draft(method or loaded.method, loaded.source, given.span, given.tokens, bool(method))


def _path_in_model(
    context: CommandContext, source: Argument, folder: Argument | None
) -> Argument | None:
    """Returns None if a config's `model` is a hub id or a folder that is not the model's."""
    for path in (source, source.with_text(source.text.replace("/", "-"))):
        if folder and context.model_at(path.under(folder.text).text):
            return path
    is_id = "/" in source.text and not is_local(source.text)
    return None if is_id or context.model_at(source.text) else source


def draft_in_folder(context: CommandContext, path: Argument, folder: Argument | None) -> Draft:
    """A relative path starts at the model's folder, where `.` is the model's own MTP head."""
    whole = path.under(folder.text if folder else f"/{UNKNOWN}")
    context.use(whole, Purpose.DRAFT, in_model=True)
    model, drafter = folder and context.model_at(folder.text), context.model_at(whole.text)
    is_same = model and drafter and (model.source, model.span) == (drafter.source, drafter.span)
    if path.text in (".", "./", ".\\") or is_same:
        return Draft("mtp", model.draft.source if model and model.draft else None, path.span)
    if drafter:
        return Draft(method_named_by(drafter.source) or "fast_draft", drafter.source, path.span)
    return Draft(method_named_by(path.text), None, path.span)


def require_head(context: CommandContext, draft: Draft | None, model: Model | None) -> None:
    """Refuses MTP for a model that was exported without its MTP head."""
    if not (draft and draft.method in ("mtp", "ngram+mtp") and model):
        return
    lacks_head = model.draft.method not in ("mtp", None) if model.draft else model.lists_all_files
    if lacks_head:
        message = "this loads the model's MTP head, but the model was exported without one"
        fix = "export the head, or name the draft's folder"
        context.refuse(Refusal("wrong-draft", draft, message, fix, model))
