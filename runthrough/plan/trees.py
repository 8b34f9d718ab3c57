"""A folder tree that a page shows, as the `tree` command of Linux or Windows draws it."""

import re
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from runthrough.pages.model import PLAIN_LANGUAGES, Block
from runthrough.pages.spans import NOWHERE, Line, Span

MAX_ROW = 500

_BRANCH = re.compile(r"(?P<indent>[\s│|]*)(?:[├└]─+|[|+`\\]-{2,})\s*(?P<name>\S.*)")
_FILE_IN_WINDOWS_TREE = re.compile(r"(?P<indent>[\s│|]+)(?P<name>[^\s│|].*)")
_REMARK = re.compile(r"\s+(?:#|<-|←|->|\(|\[).*|\s{2,}.*")
_SUMMARY = re.compile(r"\d+ director(?:y|ies)(?:, \d+ files?)?|[\s│|]*")
_TREE_COMMAND = re.compile(r"(?:[$>] )?tree(?: [^|]*)?$")
_ROOT = re.compile(r"[\w.~$%{}:/\\@+-]+")


class Entry(Struct):
    name: str  # may hold the wildcards `...` and `*`
    line: int
    children: list["Entry"] = []
    span: Span = NOWHERE
    remark: str = ""  # what follows the name on its row

    def matches(self, name: str) -> bool:
        """Whether this row stands for the file or folder. `org/model` stands for `org`."""
        pattern = self.name.strip("/").partition("/")[0]
        return fnmatchcase(name, pattern.replace("[", "[[]").replace("...", "*"))


class Difference(NamedTuple):
    """How one folder that is drawn with its contents differs from the real one."""

    folder: Entry
    path: str  # from the root, which is ""
    missing: list[Entry]  # drawn, but not there
    unlisted: list[str]  # there, but not drawn


NamesIn = Callable[[str], Collection[str] | None]


def differences(shown: Entry, names_in: NamesIn, path: str = "") -> Iterator[Difference]:
    """`names_in` lists the folder at a path, or returns None if that is no folder or unknown.

    A folder drawn without contents may hold anything. As with `tree`, dotfiles need not be drawn.
    """
    names = names_in(path)
    if names is None or not shown.children:
        return
    found = {
        index: _real_path(child, path, names_in)
        for index, child in enumerate(shown.children)
        if child.name != "..."
    }
    missing = [shown.children[index] for index, real in found.items() if real is None]
    unlisted = [
        name
        for name in sorted(names)
        if not name.startswith(".") and not any(child.matches(name) for child in shown.children)
    ]
    if missing or unlisted:
        yield Difference(shown, path, missing, unlisted)
    for index, real in found.items():
        if real is not None:
            yield from differences(shown.children[index], names_in, real)


def _real_path(entry: Entry, path: str, names_in: NamesIn) -> str | None:
    for part in entry.name.strip("/").split("/"):
        matching = sorted(filter(Entry(part, entry.line).matches, names_in(path) or ()))
        if not matching:
            return None
        path = f"{path}/{matching[0]}" if path else matching[0]
    return path


@lru_cache(maxsize=1024)
def tree_of(block: Block) -> Entry | None:
    """Returns the root of the tree that the block shows, if it shows one."""
    if block.language not in PLAIN_LANGUAGES and block.language != "tree":
        return None
    if not any("--" in text or "─" in text for _, text in block.lines[:50]):
        return None
    if any(len(text) > MAX_ROW for _, text in block.lines):
        return None
    rows = [line for line in block.lines if not _SUMMARY.fullmatch(line.text)]
    if not any(_BRANCH.fullmatch(row.text) for row in rows):
        return None
    if _TREE_COMMAND.match(rows[0].text):
        del rows[0]
    if _BRANCH.fullmatch(rows[0].text):
        root = _entry(".", rows[0])
    elif _ROOT.fullmatch(_name_in(rows[0].text)):
        root = _entry(_name_in(rows[0].text), rows.pop(0))
    else:
        return None

    ancestors = [(-1, root)]
    for row in rows:
        if branch := _BRANCH.fullmatch(row.text):
            depth, name = len(branch["indent"]), branch["name"]
        elif file := _FILE_IN_WINDOWS_TREE.fullmatch(row.text):
            depth, name = max(0, len(file["indent"]) - 4), file["name"]
        else:
            return None
        if set(name) & set("│─┐┘┤|"):  # a diagram or a table
            return None
        while ancestors[-1][0] >= depth:
            ancestors.pop()
        entry = _entry(_name_in(name), row)
        ancestors[-1][1].children.append(entry)
        ancestors.append((depth, entry))
    return root


def _entry(name: str, row: Line) -> Entry:
    after = row.text.partition(name)[2] if name != "." or row.text.startswith(name) else ""
    return Entry(name, row.number, span=row.span_of(name), remark=after.rstrip())


def _name_in(text: str) -> str:
    name = _REMARK.sub("", text.strip()).replace("…", "...")
    return name.rstrip("/\\") or name
