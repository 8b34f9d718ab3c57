"""Changing a page's lines, and leaving every other byte of its file alone."""

import re

from runthrough.pages.files import split_rows
from runthrough.pages.model import Block, Changes, Page


def changed_text(page: Page, changes: Changes) -> str:
    """Returns the text of the page's file, with these changes made."""
    if page.cells:
        return page.cells.changed(changes)
    mark = "\ufeff" if page.text.startswith("\ufeff") else ""
    return mark + "".join(changed_rows(split_rows(page.text.removeprefix(mark)), changes))


def changed_rows(rows: list[str], changes: Changes) -> list[str]:
    """New lines end as the one that they replace does."""
    result: list[str] = []
    for number, row in enumerate(rows, start=1):
        if number not in changes:
            result.append(row)
        elif new := changes[number]:
            between = _ending(row) or _ending(rows[0]) or "\n"
            result += [*(line + between for line in new[:-1]), new[-1] + _ending(row)]
    return result


def block_changes(page: Page, block: Block, text: str) -> Changes:
    """Returns the changes that give a block this text. An included block has none."""
    if block.span.path or any(line.span.path for line in block.lines):
        return {}
    first = block.opening if block.fence else next(iter(block.lines), None)
    if first is None:
        return {}
    margin = re.sub(r"[^\s>]", " ", page.lines[first.number - 1][: first.span.column - 1])
    rows = [(margin + row).rstrip() for row in text.splitlines()]
    if not block.lines:
        return {block.line: [page.lines[block.line - 1], *rows]}
    return {line.number: rows if line is block.lines[0] else [] for line in block.lines}


def _ending(row: str) -> str:
    return row[len(row.rstrip("\r\n")) :]


def difference(old: str, new: str) -> tuple[int, int, str]:
    """Returns the least part of `old` to replace, and with what, so that it becomes `new`."""
    start = _common_length(old, new)
    tail = _common_length(old[start:][::-1], new[start:][::-1])
    return start, len(old) - tail, new[start : len(new) - tail]


def _common_length(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
