"""Where the reader's folders lie in the page's repository.

A page seldom says where its reader starts, so its own folder and each one above it are tried.
"""

import posixpath
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from runthrough.check.files import Files, is_under
from runthrough.check.repository import Repository, repository_of
from runthrough.pages.model import Block, Page
from runthrough.programs.arguments import START, UNKNOWN, Argument


class Miss(NamedTuple):
    """A path that a command reads, and that neither the repository nor a step supplies."""

    argument: Argument
    block: Block
    places: list[str]  # where in the repository it may have been meant, the likeliest first
    is_anchored: bool  # in a clone or a URL, so that there is only one way to read it
    guessed: bool  # that the command reads it
    is_adrift: bool = False  # the working folder is unknown, so only the path itself is evidence


@dataclass(slots=True, eq=False)
class Checkout:
    repository: Repository
    starts: list[str]  # the folders in which the reader may begin
    clones: list[str] = field(default_factory=list)  # of this repository, that steps have made
    is_current: bool = True  # false once a step has asked for another revision
    misses: list[Miss] = field(default_factory=list)

    @classmethod
    def of(cls, page: Page) -> "Checkout | None":
        if (found := repository_of(page.path)) is None:
            return None
        parts = [] if found[1] == "." else found[1].split("/")
        starts = ["/".join(parts[:depth]) or "." for depth in range(len(parts), -1, -1)]
        # A page with front matter is run in an empty folder.
        return cls(found[0], [] if page.settings else starts)

    def clone_around(self, path: str) -> str | None:
        return next((clone for clone in self.clones[::-1] if is_under(path, clone)), None)

    def places(self, path: str, files: Files) -> list[str]:
        """What this path of the reader's may be in the repository."""
        clone = self.clone_around(path)
        if not self.is_current or files.is_in_unknown_folder(path, below=clone or ""):
            return []
        if clone:
            return [posixpath.relpath(path, clone)]
        if not path.startswith(START[:2]) or not self.starts:
            return []
        relative = posixpath.relpath(path, START)
        first, _, rest = relative.partition("/")
        from_outside = [rest or "."] if first.lower() in self.repository.names else []
        return self.from_starts(relative) + from_outside

    def places_adrift(self, text: str) -> list[str]:
        """What a path may be, by its words alone: from a start, or after the repository's name."""
        parts = text.split("/")
        if not self.is_current or not self.starts or re.search(r"[*?{<$%]|://", text):
            return []
        if UNKNOWN not in text:
            return self.from_starts(text) if len(parts) > 1 else []
        named = [n for n, part in enumerate(parts) if part.lower() in self.repository.names]
        rest = posixpath.normpath("/".join(parts[named[0] + 1 :])) if named else UNKNOWN
        return [] if UNKNOWN in rest or rest.startswith(("..", "/")) else [rest]

    def from_starts(self, relative: str) -> list[str]:
        paths = (posixpath.normpath(posixpath.join(start, relative)) for start in self.starts)
        return [path for path in paths if not path.startswith(("..", "/"))]
