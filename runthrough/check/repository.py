"""The files of the repository that a page belongs to. They are read, and never run."""

import os
import posixpath
import re
import time
from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Without Git, the nearest folder with one of these is the top.
_AT_THE_TOP = ("LICENSE", "LICENSE.md", "LICENSE.txt", "pyproject.toml", "go.mod", "package.json")
_BUILD_FILES = ("pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "CMakeLists.txt")
_NOT_ITS_OWN = ("node_modules", "__pycache__", "site-packages", ".git", ".venv", ".tox")
_MOST_FILES = 200_000
_MOST_IN_FOLDER = 2000
_LARGEST_FILE = 1_000_000
_SECONDS_REMEMBERED = 60  # an editor keeps one process for hours


class Repository:
    """Paths are relative to its root, with `/`. The root itself is `.`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._ignores: dict[str, GitIgnoreSpec | None] = {}
        self._own_folders: dict[str, bool] = {}

    def has(self, path: str) -> bool:
        return os.path.lexists(f"{self.root}/{path}")

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(f"{self.root}/{path}")  # noqa: PTH112 (`Path` raises for a long name)

    def names_in(self, folder: str) -> list[str]:
        try:
            return sorted(path.name for path in (self.root / folder).iterdir())
        except (OSError, ValueError):
            return []

    def bytes_of(self, path: str) -> bytes | None:
        """None for what is no small file, or is a link that leads out of the repository."""
        file = f"{self.root}/{path}"
        try:
            if not self._is_own(posixpath.dirname(path)) or not self._leads_inside(file):
                return None
            status = os.stat(file)  # noqa: PTH116 (`Path` doubles the cost of reading them all)
            if not S_ISREG(status.st_mode) or status.st_size > _LARGEST_FILE:
                return None
            with open(file, "rb") as opened:  # noqa: PTH123
                return opened.read()
        except (OSError, ValueError, RuntimeError):
            return None

    def _is_own(self, folder: str) -> bool:
        if folder not in self._own_folders:
            self._own_folders[folder] = (self.root / folder).resolve().is_relative_to(self.root)
        return self._own_folders[folder]

    def _leads_inside(self, file: str) -> bool:
        return not os.path.islink(file) or Path(file).resolve().is_relative_to(self.root)  # noqa: PTH114

    def text_of(self, path: str) -> str | None:
        content = self.bytes_of(path)
        return None if content is None else content.decode("utf-8-sig", "replace").replace("\r", "")

    def text_under(self, folder: str) -> str:
        files = (path for path in (self.root / folder).rglob("*") if path.suffix != ".md")
        paths = (file.relative_to(self.root).as_posix() for file in islice(files, _MOST_IN_FOLDER))
        return "\n".join(self.text_of(path) or "" for path in paths)

    def matching(self, names: re.Pattern[str]) -> list[str]:
        """Every file and folder whose name has this form."""
        return [
            path for name in filter(names.fullmatch, self._by_name) for path in self._by_name[name]
        ]

    def named(self, name: str) -> list[str]:
        """Every file and folder with this name."""
        return [path for path in self._by_name.get(name, ()) if self.has(path)]

    def may_appear(self, path: str) -> bool:
        """Whether a reader may have it though this copy does not: ignored, or in a submodule."""
        if any(f"{path}/".startswith(f"{each}/") for each in self._submodules):
            return True
        parts = path.split("/")
        for depth in range(len(parts)):
            ignores, rest = self._ignores_in("/".join(parts[:depth])), "/".join(parts[depth:])
            if ignores and (ignores.match_file(rest) or ignores.match_file(f"{rest}/")):
                return True
        return False

    @cached_property
    def remotes(self) -> set[str]:
        """Each as `owner/name`, in lower case."""
        urls = re.findall(r"^\s*url\s*=\s*(\S+)", self.text_of(".git/config") or "", re.MULTILINE)
        return set(map(_owner_and_name, urls))

    @cached_property
    def names(self) -> set[str]:
        """What a clone of it would be called, in lower case."""
        return {remote.rpartition("/")[2] for remote in self.remotes} | {self.root.name.lower()}

    def is_called(self, word: str) -> bool:
        """Whether a program, or the prefix of a variable, is named after it."""
        return _squeezed(word.replace(".", "")) in map(_squeezed, self.names) and any(
            map(self.has, _BUILD_FILES)
        )

    def is_at(self, url: str) -> bool:
        return _owner_and_name(url).rpartition("/")[2] in self.names and "huggingface." not in url

    @cached_property
    def entry_points(self) -> dict[str, str]:
        """The module of each command that its package installs."""
        texts = [self.text_of(name) or "" for name in ("pyproject.toml", "setup.py", "setup.cfg")]
        pattern = r"""(?:^[ \t]*|["'])([\w-]+)["']? *= *["']?([\w.]+):[\w.]+(?:["']|$)"""
        return dict(re.findall(pattern, "\n".join(texts), re.MULTILINE))

    @cached_property
    def _submodules(self) -> list[str]:
        return re.findall(r"^\s*path\s*=\s*(\S+)", self.text_of(".gitmodules") or "", re.MULTILINE)

    def _ignores_in(self, folder: str) -> "GitIgnoreSpec | None":
        if folder not in self._ignores:
            from pathspec import GitIgnoreSpec  # slow, and needed only once a path is missing

            text = self.text_of(posixpath.join(folder, ".gitignore"))
            try:
                self._ignores[folder] = GitIgnoreSpec.from_lines(text.split("\n")) if text else None
            except (ValueError, re.error):
                self._ignores[folder] = GitIgnoreSpec.from_lines(["*"])
        return self._ignores[folder]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        count, start = 0, len(str(self.root)) + 1
        for folder, folders, files in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name not in _NOT_ITS_OWN)
            prefix = f"{folder[start:]}/".replace(os.sep, "/").lstrip("/")
            for name in folders + files:
                index[name].append(prefix + name)
            if (count := count + len(files) + 1) > _MOST_FILES:
                break
        return index


def _squeezed(name: str) -> str:
    return re.sub(r"\.\w+$|[-_]", "", name.lower())


def _owner_and_name(url: str) -> str:
    return "/".join(re.split("[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:])


def repository_of(page: Path) -> tuple[Repository, str] | None:
    """The repository, and the page's folder in it. None for a page that is not on disk."""
    if not os.path.isfile(page):  # noqa: PTH113 (`Path` raises for a long name)
        return None
    return _around(page.absolute().parent, int(time.monotonic() // _SECONDS_REMEMBERED))


@lru_cache(maxsize=1024)
def _around(folder: Path, period: int) -> tuple[Repository, str]:
    folder = folder.resolve()
    above = [folder, *folder.parents][:-1]
    tops = (
        each
        for marks in ((".git",), _AT_THE_TOP)
        for each in above
        if any(os.path.lexists(each / mark) for mark in marks)
    )
    root = next(tops, folder)
    return _repository(root, period), folder.relative_to(root).as_posix()


@lru_cache(maxsize=16)
def _repository(root: Path, period: int) -> Repository:
    return Repository(root)
