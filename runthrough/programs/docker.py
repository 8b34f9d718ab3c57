"""Containers: their mounts, ports and names."""

import posixpath
import re

from runthrough.programs.arguments import UNKNOWN, Argument, to_integer
from runthrough.programs.invocation import Invocation, is_flag, read_arguments
from runthrough.simulation.facts import Container, Mount, Published, Reference, Server
from runthrough.simulation.files import VOLUMES, Entry
from runthrough.simulation.world import REMEMBERED_SERVERS, CommandContext
from runthrough.spelling import near_miss

_VOLUME = re.compile(r"((?:[A-Za-z]:[\\/])?[^:]+):(/[^:]*)(?::(.*))?")
_ENDS_CONTAINER = ("stop", "rm", "kill")
_NAMES_CONTAINER = (*_ENDS_CONTAINER, "logs", "exec", "restart", "start", "attach")
_TAKE_A_VALUE = (
    "-e",
    "--env",
    "-u",
    "--user",
    "-w",
    "--workdir",
    "--tail",
    "-n",
    "--since",
    "--time",
)


def start_container(
    context: CommandContext, invocation: Invocation, arguments: list[Argument]
) -> tuple[Container, list[Argument]]:
    """The container that `docker run` starts, and the words after its image."""
    rest = read_arguments(invocation, arguments, ends_options=lambda _: True)
    # An unknown word with more options behind it is itself options, such as `${GPU_ARGS}`.
    while len(rest) > 1 and rest[0].text == UNKNOWN and _continues_options(invocation, rest[1]):
        invocation.open_ended = True
        rest = read_arguments(invocation, rest[1:], ends_options=lambda _: True)
    container = Container(invocation, rest[0] if rest else None)
    networks = [*invocation.values("--network"), *invocation.values("--net")]
    container.shares_network = any(network.text == "host" for network in networks)
    container.ports_known = "--publish-all" not in invocation.given and (
        container.shares_network or not networks
    )
    if folder := invocation.value("--workdir"):
        container.folder = folder.text
    for argument in invocation.values("--publish"):
        *_, host, inside = ["", *argument.text.partition("/")[0].split(":")]
        container.published.append(Published(to_integer(host), to_integer(inside), argument))
        container.ports_known &= to_integer(inside) is not None
    _read_mounts(context, invocation, container)
    _register(context, invocation, container)
    return container, rest[1:]


def _continues_options(invocation: Invocation, following: Argument) -> bool:
    flag, description = following.text.partition("=")[0], invocation.description
    if not is_flag(following.text):
        return following.text == UNKNOWN or re.search(r"^[\w.-]+/.+:", flag) is not None
    return flag in description.flags or flag in description.aliases or flag[1] != "-"


def _read_mounts(context: CommandContext, invocation: Invocation, container: Container) -> None:
    found = []
    for argument in invocation.values("--volume"):
        volume = _VOLUME.fullmatch(argument.text)
        if volume and UNKNOWN not in volume[2]:
            found.append((argument, volume[1], volume[2], "ro" in (volume[3] or "").split(",")))
        else:
            container.mounts_known = False
    for argument in invocation.values("--mount"):
        fields = dict(field.partition("=")[::2] for field in argument.text.split(","))
        source = fields.get("source") or fields.get("src")
        target = fields.get("target") or fields.get("dst") or fields.get("destination")
        if source and target and UNKNOWN not in target:
            found.append((argument, source, target, "readonly" in fields or "ro" in fields))
        else:
            container.mounts_known = False
    container.mounts_known &= "--volumes-from" not in invocation.given
    for argument, source, target, read_only in found:
        is_volume = re.fullmatch(r"\w[\w.-]*", source) is not None
        host = f"{VOLUMES}/{source}" if is_volume else context.seen_path(source)
        target = "/" + posixpath.normpath(target).lstrip("/")
        container.mounts.append(
            Mount(host, target, read_only, argument, _same_name_elsewhere(context, host))
        )


def _same_name_elsewhere(context: CommandContext, host: str | None) -> Entry | None:
    absence = context.world.files.absence(host) if host else None
    if absence is None:
        return None
    siblings = {entry.name: entry for entry in absence.siblings}
    return absence.same_name_elsewhere or siblings.get(near_miss(absence.name, siblings) or "")


def _register(context: CommandContext, invocation: Invocation, container: Container) -> None:
    world = context.world
    world.containers.append(container)
    if name := invocation.value("--name"):
        container.name = name.text
        earlier = world.named_containers.get(name.text)
        if earlier and not earlier.removed and name.known:
            world.name_clashes.append((earlier, container))
        world.named_containers[name.text] = container


def run_unknown_image(context: CommandContext, container: Container) -> None:
    """It may write in any of its writable mounts, and listen on any port that it publishes."""
    for mount in container.mounts:
        if mount.host and not mount.read_only:
            entry = context.world.files.make(mount.host, mount.argument.line)
            entry.opaque = entry.opaque or bool(entry.line)
            context.world.files.mark_unknown(mount.host)
    if container.published or container.shares_network:
        hosts = [published.host for published in container.published]
        server = Server(context.command.line, context.block, container=container)
        if hosts and None not in hosts and not container.shares_network:
            server.ports = tuple(host for host in hosts if host)
        context.world.servers.append(server)


def manage(
    context: CommandContext, arguments: list[Argument]
) -> tuple[Container | None, list[Argument]]:
    """`docker stop`, `logs` and the like. For `exec`, the container and the command it runs."""
    if arguments and arguments[0].text == "container":
        arguments = arguments[1:]
    verb = arguments[0].text if arguments else ""
    if verb not in _NAMES_CONTAINER:
        return None, []
    world = context.world
    for index, argument in enumerate(arguments[1:], start=1):
        is_value = arguments[index - 1].text in _TAKE_A_VALUE or argument.text.isdigit()
        if argument.text.startswith("-") or is_value:
            continue
        container = world.named_containers.get(argument.text)
        if container is None and argument.known and UNKNOWN not in world.named_containers:
            world.references.append(Reference(argument, tuple(world.containers[-8:])))
        if verb not in _ENDS_CONTAINER:
            return container, arguments[index + 1 :] if verb == "exec" else []
        for ended in [container] if container else [] if argument.known else world.containers[-8:]:
            _end(context, ended, removes=verb == "rm", surely=container is not None)
    return None, []


def _end(context: CommandContext, container: Container, removes: bool, surely: bool) -> None:
    container.removed |= removes or "--rm" in container.invocation.given or not surely
    for server in context.world.servers[-REMEMBERED_SERVERS:]:
        if server.container is container and server.stopped_at is None and surely:
            server.stopped_at = context.command.line
