"""Applies a block to a file's text, for the `patch` directive."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from runthrough.pages.files import split_lines

_HEADER = re.compile(r"diff |index |--- |\+\+\+ ")
_HUNK = re.compile(r"@@(?: -(\d{1,9}))?.*")
_ELLIPSIS = re.compile(r"\s*(?:(?:#|//) ?)?(?:\.\.\.|\u2026)\s*")


class PatchError(Exception):
    """The block does not fit the file. The message says why."""


class _Hunk(NamedTuple):
    line: int | None  # where its header says that it starts
    old: list[str]
    new: list[str]


def patched(text: str, patch: str) -> str:
    """Returns the text with the change made. The file keeps its line endings.

    The patch is a diff, or new lines between some that the file already has.
    """
    lines, changes = split_lines(text), split_lines(patch)
    is_diff = _is_diff(changes, lines)
    lines = _with_diff(lines, changes) if is_diff else _with_excerpt(lines, changes)
    ending = "\r\n" if "\r\n" in text else "\n"
    return "\ufeff" * text.startswith("\ufeff") + "".join(line + ending for line in lines)


def _is_diff(changes: list[str], lines: list[str]) -> bool:
    """The items of a YAML list start with `-` too, so a removed line must be in the file."""
    return any(
        line.startswith(("+", "@@"))
        or (line[:1] == "-" and line[1:] in lines and line not in lines)
        for line in changes
    )


def _with_diff(lines: list[str], diff: list[str]) -> list[str]:
    hunks = [hunk for hunk in _hunks(diff) if hunk.old != hunk.new]
    if not hunks:
        raise PatchError("the diff adds no line and removes none")
    lines, growth = list(lines), 0
    for hunk in hunks:
        starts = _places_of(hunk.old, lines)
        if hunk.line is not None and starts:
            expected = hunk.line - bool(hunk.old) + growth
            starts = [min(starts, key=lambda start: abs(start - expected))]
        elif not hunk.old and lines:
            raise PatchError("the diff has no unchanged line to show where its lines go")
        start = _only_place(starts, hunk.old, lines)
        lines[start : start + len(hunk.old)] = hunk.new
        growth += len(hunk.new) - len(hunk.old)
    return lines


def _hunks(diff: list[str]) -> Iterator[_Hunk]:
    """A line with no mark is unchanged, since authors often drop the leading space."""
    while diff and _HEADER.match(diff[0]):
        diff = diff[1:]
    hunk = _Hunk(None, [], [])
    has_margin = all(line[:1] in " +-@\\" or _ELLIPSIS.fullmatch(line) for line in diff)
    for line in diff:
        if (header := _HUNK.match(line)) or _ELLIPSIS.fullmatch(line):
            yield hunk
            hunk = _Hunk(int(header[1]) if header and header[1] else None, [], [])
        elif line.startswith("+"):
            hunk.new.append(line[1:])
        elif line.startswith("-"):
            hunk.old.append(line[1:])
        elif not line.startswith("\\ No newline"):
            hunk.old.append(line[1:] if has_margin else line)
            hunk.new.append(hunk.old[-1])
    yield hunk


def _with_excerpt(lines: list[str], excerpt: list[str]) -> list[str]:
    """The excerpt replaces what stands between its first lines and its last.

    A line of `...` inside it stands for what the file has there, which is then kept.
    """
    filled = [n for n, line in enumerate(excerpt) if line.strip() and not _ELLIPSIS.fullmatch(line)]
    if not filled:
        raise PatchError("the block is empty")
    excerpt = excerpt[filled[0] : filled[-1] + 1]
    head = 1
    while head < len(excerpt) and _places_of(excerpt[: head + 1], lines):
        head += 1
    start = _only_place(_places_of(excerpt[:head], lines), excerpt[:head], lines) + head
    added, below = excerpt[head:], lines[start:]
    if not added:
        raise PatchError("the file already has every line of the block")
    tail = 0
    while tail < len(added) and _places_of(added[-tail - 1 :], below):
        tail += 1
    if not tail and any(map(str.strip, below)):
        raise PatchError(f"the block must end with a line of the file, not `{added[-1].strip()}`")
    end = _places_of(added[-tail:], below)[0] if tail else len(below)
    added = added[: len(added) - tail]
    gaps = [n for n, line in enumerate(added) if _ELLIPSIS.fullmatch(line)]
    if len(gaps) > 1:
        raise PatchError("the block has more than one `...` among its new lines; use a diff")
    if gaps:
        added[gaps[0] : gaps[0] + 1] = below[:end]
    return [*lines[:start], *added, *below[end:]]


def _places_of(wanted: list[str], lines: list[str]) -> list[int]:
    """Returns each index at which these lines stand. Spaces at a line's end do not count."""
    return [
        start
        for start in range(len(lines) - len(wanted) + 1)
        if all(lines[start + n].rstrip() == line.rstrip() for n, line in enumerate(wanted))
    ]


def _only_place(starts: list[int], wanted: list[str], lines: list[str]) -> int:
    if len(starts) == 1:
        return starts[0]
    if starts:
        raise PatchError(f"`{wanted[0].strip()}` stands {len(starts)} times in the file; show more")
    for line in wanted:
        if not _places_of([line], lines):
            raise PatchError(f"the file has no line `{line}`")
    raise PatchError(f"the file does not have the lines from `{wanted[0].strip()}` in this order")
