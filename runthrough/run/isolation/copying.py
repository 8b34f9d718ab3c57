"""The `copy` directive: giving a page what a clone of a folder would hold."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from runthrough.repository import ignored_under
from runthrough.run.isolation.variables import without_git_local


def copy_checkout(source: Path, destination: Path, locate: Callable[[Path], Path] = Path) -> None:
    """`locate` says where each folder under `destination` really is."""
    for file in _files_in_checkout(source):
        folder = locate(destination / file.parent.relative_to(source))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / file.name).unlink(missing_ok=True)
        shutil.copy2(file, folder / file.name, follow_symlinks=False)


def _files_in_checkout(folder: Path) -> Iterator[Path]:
    """Without Git's help, `.gitignore` decides."""
    for path in _listed_by_git(folder) or _not_ignored(folder, ignored_under(folder)):
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():  # a submodule
            yield from _files_in_checkout(path)


def _listed_by_git(folder: Path) -> list[Path]:
    if shutil.which("git") is None:
        return []
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    done = subprocess.run(command, cwd=folder, env=without_git_local(), capture_output=True)
    return [folder / name for name in os.fsdecode(done.stdout).split("\0") if name.strip("./")]


def _not_ignored(folder: Path, is_ignored: Callable[[Path, bool], bool]) -> Iterator[Path]:
    for path in folder.iterdir():
        is_folder = path.is_dir() and not path.is_symlink()
        if path.name != ".git" and not is_ignored(path, is_folder):
            yield from _not_ignored(path, is_ignored) if is_folder else [path]
