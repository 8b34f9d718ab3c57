"""The repository that a page belongs to. Its files are read, and none of them is ever run."""

import os
import posixpath
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Without Git, the root is the nearest folder that holds a name from the first group that matches.
_ROOT_MARKERS = (
    (".git",),
    ("LICENSE", "LICENSE.md", "LICENSE.txt", "pyproject.toml", "go.mod", "package.json"),
    ("mkdocs.yml", "mkdocs.yaml", "runthrough.toml"),
    ("conf.py",),
)
_NOT_INDEXED = ("node_modules", "__pycache__", "site-packages", ".git", ".venv", ".tox")
_MAX_FILES_INDEXED = 200_000
_MAX_FILE_BYTES = 1_000_000
_MAX_COMMITS = 5000
_GIT_TIMEOUT_SECONDS = 20
_CACHE_SECONDS = 60  # An editor keeps one process for hours, while the files change.


class Repository:
    """Its methods take and return paths relative to the root, with `/`. The root itself is `.`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._ignore_rules: dict[str, GitIgnoreSpec | None] = {}

    def relative(self, path: Path) -> str:
        return path.resolve().relative_to(self.root).as_posix()

    # `os.path` answers False for a name that is too long, where `Path` raises an error.
    def has(self, path: str) -> bool:
        return os.path.lexists(f"{self.root}/{path}")

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(f"{self.root}/{path}")  # noqa: PTH112

    @lru_cache(maxsize=1024)  # noqa: B019 (It keeps only the latest answers.)
    def names_in(self, folder: str, suffix: str | None = None) -> list[str]:
        """Returns the names in a folder. With a suffix, which may be empty, only those with it."""
        if suffix is not None:
            return [name for name in self.names_in(folder) if posixpath.splitext(name)[1] == suffix]
        try:
            return sorted(path.name for path in (self.root / folder).iterdir())
        except (OSError, ValueError):
            return []

    def named(self, name: str) -> list[str]:
        """Returns every file and folder with this name."""
        return [path for path in self._paths_by_name.get(name, ()) if self.has(path)]

    def text_of(self, path: str) -> str | None:
        """Returns None for a missing or large file, and for a link that leaves the repository."""
        try:
            file = (self.root / path).resolve()
            is_readable = file.is_relative_to(self.root) and file.is_file()
            if is_readable and file.stat().st_size <= _MAX_FILE_BYTES:
                return file.read_text("utf-8-sig", "replace")
        except (OSError, ValueError, RuntimeError):
            pass
        return None

    def ignores(self, path: str, is_folder: bool = False) -> bool:
        """Says whether Git ignores the path. The nearest file of rules that matches it decides."""
        parts = path.split("/")
        for depth in reversed(range(len(parts))):
            if rules := self._ignore_rules_in("/".join(parts[:depth])):
                verdict = rules.check_file("/".join(parts[depth:]) + "/" * is_folder).include
                if verdict is not None:
                    return verdict
        return False

    def may_appear(self, path: str) -> bool:
        """Says whether a reader may have a path that this copy lacks: ignored or in a submodule."""
        in_submodule = any(f"{path}/".startswith(f"{each}/") for each in self._submodules)
        return in_submodule or self.ignores(path) or self.ignores(path, is_folder=True)

    def deleted_by(self, path: str) -> str | None:
        """Returns the short hash of the latest commit that deleted or moved this file or folder.

        Returns None if the path exists, or if the history at hand does not show it.
        """
        return None if self.has(path) else self._deletions.get(path)

    @cached_property
    def remotes(self) -> set[str]:
        """Each remote is given as `owner/name`, in lower case."""
        # A worktree has no such file of its own.
        settings = self.text_of(".git/config") or self._git("config", "--local", "--list")
        return set(map(_owner_and_name, re.findall(r"\burl *= *(\S+)", settings)))

    @cached_property
    def names(self) -> set[str]:
        """These are the names that a clone's folder would get, in lower case."""
        return {remote.rpartition("/")[2] for remote in self.remotes} | {self.root.name.lower()}

    def is_at(self, url: str) -> bool:
        """Says whether cloning the URL gives this repository, or a fork of it."""
        return _owner_and_name(url).rpartition("/")[2] in self.names and "huggingface." not in url

    @cached_property
    def _submodules(self) -> list[str]:
        return re.findall(r"^\s*path\s*=\s*(\S+)", self.text_of(".gitmodules") or "", re.MULTILINE)

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        count = 0
        for folder, folders, files in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name not in _NOT_INDEXED)
            relative = Path(folder).relative_to(self.root).as_posix()
            for name in folders + files:
                index[name].append(f"{relative}/{name}".removeprefix("./"))
            count += len(files) + 1
            if count > _MAX_FILES_INDEXED:
                break
        return index

    def _ignore_rules_in(self, folder: str) -> "GitIgnoreSpec | None":
        if folder not in self._ignore_rules:
            files = (posixpath.join(folder, name) for name in (".git/info/exclude", ".gitignore"))
            lines = [line for file in files for line in (self.text_of(file) or "").splitlines()]
            self._ignore_rules[folder] = _parse_ignore_rules(lines) if lines else None
        return self._ignore_rules[folder]

    @cached_property
    def _deletions(self) -> dict[str, str]:
        """This maps each deleted file, and each folder above one, to the latest such commit."""
        commits = self._git("rev-list", f"--max-count={_MAX_COMMITS}", "HEAD", "--")
        options = ("--stdin", "-r", "-z", "--no-renames", "--diff-filter=D", "--name-status")
        fields = iter(self._git("diff-tree", *options, stdin=commits).split("\0"))
        deletions: dict[str, str] = {}
        commit = ""
        for field in fields:  # A commit's hash is followed by `D` and a path, for each file.
            if field != "D":
                commit = field[:9]
                continue
            path = next(fields)
            while path and path not in deletions:
                deletions[path] = commit
                path = posixpath.dirname(path)
        return deletions

    def _git(self, *arguments: str, stdin: str = "") -> str:
        """Returns what a read-only Git command prints, or nothing if Git cannot answer.

        A repository's own settings can name programs for Git to start. The commands used here
        start no hook, filter or pager. The file monitor and fetching are switched off.
        """
        if not self.has(".git"):
            return ""
        environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
        environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
        try:
            done = subprocess.run(
                ["git", f"--git-dir={self.root}/.git", "-c", "core.fsmonitor=", *arguments],
                input=stdin.encode(),
                capture_output=True,
                env=environment,
                timeout=_GIT_TIMEOUT_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return ""
        return done.stdout.decode(errors="replace")


def repository_of(folder: Path) -> Repository:
    """Returns the repository that holds the folder. With no sign of one, the folder is the root."""
    return _cached_repository_of(folder.absolute(), int(time.monotonic() // _CACHE_SECONDS))


def ignored_under(folder: Path) -> Callable[[Path, bool], bool]:
    """Returns a test of whether Git ignores a path under the folder, given whether it is a folder.

    If the folder is itself ignored, the user has asked for it by name, so only its own rules count.
    """
    repository = Repository(_root_above(folder.resolve()))
    if repository.root != folder.resolve() and repository.ignores(
        repository.relative(folder), True
    ):
        repository = Repository(folder.resolve())
    start = Path(repository.relative(folder))

    def is_ignored(path: Path, is_folder: bool) -> bool:
        return repository.ignores((start / path.relative_to(folder)).as_posix(), is_folder)

    return is_ignored


@lru_cache(maxsize=4096)
def _cached_repository_of(folder: Path, period: int) -> Repository:
    return _cached_repository_at(_root_above(folder.resolve()), period)


@lru_cache(maxsize=16)
def _cached_repository_at(root: Path, period: int) -> Repository:
    return Repository(root)


def _root_above(folder: Path) -> Path:
    candidates = [folder, *folder.parents][:-1]
    for markers in _ROOT_MARKERS:
        for candidate in candidates:
            if any(os.path.lexists(f"{candidate}/{marker}") for marker in markers):
                return candidate
    return folder


def _parse_ignore_rules(lines: list[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # It is slow to import.

    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError, re.error):  # Git skips a malformed rule too.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _owner_and_name(url: str) -> str:
    return "/".join(re.split("[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:])
