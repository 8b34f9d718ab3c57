"""What the sandbox hides of the machine, and which programs it shows there all the same."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from runthrough.run.isolation import caches
from runthrough.run.sandbox.links import way_to

_HIDDEN = (
    *("/home", "/root"),
    "/run",  # the sockets of the machine's services
    *("/var/lib/docker", "/var/lib/containerd", "/var/lib/containers", "/var/lib/kubelet"),
)
_MOVED_OUT_OF_HOME = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "DOCKER_CONFIG")
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
# One of these beside `bin` marks an installation, as in ~/.pyenv. ~/.cargo, with a token, has none.
_INSTALLED_PARTS = ("lib", "libexec", "installs", "versions")
_LONGEST_LAUNCHER_BYTES = 8192
_ABSOLUTE_PATH = re.compile(rb"""(?<=[!\s"'=])/[^\s"';:]+""")


def hidden_folders() -> list[Path]:
    import pwd  # which Windows lacks

    folders = [*_HIDDEN, *map(str, (Path.home(), *caches.users_folders()))]
    folders += filter(None, map(os.environ.get, _MOVED_OUT_OF_HOME))
    with suppress(KeyError):
        folders.append(pwd.getpwuid(os.getuid()).pw_dir)
    real = {Path(os.path.realpath(folder)) for folder in folders if os.path.isdir(folder)}  # noqa: PTH112
    # A service's home may be `/` or a folder of the system's programs.
    return sorted(each for each in real if not Path("/usr/bin").is_relative_to(each))


def shown_within(hidden: Collection[Path], search_path: str, needed: Iterable[Path]) -> set[Path]:
    """Returns the hidden files, folders and links that the programs on the path need."""
    folders = [Path(name) for name in search_path.split(os.pathsep) if name.startswith("/")]
    places = tuple(f"{folder}/" for folder in hidden)
    programs = {each for folder in folders for each in _leading_to(places, folder)}
    shown: set[Path] = set()
    for path in (*folders, *programs):
        *links, real = way_to(path)
        shown.update(links, _installation_of(real, hidden))
        for link in links:  # such as a virtual environment's `python`
            if link.parent.name in _PROGRAM_FOLDERS:
                shown.update(_installation_of(link.parent, hidden))
    for path in needed:
        shown.update(way_to(path))
    return {
        path
        for path in shown
        if str(path).startswith(places) and os.path.exists(path)  # noqa: PTH110 (it never raises)
        if not any(folder.is_relative_to(path) for folder in hidden)
    }


def _installation_of(path: Path, hidden: Collection[Path]) -> list[Path]:
    """Takes a program or a folder of programs, and returns it with the files that it needs."""
    if "node_modules" in path.parts:  # a package's dependencies are beside it
        return [Path(*path.parts[: path.parts.index("node_modules") + 1])]
    folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112
    if folder.name not in _PROGRAM_FOLDERS:
        return [path if folder.parent in hidden else folder]  # but not all of ~/Downloads
    prefix = folder.parent
    parts = [prefix / name for name in _INSTALLED_PARTS if os.path.isdir(prefix / name)]  # noqa: PTH112
    is_project = os.path.exists(prefix / ".git") and not prefix.name.startswith(".")  # noqa: PTH110
    is_shared = prefix in hidden or prefix.name == ".local" or is_project
    return [folder, *parts] if is_shared or not parts else [prefix]


@cache
def _leading_to(places: tuple[str, ...], folder: Path) -> set[Path]:
    """Returns the programs under `places` that the folder's links and launcher scripts start."""
    found: set[str] = set()
    with suppress(OSError):
        for entry in os.scandir(folder):
            with suppress(OSError):
                if entry.is_symlink() and os.path.realpath(entry).startswith(places):
                    found.add(entry.path)
                if entry.is_file() and entry.stat().st_size <= _LONGEST_LAUNCHER_BYTES:
                    found.update(filter(_is_program, _paths_in_script(Path(entry), places)))
    return set(map(Path, found))


def _paths_in_script(file: Path, places: tuple[str, ...]) -> Iterator[str]:
    text = file.read_bytes()
    paths = map(os.fsdecode, _ABSOLUTE_PATH.findall(text) if text.startswith(b"#!") else ())
    return (path for path in paths if path.startswith(places))


def _is_program(path: str) -> bool:
    return os.access(path, os.X_OK) and Path(path).is_file()
