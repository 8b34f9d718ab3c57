"""What the daemon mounts when a page names a path of the host, so that the host cannot change."""

import hashlib
import itertools
import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runthrough.run.docker.calls import Refusal
from runthrough.run.docker.daemon import Daemon
from runthrough.run.isolation.view import Layers
from runthrough.run.isolation.workspace import Workspace

USUAL_SOCKETS = (Path("/var/run/docker.sock"), Path("/run/docker.sock"))
KERNEL_FOLDERS = ("/dev", "/proc", "/sys")
SHARED_MEMORY = "/dev/shm"  # It holds ordinary files.
OVERLAYS = "overlays"


class Bind(NamedTuple):
    path: Path
    read_only: bool = False  # even if the page asked to write


class Overlay(NamedTuple):
    key: str  # the same for every mount of one folder
    options: dict[str, str]  # for the `local` volume driver
    hidden: list[Path]  # relative paths of the folders in it that the page must not see
    sockets: list[Path]  # the relative path of the daemon's socket, if that is in it


class Sources:
    def __init__(self, workspace: Workspace, daemon: Daemon, socket: Path) -> None:
        """`socket` is the filter's."""
        self.socket, self._daemon = socket, daemon
        self._view, self._cache = workspace.view, workspace.cache
        self._folder = workspace.root / OVERLAYS

    def caches_linked_from(self, path: Path) -> list[Path]:
        """The page's caches are links, which would lead nowhere in a container."""
        links = filter(Path.is_symlink, [self._cache, *self._cache.glob("*")])
        return [link.readlink() for link in links if self._view.resolve(path) in link.parents]

    def exists(self, path: Path) -> bool:
        place = path if _is_kernels(path) else self._view.locate(path)
        return self._is_daemons(path) or place.exists()

    def find(self, path: Path, writable: bool) -> Bind | Overlay:
        if self._is_daemons(path):
            return Bind(self.socket)
        if _is_kernels(path) and path.exists():
            # A device can be written to on a read-only mount too.
            return Bind(path, read_only=True)
        upper, lower = self._view.layers_of(path, writable=False)
        if lower and lower[0].is_dir():
            if self._daemon.shares_our_kernel:
                return self._overlay(self._view.layers_of(path, writable=True))
            return Bind(lower[0], read_only=True)
        if lower and not lower[0].is_file():
            raise Refusal(
                f"runthrough does not let a page mount {path}, which is a socket or a pipe"
            )
        if lower and not writable:
            return Bind(upper if upper.exists() else lower[0], read_only=True)
        upper = self._view.layers_of(path, writable=True).upper
        if not upper.exists():  # The daemon would make it too, but for root.
            upper.mkdir(parents=True, exist_ok=True)
        return Bind(upper)

    def nested_overlay(self, options: str) -> Overlay:
        """Translates an overlay that the page asks for, as a run inside a run does."""
        given = dict(option.partition("=")[::2] for option in options.split(","))
        if "upperdir" not in given or "lowerdir" not in given:
            raise Refusal("runthrough lets a page make an overlay only with an upperdir")
        upper, lower = self._view.layers_of(Path(given["upperdir"]), writable=True)
        for path in given["lowerdir"].split(":"):
            layers = self._view.layers_of(Path(path), writable=False)
            lower += tuple(each for each in (layers.upper, *layers.lower) if each.exists())
        return self._overlay(Layers(upper, lower))

    def _overlay(self, layers: Layers) -> Overlay:
        key = hashlib.sha256(repr(layers).encode()).hexdigest()[:16]
        folder = self._folder / key
        (folder / "work").mkdir(parents=True, exist_ok=True)
        # Links keep a path's commas and colons out of the options.
        links = [folder / str(number) for number in range(1 + len(layers.lower))]
        for link, layer in zip(links, [layers.upper, *layers.lower], strict=True):
            with suppress(FileExistsError):
                link.symlink_to(layer)
        options = [f"upperdir={links[0]}", f"lowerdir={':'.join(map(str, links[1:]))}"]
        options += [f"workdir={folder / 'work'}", "index=off", *_attribute_options()]
        return Overlay(
            key,
            {"type": "overlay", "device": "overlay", "o": ",".join(options)},
            hidden=_shown_among(self._view.hidden, layers),
            sockets=_shown_among([self._daemon.socket] if self._daemon.socket else [], layers),
        )

    def _is_daemons(self, path: Path) -> bool:
        known = (*USUAL_SOCKETS, self._daemon.socket, self.socket)
        return path in known or self._view.resolve(path) in known


def clear_overlays(folder: Path) -> None:
    """The kernel leaves an empty folder of root's in each, which the user cannot open."""
    for work in folder.glob(f"{OVERLAYS}/*/work/work"):
        with suppress(OSError):
            work.rmdir()


def _shown_among(paths: list[Path], layers: Layers) -> list[Path]:
    """Returns those that the overlay shows, relative to it. It shows no other file system."""
    shown = set()
    for top, path in itertools.product(layers.lower, paths):
        with suppress(OSError):
            if top in path.parents and path.stat().st_dev == top.stat().st_dev:
                shown.add(path.relative_to(top))
    return sorted(shown)


def _is_kernels(path: Path) -> bool:
    path = Path(os.path.normpath(path))
    is_inside = any(map(path.is_relative_to, KERNEL_FOLDERS))
    return is_inside and not path.is_relative_to(SHARED_MEMORY)


def _attribute_options() -> list[str]:
    """From Linux 5.11, an overlay can mark replaced folders in the way that the sandbox's does."""
    major, minor = platform.release().replace("-", ".").split(".")[:2]
    return ["userxattr"] if (int(major), int(minor)) >= (5, 11) else []
