"""The files and folders that a route has made so far.

Paths are absolute, with `/`, and `c:\\x` is `/c:/x`.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from runthrough.pages.spans import NOWHERE, HasLine, Line, Span
from runthrough.programs.arguments import HOME, START, UNKNOWN
from runthrough.programs.models import Listed, Model

VOLUMES = "/volumes:"  # Docker's named volumes are kept under this.
MAX_PATH = 1024
_MAX_CANDIDATES = 50
_DRIVE = re.compile(r"[A-Za-z]:(?:/|$)")


class Entry(Struct, HasLine, eq=False):
    path: str
    span: Span  # It is NOWHERE for what the reader starts with.
    is_file: bool = False
    opaque: bool = False  # What it holds is unknown.
    implied: bool = False  # It was made only as the parent of something.
    guessed: bool = False  # A command was given its path, and may have made it.
    model: Model | None = None
    text: list[Line] | None = None
    listed: dict[str, Listed] | None = None
    children: dict[str, "Entry"] = {}

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def descendants(self) -> Iterator["Entry"]:
        pending = list(self.children.values())
        while pending:
            entry = pending.pop()
            yield entry
            pending += entry.children.values()


class Absence(Struct, frozen=True):
    """This describes a path that no step made, and what was made instead."""

    parent: Entry  # This is the deepest part of the path that exists.
    name: str  # This is the first part that does not exist.
    siblings: tuple[Entry, ...]
    same_name_elsewhere: Entry | None
    may_be_made_by: int  # This is the line of a command that is not understood, or 0.


@lru_cache(maxsize=4096)
def resolve(text: str, folder: str, windows: bool) -> str | None:
    """Returns the absolute path that `text` names from `folder`, or None if that is unknown."""
    if not text or len(text) + len(folder) > MAX_PATH or "://" in text:
        return None
    if any(mark in text for mark in (UNKNOWN, "*", "?", "{", "<", "$", "%", "path/to/")):
        return None
    if windows:
        text = text.replace("\\", "/")
    if _DRIVE.match(text):
        text = "/" + text[0].lower() + text[1:]
    path = posixpath.normpath(posixpath.join(folder, text))
    return None if UNKNOWN in path else "/" + path.lstrip("/")


def display(path: str) -> str:
    """Returns a path as a reader would write it from the folder where they started."""
    if path.startswith(HOME):
        return "~" + path[len(HOME) :]
    if path.startswith(START[:2]):
        relative = posixpath.relpath(path, START)
        return relative if relative.startswith(".") else f"./{relative}"
    return path[1:].replace("/", "\\") if _DRIVE.match(path, 1) else path


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@lru_cache(maxsize=4096)
def _names(path: str) -> tuple[str, ...]:
    return tuple(filter(None, path.split("/")))


class Files:
    def __init__(self, ignore_case: bool) -> None:
        self.ignore_case = ignore_case
        self.root = Entry("", NOWHERE, implied=True)
        self.by_name: dict[str, list[Entry]] = defaultdict(list)
        self.may_hold_anything: dict[Entry, int] = {}  # Each has the line that made it so.
        self.all_unknown = False
        self.make(HOME, NOWHERE)
        self.make(START, NOWHERE)

    def fold(self, text: str) -> str:
        return text.lower() if self.ignore_case else text

    def _descend(self, path: str) -> tuple[Entry, tuple[str, ...]]:
        """Returns the deepest entry on a path, and the names beyond it."""
        entry = self.root
        for index, key in enumerate(_names(path.lower() if self.ignore_case else path)):
            if (child := entry.children.get(key)) is None:
                return entry, _names(path)[index:]
            entry = child
        return entry, ()

    def get(self, path: str | None) -> Entry | None:
        if path is None:
            return None
        entry, beyond = self._descend(path)
        return None if beyond else entry

    def make(self, path: str, span: Span, is_file: bool = False, opaque: bool = False) -> Entry:
        """Makes the path and its parents. What exists already keeps its span."""
        entry, beyond = self._descend(path)
        for name in beyond:
            child = Entry(f"{entry.path}/{name}", span, implied=True)
            child.opaque = entry.opaque and entry.model is None
            entry.children[self.fold(name)] = child
            entry = child
            self.by_name[self.fold(name)].append(child)
        if beyond:
            entry.is_file, entry.opaque = is_file, False
        entry.implied = False
        entry.opaque = entry.opaque or opaque
        return entry

    def remove(self, path: str) -> None:
        entry, parent = self.get(path), self.get(posixpath.dirname(path))
        if entry and parent and entry.line:
            del parent.children[self.fold(entry.name)]

    def copy(self, source: Entry, path: str, span: Span) -> None:
        """What a copied folder holds counts as unknown, which keeps a copy cheap."""
        copy = self.make(path, span, source.is_file, source.opaque or bool(source.children))
        copy.model, copy.text, copy.listed = source.model, source.text, source.listed
        if source.children:
            copy.model = None

    def mark_unknown(self, path: str | None, line: int) -> None:
        """Something that is not understood may have written anything in this folder."""
        if path is not None:
            self.may_hold_anything[self._descend(path)[0]] = line

    def is_in_unknown_folder(self, path: str, below: str) -> bool:
        """Says whether a step has filled a folder on this path, as a download or a clone does."""
        entry = self.root
        for name in path.split("/")[1:]:
            if (child := entry.children.get(self.fold(name))) is None:
                break
            entry = child
            is_filled = entry.opaque and entry.line and not (entry.implied or entry.guessed)
            if is_filled and len(entry.path) > len(below):
                return True
        return False

    def absence(self, path: str, in_models: bool = False) -> Absence | None:
        """Returns None if the path may exist. With `in_models`, a model's folder is known."""
        parent, beyond = self._descend(path)
        model = parent.model
        is_listed = model and (in_models or model.lists_all_files)
        if not beyond or self.all_unknown or (parent.opaque and not is_listed):
            return None
        siblings = [
            c for c in islice(reversed(parent.children.values()), _MAX_CANDIDATES) if c.line
        ]
        elsewhere, line = self.same_name_elsewhere(path), self.may_hold_anything.get(parent, 0)
        return Absence(parent, beyond[0], tuple(siblings), elsewhere, line)

    def same_name_elsewhere(self, path: str) -> Entry | None:
        """Returns what was made under the same name elsewhere, whose path ends most alike."""
        names = self.fold(path).split("/")[::-1]

        def shared(entry: Entry) -> int:
            return len(posixpath.commonprefix([names, self.fold(entry.path).split("/")[::-1]]))

        made = self.by_name.get(names[0], [])[:-_MAX_CANDIDATES:-1]
        present = (e for e in made if e.line and e.path != path and self.get(e.path) is e)
        return max(present, key=shared, default=None)
