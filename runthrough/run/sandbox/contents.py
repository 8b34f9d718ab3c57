"""What a route's sandbox holds, as the plan that mounts.py carries out."""

import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import runthrough
from runthrough.run.isolation.caches import Cache
from runthrough.run.isolation.variables import paths_in_settings
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.sandbox import home
from runthrough.run.sandbox.mounts import layer_at

_KERNEL_SETTINGS = ("/sys", "/proc/sys", "/proc/fs", "/proc/acpi", "/proc/scsi")
_ACCELERATORS = ("nvidia*", "dri", "kfd", "accel", "dxg", "kvm")


def plan_contents(
    workspace: Workspace,
    hidden: Collection[Path],
    caches: Iterable[Cache],
    needed: Iterable[Path],
    page_text: str,
) -> dict[str, object]:
    """Returns the plan, and prepares the upper layers of its overlays."""
    needed = [*needed, *_needed_by_runner(), *paths_in_settings()]
    shown = home.shown_within(hidden, workspace.search_path, needed)
    links = {path: path.readlink() for path in shown if path.is_symlink()}
    # Each overlay's folders, by its place. A place with none is empty.
    places: dict[Path, list[Path]] = {Path("/"): [Path("/")], **{each: [] for each in hidden}}
    for path in shown - links.keys():
        places[path] = [path]
        if path.is_dir() and str(path) not in workspace.search_path.split(os.pathsep):
            # Such as a project's .env and .git. npm keeps its commands in .bin.
            _leave_out(workspace, path, set(path.glob(".*")) - {path / ".bin"})
    for cache in caches:
        places[cache.place] = cache.sources
        _leave_out(workspace, cache.place, cache.private_files())
    links = {link: target for link, target in links.items() if shown.isdisjoint(link.parents)}
    links[Path("/run/docker.sock")] = workspace.private / "docker.sock"
    return {
        "places": {str(place): list(map(str, sources)) for place, sources in places.items()},
        "bindings": _bindings(workspace, links),
        "foreign": _foreign_folders(" ".join([page_text, *workspace.environment.values()])),
    }


def _needed_by_runner() -> list[Path]:
    """The drivers run on the tester's Python. The network's settings may be links into /run."""
    docker = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    own = (sys.executable, sys.prefix, sys.base_prefix, *runthrough.__path__)
    libraries = (entry for entry in sys.path if entry.endswith("-packages"))
    return [
        *map(Path, (*own, *libraries, "/etc/resolv.conf", "/etc/hosts")),
        docker / "cli-plugins",
    ]


def _foreign_folders(text: str) -> list[str]:
    """Returns other users' folders on the way to the paths in the text, to be copied first.

    A write makes an overlay copy each folder above it, and only root can copy another's folder.
    """
    if os.getuid() == 0:
        return []
    paths = map(Path, ["/var/tmp", *re.findall(r"(?<![\w/])/\w[^\s\"'`:;|&<>()]*", text)])
    folders = {each for path in paths for each in (path, *path.parents) if os.path.isdir(each)}  # noqa: PTH112
    real = {each for folder in folders for each in (folder.resolve(), *folder.resolve().parents)}
    owners = {folder: folder.stat() for folder in real}
    user = (os.getuid(), os.getgid())
    return [str(each) for each, owner in owners.items() if (owner.st_uid, owner.st_gid) != user]


def _leave_out(workspace: Workspace, place: Path, files: Iterable[Path]) -> None:
    """Marks the files as deleted in the overlay at `place`."""
    upper = layer_at(workspace.view.layers, place) / "upper"
    upper.mkdir(parents=True, exist_ok=True)
    for file in files:
        with suppress(FileExistsError):  # under --from
            os.mknod(upper / file.name, stat.S_IFCHR)


def _bindings(workspace: Workspace, links: Mapping[Path, Path]) -> dict[str, list[str]]:
    """Returns bubblewrap's options for each place that is no overlay."""
    root, layers = str(workspace.root), str(workspace.view.layers)
    devices = (str(path) for pattern in _ACCELERATORS for path in Path("/dev").glob(pattern))
    return {
        "/proc": ["--proc", "/proc"],
        **{folder: ["--ro-bind-try", folder, folder] for folder in _KERNEL_SETTINGS},
        "/dev": ["--dev", "/dev"],
        **{device: ["--dev-bind", device, device] for device in devices},
        # A sandbox inside this one gets a /proc only if one is mounted whole, even out of sight.
        "/run/runthrough/proc": [
            *("--bind", "/proc", "/run/runthrough/proc/whole"),
            *("--tmpfs", "/run/runthrough/proc"),
        ],
        root: ["--bind", root, root],
        layers: ["--tmpfs", layers],
        **{str(link): ["--symlink", str(to), str(link)] for link, to in links.items()},
    }
