"""What the options of `docker run` say about a container."""

import posixpath
import re
from collections.abc import Iterator

from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Container, Mount, Published, Purpose
from runthrough.check.files import VOLUMES
from runthrough.programs.arguments import UNKNOWN, Argument, to_integer
from runthrough.programs.program import Program
from runthrough.spelling import near_miss

_VOLUME = re.compile(r"(?:((?:[A-Za-z]:[\\/])?[^:]+):)?(/[^:]*)(?::([\w,]+))?")
_MODES = re.compile(
    r"(?:(?:r[ow]|[zZUO]|cached|delegated|consistent|r?(?:shared|slave|private)|nocopy),?)*"
)
_PORTS = re.compile(
    r"(?:(?:\d+\.[\d.]+|\[[\w:]*\]):)?(?:(\d*)(?:-\d+)?:)?(\d+)(?:-(\d+))?(?:/\w+)?"
)
_VOLUME_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_MAX_PORTS = 1000


def new_container(context: CommandContext, call: Call, program: Program | None) -> Container:
    """`program` is the one that the image runs, if a description names the image."""
    given, folder, user = call.given, call.value("--workdir"), call.value("--user")
    runs_program = program is not None and "--entrypoint" not in given
    mounts, published = list(_mounts(context, call)), list(_published(call))
    has_unknown_mounts = len(mounts) < len(call.values("--volume", "--mount", "--volumes-from"))
    networks = [network.text for network in call.values("--network", "--net")]
    has_other_ports = "--publish-all" in given or not all(each.inside for each in published)
    return Container(
        image=call.rest[0],
        invocation=call,
        name=call.value("--name"),
        folder=folder.text
        if folder
        else program.image_folder
        if program and runs_program
        else None,
        mounts=mounts,
        published=published,
        variables=(program.image_variables if program else {}) | _variables(context, call),
        is_described=program is not None,
        has_own_files=not runs_program or has_unknown_mounts,
        is_root=user is None or user.text.partition(":")[0] in ("0", "root"),
        shares_network="host" in networks,
        ports_known=not has_other_ports and ("host" in networks or not networks),
        detached="--detach" in given,
    )


def _mounts(context: CommandContext, call: Call) -> Iterator[Mount]:
    for argument in call.values("--volume"):
        volume = _VOLUME.fullmatch(argument.text)
        if volume and _MODES.fullmatch(modes := volume[3] or ""):
            yield from _mount(context, argument, volume[1], volume[2], "ro" in modes.split(","))
    for argument in call.values("--mount"):
        fields = dict(field.partition("=")[::2] for field in argument.text.split(","))
        source = fields.get("source") or fields.get("src")
        target = fields.get("target") or fields.get("dst") or fields.get("destination") or ""
        if source and fields.get("type") == "bind":
            context.use(argument.with_text(source), Purpose.READ)
        yield from _mount(context, argument, source, target, "readonly" in fields or "ro" in fields)


def _mount(
    context: CommandContext, argument: Argument, source: str | None, target: str, read_only: bool
) -> Iterator[Mount]:
    """Yields nothing if the target is unknown."""
    if not target.startswith("/") or UNKNOWN in target:
        return
    source = source or f"anonymous-{argument.word.start}"
    host = f"{VOLUMES}/{source}" if _VOLUME_NAME.fullmatch(source) else context.host_path(source)
    meant = None
    if host and (absence := context.world.files.absence(host)):
        siblings = {entry.name: entry for entry in absence.siblings}
        meant = absence.same_name_elsewhere or siblings.get(near_miss(absence.name, siblings) or "")
    yield Mount(host, "/" + posixpath.normpath(target).lstrip("/"), read_only, argument, meant)


def _published(call: Call) -> Iterator[Published]:
    for argument in call.values("--publish"):
        ports = _PORTS.fullmatch(argument.text)
        texts = ports.groups("") if ports else ("", "", "")
        host, inside, last = map(to_integer, texts)
        if inside is None or max(host or 0, inside) > 65535:
            yield Published(None, to_integer(argument.text.rpartition(":")[2]), argument)
            continue
        for offset in range(min((last or inside) - inside + 1, _MAX_PORTS)):
            yield Published(host and host + offset, inside + offset, argument)


def _variables(context: CommandContext, call: Call) -> dict[str, str]:
    files = (context.lines_of(file.text) or () for file in call.values("--env-file"))
    rows = [line.text for lines in files for line in lines]
    pairs = (row.partition("=") for row in [*rows, *(each.text for each in call.values("--env"))])
    return {name: text if equals else context.variable(name) or "" for name, equals, text in pairs}
