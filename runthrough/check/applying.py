"""What each effect does to the World."""

import posixpath
from dataclasses import replace

from runthrough.check.containers import stop_container
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, JsonText, Refusal, Server
from runthrough.check.files import Entry
from runthrough.check.named_models import deploy
from runthrough.check.requests import send
from runthrough.check.world import REMEMBERED_SERVERS
from runthrough.programs.arguments import UNKNOWN, read_json
from runthrough.programs.effects import (
    Access,
    Copy,
    Effect,
    Listen,
    ListModel,
    Name,
    Purpose,
    ReadJson,
    Refuse,
    Remove,
    Send,
    Serve,
    StopContainer,
    StopProcesses,
    Unknown,
    Write,
    WriteModel,
)
from runthrough.programs.model_lists import listed_paths
from runthrough.programs.models import Listed


def apply(context: CommandContext, effect: Effect, call: Call | None = None) -> None:
    """All but those that run a command in a container, which the interpreter follows."""
    world = context.world
    match effect:
        case Access(path, purpose):
            context.use(path, purpose)
        case ReadJson(text, reader):
            json = read_json(text.text)
            world.json_texts.append(JsonText(text, reader, json, context.shell, context.command))
        case Write():
            _write(context, effect)
        case WriteModel():
            _write_model(context, effect)
        case ListModel():
            _list_model(context, effect)
        case Copy():
            _copy(context, effect)
        case Remove(path):
            if (removed := context.host_path(path.text)) and not context.command.conditional:
                world.files.remove(removed)
        case Serve() if call:
            _serve(context, effect, call)
        case Send():
            send(context, effect, call)
        case StopContainer():
            stop_container(context, effect)
        case StopProcesses():
            for server in world.servers[-REMEMBERED_SERVERS:]:
                server.may_stop_at = server.may_stop_at or context.command.line
        case Refuse():
            world.refusals.append(Refusal(effect, context.block))
        case Unknown(folder, is_replaced):
            context.mark_unknown_near(folder)
            if is_replaced and world.checkout and context.in_repository("."):
                world.checkout.is_current = False
        case Listen(ports, serve):
            command, container = context.command, context.container
            server = Server(command.first.span, context.block, command, container, serve=serve)
            server.ports = None if container else ports
            world.servers.append(server)
        case Name():
            world.names.append(effect)


def _write(context: CommandContext, effect: Write) -> None:
    entry, checkout = context.make(*effect[:3]), context.world.checkout
    if entry and effect.origin:
        context.world.clones.append(entry)
        if checkout and checkout.repository.is_at(effect.origin):
            checkout.clones.append(entry.path)


def _write_model(context: CommandContext, effect: WriteModel) -> None:
    folder, model, names = effect
    if entry := context.make(folder, opaque=True):
        entry.model = model
        if model.draft and model.draft.source is None and model.draft.method != "ngram":
            context.world.files.mark_unknown(entry.path, model.line)
        for name in names if model.lists_all_files else ():
            context.world.files.make(f"{entry.path}/{name}", model.span, is_file=True)


def _list_model(context: CommandContext, effect: ListModel) -> None:
    (file, name, folder), files = effect, context.world.files
    if (path := context.host_path(file.text)) is None:
        return
    if folder is None:
        if (listing := files.get(path)) and listing.listed:
            listing.listed.pop(name.text, None)
        return
    may_exist = files.get(path) is None and files.absence(path) is None
    entry = files.make(path, file.span, is_file=True, opaque=may_exist)
    model = context.model_at(folder.text)
    if entry.opaque or entry.text is not None or not name.known or (model and model.aliases):
        entry.opaque, entry.text, entry.listed = True, None, None
    else:
        entry.listed = entry.listed or {}
        entry.listed[name.text] = Listed(name.span, model)


def _copy(context: CommandContext, effect: Copy) -> None:
    (source, target, moves), files = effect, context.world.files
    use, destination = context.use(source, Purpose.READ), context.host_path(target.text)
    if destination is None:
        context.make(target)
    elif use is None or use.path is None or source.text.endswith(("/.", "/", "\\")):
        files.make(destination, target.span, opaque=True)
    else:
        existing = files.get(destination)
        into = (existing and not existing.is_file) or target.text.endswith(("/", "\\"))
        path = f"{destination}/{posixpath.basename(use.path)}" if into else destination
        may_be_folder = not (existing or into) and "." not in posixpath.basename(destination)
        if may_be_folder or not use.entry:
            files.make(path, target.span, opaque=True)
        if use.entry:
            files.copy(use.entry, path, target.span)
        if moves and path != use.path:
            files.remove(use.path)


def _serve(context: CommandContext, serve: Serve, call: Call) -> None:
    container, port = context.container, serve.port
    server = Server(call.span, context.block, context.command, container, None, call, serve)
    if port is None:
        # A description that gives no default port does not say that there is none.
        has_none = call.program.does != "serve" or call.role("other_port")
        server.ports = () if has_none and not (call.open_ended or call.role("settings")) else None
    elif port.integer is not None:
        # An unpublished port has a rule of its own, and needs no echo in each request.
        server.ports = container.host_ports(port.integer) if container else (port.integer,)
    server.models = dict(serve.names) if serve.all_named else None
    file = serve.model_list and context.entry_at(serve.model_list.text)
    if file and (listed := _listed_in(file)) is not None:
        models = [entry.model for entry in list(listed.values())[-50:]]
        drafts = [model.recorded_draft for model in models if model and model.recorded_draft]
        serve = replace(serve, draft=drafts[-1] if drafts else None, draft_known=all(models))
        if len(models) == 1 and models[0]:
            serve = replace(serve, model=models[0], source=models[0].source)
        server.models, server.serve = listed, serve
    context.world.servers.append(server)
    deploy(context, call, server)


def _listed_in(file: Entry) -> dict[str, Listed] | None:
    """The server watches its file, so the live list is returned and later additions count."""
    if file.text is None:
        return file.listed
    names = listed_paths(read_json("\n".join(line.text for line in file.text)).value)
    is_known = names and not any(UNKNOWN in name for name in names)
    return dict.fromkeys(names or (), Listed(file.span, None)) if is_known else None
