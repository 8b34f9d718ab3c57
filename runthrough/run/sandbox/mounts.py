"""Usage: python mounts.py PLAN.json

Mounts the plan's overlays in a namespace of its own, and then starts bubblewrap, which puts them
in place. bubblewrap itself mounts overlays only from 0.11 on, and Ubuntu 24.04 has 0.9.
While the sandbox lasts, it refreshes the overlay of each layer that is named on standard input.
It imports only the standard library, so that it starts quickly.
"""

import ctypes
import hashlib
import json
import os
import re
import shutil
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 4096, 16384, 1 << 18
_LOCKED_FLAGS = 2 | 4 | 8  # nosuid, nodev and noexec, which a remount must repeat
# `volatile` spares every flush to disk, of files that are about to be thrown away.
_OPTIONS = "volatile,index=off,userxattr"
_HOLD_NO_FILES = ("proc", "autofs", "nsfs")

Binding = tuple[Path, list[str]]  # a place in the sandbox, and bubblewrap's options for it


def layer_at(layers: Path, place: Path) -> Path:
    """Returns the folder for the overlay at that place. Its `upper` takes the page's writes."""
    return layers / hashlib.sha256(os.fsencode(place)).hexdigest()[:16]


def lower_links(layer: Path) -> list[Path]:
    """Returns the links to the folders under a layer, topmost first."""
    return sorted(layer.glob("lower*"))


class Overlays:
    def __init__(self, layers: Path, planned: Collection[Path], foreign: list[Path]) -> None:
        self._layers, self._planned, self._foreign = layers, planned, foreign
        rows = (row.split(b" ") for row in Path("/proc/self/mounts").read_bytes().splitlines())
        self._mounts = {_unescaped(row[1]): row[2].decode() for row in rows}

    def show(self, place: Path, sources: list[Path]) -> Iterator[Binding]:
        """Shows the folders `sources` at `place`, merged. With none, it is an empty folder."""
        layer = layer_at(self._layers, place)
        if not sources:
            (layer / "upper").mkdir(parents=True, exist_ok=True)
            yield place, ["--bind", str(layer / "upper"), str(place)]
        elif sources != [place]:  # a cache can do without a source that takes no overlay
            if self.mount(layer, sources):
                yield place, ["--bind", str(layer / "merged"), str(place)]
            else:
                yield from self.show(place, sources[1:])
        elif place.is_symlink():
            if not (layer_at(self._layers, place.parent) / "upper" / place.name).is_symlink():
                yield place, ["--symlink", str(place.readlink()), str(place)]
        elif place.is_dir() and self.mount(layer, sources):
            yield place, ["--bind", str(layer / "merged"), str(place)]
            yield from self._show_each(self._mounts_in(place))
        elif self._mounts_in(place):  # only root may lay an overlay over a folder that has any
            yield from self.show(place, [])
            self._mirror(place, layer / "upper")
            with suppress(PermissionError):
                yield from self._show_each(list(place.iterdir()))
        elif place.is_dir() or place.is_file():
            yield place, ["--ro-bind", str(place), str(place)]

    def mount(self, layer: Path, sources: list[Path]) -> bool:
        """Returns whether the kernel took it. Links and relative paths spare all escaping."""
        shutil.rmtree(layer / "work" / "work" / "incompat", ignore_errors=True)  # for --from
        for name in ("upper", "work", "merged"):
            (layer / name).mkdir(parents=True, exist_ok=True)
        for folder in (sources[0], *self._foreign):
            if folder.is_relative_to(sources[0]):
                self._mirror(folder, layer / "upper" / folder.relative_to(sources[0]))
        _link_lower(layer, sources)
        os.chdir(layer)
        lower = ":".join(link.name for link in lower_links(layer))
        try:
            options = f"lowerdir={lower},upperdir=upper,workdir=work,{_OPTIONS}"
            _mount("merged", 0, "overlay", options)
        except OSError:
            _link_lower(layer, [])
            (layer / "merged").rmdir()
            return False
        return True

    def _mirror(self, folder: Path, copy: Path) -> None:
        """The copy is the user's, so its owner gets just the right to write that the user has."""
        with suppress(FileExistsError, NotADirectoryError):  # it is marked as deleted
            copy.mkdir(exist_ok=True)
            mode = folder.stat().st_mode & ~stat.S_IWUSR
            copy.chmod(mode | stat.S_IWUSR * os.access(folder, os.W_OK))

    def _show_each(self, places: list[Path]) -> Iterator[Binding]:
        for place in places:
            if place not in self._planned and self._mounts.get(place) not in _HOLD_NO_FILES:
                with suppress(PermissionError):  # then the page could not read it either
                    yield from self.show(place, [place])

    def _mounts_in(self, folder: Path) -> list[Path]:
        """Returns the outermost mounts below the folder, less those under another planned place."""
        stops = {each for each in (*self._mounts, *self._planned) if folder in each.parents}
        return [each for each in stops & self._mounts.keys() if stops.isdisjoint(each.parents)]


def _link_lower(layer: Path, sources: list[Path]) -> None:
    for link in lower_links(layer):
        link.unlink()
    for number, source in enumerate(sources):
        (layer / f"lower{number}").symlink_to(source)


def _unescaped(field: bytes) -> Path:
    return Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), field)))


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(target: str, flags: int, kind: str = "none", options: str = "") -> None:
    _call("mount", kind.encode(), os.fsencode(target), kind.encode(), flags, options.encode())


def bind(source: Path, place: Path) -> None:
    _call("mount", os.fsencode(source), os.fsencode(place), None, _BIND, None)


def enter_namespaces(others: int = 0, user_inside: int = 0, group_inside: int = 0) -> None:
    """Gives this process mounts of its own, and the namespaces whose flags are in `others`.

    For anyone but the real root, that takes a user namespace too.
    """
    user, group = os.getuid(), os.getgid()
    try:
        _call("unshare", _NEW_MOUNTS | others)
    except PermissionError:
        _call("unshare", _NEW_USERS | _NEW_MOUNTS | others)
        for name, text in {
            "setgroups": "deny",
            "uid_map": f"{user_inside} {user} 1",
            "gid_map": f"{group_inside} {group} 1",
        }.items():
            Path("/proc/self", name).write_text(text, "ascii")
    _mount("/", _RECURSIVE | _PRIVATE)


def main(plan_file: str) -> None:
    plan = json.loads(Path(plan_file).read_bytes())
    layers = Path(plan_file).parent
    try:
        enter_namespaces()
    except OSError as error:
        sys.exit(f"this user may not make namespaces ({error.strerror})")
    # The page gets the host's device files, whose owner could otherwise change their mode.
    _mount("/dev", _REMOUNT | _BIND | _READ_ONLY | os.statvfs("/dev").f_flag & _LOCKED_FLAGS)

    places = {Path(place): list(map(Path, sources)) for place, sources in plan["places"].items()}
    bindings = [(Path(place), options) for place, options in plan["bindings"].items()]
    overlays = Overlays(layers, {*places, *dict(bindings)}, sorted(map(Path, plan["foreign"])))
    (empty := layers / "empty").mkdir(exist_ok=True)
    if not overlays.mount(layers / "trial", [empty]):
        sys.exit("no overlay can be mounted: that needs Linux 5.11, and TMPDIR on a local disk")
    for place, sources in places.items():
        bindings += overlays.show(place, sources)
    bwrap, *rest = plan["command"]
    arguments = [bwrap, *(word for _, words in sorted(bindings) for word in words), *rest]
    pid = os.posix_spawn(bwrap, arguments, os.environ)
    os.close(plan["descriptor"])
    for name in sys.stdin:
        # A remount makes an overlay forget what it has cached of the layers under it.
        _mount(str(layers / name.strip() / "merged"), _REMOUNT)
        print(flush=True)
    os.waitpid(pid, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
