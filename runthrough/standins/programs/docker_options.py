"""The container that the options of `docker run` ask for."""

import os
import posixpath
import re
from contextlib import suppress

from runthrough.standins.notes import STATE_DIR, settings
from runthrough.standins.programs.containers import Container, Mount, all_containers
from runthrough.standins.programs.disk import Disk
from runthrough.standins.programs.errors import Refusal
from runthrough.standins.programs.flags import Flags

DAEMON_ERROR = 125

_VOLUME = re.compile(r"(?:((?:[A-Za-z]:[\\/])?[^:]+):)?(/[^:]*)(?::([\w,]+))?")
_MODES = {"ro", "rw", "z", "Z", "cached", "delegated", "consistent", "shared", "rshared", "nocopy"}
_PORTS = re.compile(r"(?:(?:\d+\.[\d.]+|\[[\w:]*\]):)?(?:(\d*):)?(\d+)(?:/(?:tcp|udp))?")
_PORT_RANGES = re.compile(r"(?:[\d.]+:)?(\d+)-(\d+):(\d+)-\d+(?:/tcp)?")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


def container_for(flags: Flags, image_folder: str) -> Container:
    def last(flag: str) -> str:
        return next(reversed(flags.values(flag)), "")

    container = Container(flags.rest[0], last("--name"), last("--workdir") or image_folder or "/")
    container.name = container.name or f"stand-in-{container.id[:6]}"
    container.removes_itself = "--rm" in flags
    container.is_root = last("--user").partition(":")[0] in ("", "0", "root")
    container.shares_network = "host" in (last("--network"), last("--net"))
    container.variables = _variables(flags)
    container.devices = _devices(flags)
    if not container.shares_network:
        for text in flags.values("--publish"):
            container.published |= _published(text)
    _refuse_clashes(container)
    container.mounts = [
        *map(_volume, flags.values("--volume")),
        *map(_mount, flags.values("--mount")),
    ]
    return container


def _refuse_clashes(container: Container) -> None:
    if not _NAME.fullmatch(container.name):
        raise Refusal(f"`{container.name}` cannot be a container's name", DAEMON_ERROR)
    for other in all_containers():
        if other.name == container.name:
            raise Refusal(f"the container name `{other.name}` is already in use", DAEMON_ERROR)
        for port in other.published.keys() & container.published.keys():
            if other.is_running:
                message = f"port {port} is already allocated, to an earlier container"
                raise Refusal(message, DAEMON_ERROR)


def _variables(flags: Flags) -> dict[str, str]:
    rows = []
    for written in flags.values("--env-file"):
        rows += Disk().find(written).read_text("utf-8-sig", "replace").splitlines()
    pairs = (row.partition("=") for row in [*rows, *flags.values("--env")])
    return {name: value if equals else os.environ.get(name, "") for name, equals, value in pairs}


def _devices(flags: Flags) -> list[str]:
    devices = [text.partition(":")[0] for text in flags.values("--device")]
    if "--gpus" in flags or "--privileged" in flags or "nvidia" in flags.values("--runtime"):
        devices.append("all")
    return devices


def _published(text: str) -> dict[int, int]:
    if ranges := _PORT_RANGES.fullmatch(text):
        first, last, inner = map(int, ranges.groups())
        return {host: inner + host - first for host in range(first, last + 1)}
    ports = _PORTS.fullmatch(text)
    if ports is None or any(int(port or 0) > 65535 for port in ports.groups()):
        raise Refusal(f"`{text}` is not a port to publish", DAEMON_ERROR)
    return {int(ports[1]): int(ports[2])} if ports[1] else {}


def _volume(text: str) -> Mount:
    volume = _VOLUME.fullmatch(text)
    modes = set(volume[3].split(",")) if volume and volume[3] else set()
    if volume is None or modes - _MODES:
        raise Refusal(f"`{text}` is not a volume: SOURCE:/TARGET[:MODE]", DAEMON_ERROR)
    return _mounted(volume[1], volume[2], "ro" in modes)


def _mount(text: str) -> Mount:
    fields = dict(field.partition("=")[::2] for field in text.split(","))
    source = fields.get("source") or fields.get("src")
    target = fields.get("target") or fields.get("dst") or fields.get("destination")
    if not target or not target.startswith("/"):
        raise Refusal(f"`{text}` has no absolute target", DAEMON_ERROR)
    if fields.get("type") == "bind" and not (source and Disk().find(source).exists()):
        raise Refusal(f"the bind source `{source}` does not exist", DAEMON_ERROR)
    return _mounted(source, target, "readonly" in fields or "ro" in fields)


def _mounted(source: str | None, target: str, read_only: bool) -> Mount:
    target = "/" + posixpath.normpath(target).lstrip("/")
    is_windows = bool(settings().drives)
    if source is None or _NAME.fullmatch(source):
        path, is_roots = STATE_DIR / "volumes" / (source or os.urandom(8).hex()), False
    elif source.startswith(("/", ".")) or (is_windows and source[1:2] == ":"):
        path = Disk().find(source)
        is_roots = not path.exists() and not is_windows
    else:
        message = f"`{source}` is neither a volume's name nor a path from `/` or `.`"
        raise Refusal(message, DAEMON_ERROR)
    with suppress(OSError):  # it exists, or is among the host's own folders
        path.mkdir(parents=True)
    return Mount(path, target, read_only, is_roots)
