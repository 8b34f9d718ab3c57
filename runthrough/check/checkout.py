"""Where the reader's folders lie in the page's repository.

A page seldom says where its reader starts, so its own folder and each one above it are tried.
"""

import os
import posixpath
import re
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from runthrough.check.files import Files, is_under
from runthrough.pages.model import Block, Page
from runthrough.programs.arguments import HOME, START, UNKNOWN, Argument
from runthrough.repository import Repository, repository_of

_NOT_A_PLAIN_PATH = re.compile(r"[*?{<$%]|://")


class Miss(Struct, frozen=True):
    """A command names this path, and neither the repository nor a step supplies it."""

    argument: Argument
    block: Block
    places: list[str]  # It may mean these paths of the repository. The likeliest is first.
    is_anchored: bool  # It is in a clone or a URL, so there is only one way to read it.
    guessed: bool  # The program is not known to read it.
    cwd_unknown: bool = False  # Only the path's own words say that it is in the repository.


class Places(Struct, frozen=True):
    """These are the paths of the repository that a path of the reader's may be."""

    paths: list[str]
    is_anchored: bool = False
    cwd_unknown: bool = False


class Checkout(Struct, eq=False):
    repository: Repository
    files: Files
    starts: list[str]  # The reader may begin in these folders.
    clones: list[str] = []  # Steps have cloned the repository to these.
    is_current: bool = True  # It is false once a step has asked for another revision.
    misses: list[Miss] = []

    @classmethod
    def of(cls, page: Page, files: Files) -> "Checkout | None":
        """Returns None for a page that is not on disk."""
        if not os.path.isfile(page.path):  # noqa: PTH113 (`Path` raises an error for a long name.)
            return None
        repository = repository_of(page.path.parent)
        return cls(repository, files, _starts(repository, page.path.parent.absolute()))

    def clone_around(self, path: str) -> str | None:
        return next((clone for clone in self.clones[::-1] if is_under(path, clone)), None)

    def from_starts(self, relative: str) -> list[str]:
        paths = (posixpath.normpath(posixpath.join(start, relative)) for start in self.starts)
        return [path for path in paths if not path.startswith(("..", "/"))]

    def places(self, text: str, path: str | None, working_folder: str | None) -> Places:
        """`text` is as written. `path` is where it leads on the reader's machine, if known."""
        text = text.replace("\\", "/")
        if not self.is_current:
            return Places([])
        if path is None:
            return Places(self._by_words(text), cwd_unknown=True)
        clone = self.clone_around(path)
        if self.files.is_in_unknown_folder(path, below=clone or ""):
            return Places([])
        paths = self._by_path(path)
        if not paths:
            is_outside = not (text.startswith(("/", HOME)) or path.startswith(START[:2]))
            by_words = self._by_words(text) if is_outside and not self.files.get(path) else []
            return Places(by_words, cwd_unknown=True)
        # A later section often starts afresh, wherever the last `cd` led.
        if clone or any(map(self.repository.is_folder, self._by_path(working_folder or "/"))):
            return Places(paths + self.from_starts(text), is_anchored=clone is not None)
        return Places(paths + self._by_words(text), cwd_unknown=True)

    def _by_path(self, path: str) -> list[str]:
        if clone := self.clone_around(path):
            return [posixpath.relpath(path, clone)]
        if not path.startswith(START[:2]):
            return []
        relative = posixpath.relpath(path, START)
        first, _, rest = relative.partition("/")
        from_outside = [rest or "."] if first.lower() in self.repository.names else []
        return self.from_starts(relative) + from_outside

    def _by_words(self, text: str) -> list[str]:
        """A path may lead from a start, or have the repository's name after an unknown part."""
        parts = text.split("/")
        if len(parts) == 1 or _NOT_A_PLAIN_PATH.search(text):
            return []
        if UNKNOWN not in text:
            return self.from_starts(text)
        named = [n for n, part in enumerate(parts) if part.lower() in self.repository.names]
        rest = posixpath.normpath("/".join(parts[named[0] + 1 :])) if named else UNKNOWN
        return [] if UNKNOWN in rest or rest.startswith(("..", "/")) else [rest]


@lru_cache(maxsize=256)
def _starts(repository: Repository, folder: Path) -> list[str]:
    starts = [repository.relative(folder)]
    while starts[-1] != ".":
        starts.append(posixpath.dirname(starts[-1]) or ".")
    return starts
