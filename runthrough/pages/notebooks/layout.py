"""The way back from a page's lines to the cells, and to the file."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from runthrough.pages.editing import changed_rows, difference
from runthrough.pages.files import split_rows
from runthrough.pages.model import Changes
from runthrough.pages.notebooks.storage import Stored
from runthrough.pages.spans import Span

_BANG = re.compile(r"^(\s*)!")


class Swap(NamedTuple):
    """These characters of a cell's line stand for this text, as `%env` does for `export`."""

    start: int
    end: int
    text: str


class Row(NamedTuple):
    """A line of the page, as a line of a cell."""

    cell: int
    stored: Stored
    number: int  # within `stored`
    source: str
    swaps: tuple[Swap, ...] = ()
    added: str | None = None  # the text of a line that the cell lacks, and that stands beside this

    @property
    def text(self) -> str:
        if self.added is not None:
            return self.added
        text = self.source
        for start, end, new in reversed(self.swaps):
            text = text[:start] + new + text[end:]
        return text

    def offset_of(self, offset: int, is_end: bool = False) -> int:
        """The offset in the source. One within swapped text moves to the edge of the swap."""
        if self.added is not None:
            return len(self.source) if is_end else 0
        for start, end, new in self.swaps:
            if offset < start or (offset == start and (is_end or new)):
                break
            if offset < start + len(new):
                return end if is_end else start
            offset += end - start - len(new)
        return min(offset, len(self.source))

    def as_source(self, new: str) -> str:
        """The cell's line that stands for `new`. A change within swapped text cannot be made."""
        is_coloured = self.swaps and self.source.startswith("\x1b", self.swaps[0].start)
        if is_coloured and new != self.text:  # saved output, which loses only its colours
            return new
        start, end, text = difference(self.text, new)
        first = self.offset_of(start)
        last = max(self.offset_of(end, is_end=True), first)
        if self.source[first:last] != self.text[start:end]:
            return self.source
        return self.source[:first] + text + self.source[last:]


def rows_of(cell: int, stored: Stored) -> list[Row]:
    rows = enumerate(split_rows(stored.text), start=1)
    return [Row(cell, stored, number, row.rstrip("\r\n")) for number, row in rows]


@dataclass
class Layout:
    file: str
    rows: list[Row] = field(default_factory=list)

    def in_cell(self, span: Span) -> Span:
        first, last = self._row(span.line), self._row(span.end_line)
        if last.stored is not first.stored:
            last, span = first, span._replace(end_column=len(first.text) + 1)
        start = first.offset_of(span.column - 1)
        end = last.offset_of(span.end_column - 1, is_end=True)
        end = max(end, start) if first.number == last.number else end
        place = Span(first.number, start + 1, last.number, end + 1, "", span.line, first.cell)
        written = first.stored.row_places
        return place._replace(file_line=self._position(written[first.number - 1])[0])

    def in_file(self, span: Span) -> Span:
        stored, place = self._row(span.line).stored, self.in_cell(span)
        if not stored.pieces:
            return Span(1, 1, 1, 1)
        starts = [0, *accumulate(map(len, split_rows(stored.text)))]
        start = stored.offset_in(self.file, starts[place.line - 1] + place.column - 1)
        end = stored.offset_in(self.file, starts[place.end_line - 1] + place.end_column - 1)
        return Span(*self._position(start), *self._position(end))

    def source_line(self, number: int) -> str:
        return self._row(number).source

    def changed(self, changes: Changes) -> str:
        by_text: dict[Stored, dict[int, list[str]]] = defaultdict(dict)
        for number, lines in changes.items():
            row = self._row(number)
            if row.added is None:
                by_text[row.stored][row.number] = [row.as_source(line) for line in lines]
        for number, lines in changes.items():
            row, below = self._row(number), self._row(number + 1)
            is_continued = lines and lines[-1].endswith("\\") and not row.text.endswith("\\")
            if is_continued and below.swaps and below.stored is row.stored:
                # IPython would hand the `!` of a continuing line to the shell.
                own = by_text[row.stored]
                sources = own.get(below.number, [below.source])
                own[below.number] = [_BANG.sub(r"\1 ", source) for source in sources]
        edits = [
            stored.rewritten(self.file, "".join(changed_rows(split_rows(stored.text), own)))
            for stored, own in by_text.items()
        ]
        text = self.file
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def _row(self, number: int) -> Row:
        return self.rows[max(min(number, len(self.rows)), 1) - 1]

    @cached_property
    def _line_starts(self) -> list[int]:
        first = int(self.file.startswith("\ufeff"))
        return list(accumulate(map(len, split_rows(self.file[first:])), initial=first))

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1
