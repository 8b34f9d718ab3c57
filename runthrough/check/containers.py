"""Containers: their mounts and their names."""

from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Container, Mount, Reference, Server
from runthrough.check.files import VOLUMES
from runthrough.check.world import REMEMBERED_SERVERS, ShellState, Value
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.effects import Name, NameKind, StartContainer, StopContainer, Volume
from runthrough.spelling import near_miss


def start_container(context: CommandContext, start: StartContainer, call: Call) -> Container:
    mounts = [_mount(context, volume) for volume in start.volumes]
    container = Container(start, call, mounts, start.has_own_files)
    context.world.containers.append(container)
    context.world.names.append(Name(NameKind.IMAGE, start.image))
    context.world.names += (Name(NameKind.NETWORK, name) for name in call.values("--network"))
    if start.name:
        context.world.named_containers[start.name.text] = container
    return container


def _mount(context: CommandContext, volume: Volume) -> Mount:
    host = f"{VOLUMES}/{volume.source}" if volume.is_named else context.host_path(volume.source)
    meant = None
    if absence := context.world.files.absence(host) if host else None:
        siblings = {entry.name: entry for entry in absence.siblings}
        meant = absence.same_name_elsewhere or siblings.get(near_miss(absence.name, siblings) or "")
    return Mount(host, volume.target, volume.read_only, volume.argument, meant)


def shell_in(container: Container, folder: str | None = None) -> ShellState:
    """Its image may set any variable, and start in any folder."""
    line = container.invocation.line
    variables = {
        name: Value(text or UNKNOWN, line) for name, text in container.start.variables.items()
    }
    folder = folder or container.start.folder or UNKNOWN
    return ShellState(folder, 0, (), variables, variables_known=False, container=container)


def run_unknown_image(context: CommandContext, container: Container) -> None:
    """It may write in any of its writable mounts, and listen on any port that it publishes."""
    world, start = context.world, container.start
    world.not_understood.add(context.block)
    for mount in container.mounts:
        if mount.host and not mount.read_only:
            entry = world.files.make(mount.host, mount.span)
            entry.opaque = entry.opaque or bool(entry.line)
            world.files.mark_unknown(mount.host, context.command.line)
    if (start.published or start.shares_network) and not (start.opens_shell and start.command):
        hosts = tuple(published.host or 0 for published in start.published)
        ports = hosts if all(hosts) and not start.shares_network else None
        span = container.invocation.span
        world.servers.append(Server(span, context.block, context.command, container, ports))


def find_container(context: CommandContext, name: Argument) -> Container | None:
    world = context.world
    if container := world.named_containers.get(name.text):
        world.needs.append((name.line, container.invocation.line))
    elif name.known and UNKNOWN not in world.named_containers:
        world.references.append(Reference(name, tuple(world.containers[-8:])))
    return container


def stop_container(context: CommandContext, stop: StopContainer) -> None:
    container, line = find_container(context, stop.name), context.command.line
    for server in context.world.servers[-REMEMBERED_SERVERS:]:
        if container and server.container is container:
            server.stopped_at = server.stopped_at or line
        elif container is None and server.container:
            server.may_stop_at = server.may_stop_at or line
