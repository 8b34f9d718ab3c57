"""Places in the source, and text that remembers its place."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol


class Span(NamedTuple):
    """Lines and columns count from 1, in characters. The end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int
    path: str = ""  # of an included file; empty for the page's own
    included_at: int = 0  # the page's line that includes that file
    cell: int = 0  # in a report, the notebook's cell in which the lines are counted
    file_line: int = 0  # with `cell`, the line of the notebook's JSON on which it starts

    @property
    def span(self) -> "Span":
        return self

    @property
    def page_line(self) -> int:
        return self.included_at or self.line

    @property
    def name(self) -> str:
        return f"cell {self.cell}, line {self.line}" if self.cell else f"line {self.line}"

    def after(self, path: str) -> str:
        """As `page.md:3`, which terminals and editors can follow."""
        return f"{path}:cell {self.cell}:{self.line}" if self.cell else f"{path}:{self.line}"

    def to(self, last: "Span") -> "Span":
        """From this one's start to the end of `last`, if they stand in one file."""
        if self[4:] != last[4:] or last[2:4] < self[:2]:
            return self
        return last._replace(line=self.line, column=self.column)


NOWHERE = Span(0, 0, 0, 0)

_LINE_OR_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'|\bline (?P<line>\d{1,9})\b""")


def name_cells(message: str, place_of: Callable[[int], Span]) -> str:
    """Rewrites "line 12" as "cell 3, line 1". Quoted text is the user's own, and stays."""
    return _LINE_OR_QUOTED.sub(
        lambda found: place_of(int(found["line"])).name if found["line"] else found[0], message
    )


class Located(Protocol):
    @property
    def span(self) -> Span: ...


class HasLine:
    """This mixin gives a class that has a span the number of its line on the page."""

    __slots__ = ()
    span: Span

    @property
    def line(self) -> int:
        return self.span.included_at or self.span.line


class _NumberedText(NamedTuple):
    number: int  # included text has the number of the line that includes it
    text: str


class Line(_NumberedText):
    """All or part of one line of the source."""

    origin: Span | None = None  # None for a whole line of the page

    @classmethod
    def at(cls, span: Span, text: str) -> "Line":
        line = cls(span.page_line, text)
        line.origin = span
        return line

    @property
    def span(self) -> Span:
        return self.origin or Span(self.number, 1, self.number, len(self.text) + 1)

    def part(self, start: int, end: int) -> Span:
        """Where these characters stand. Text that the source does not spell out is one place."""
        if (span := self.origin) is None:
            return Span(self[0], start + 1, self[0], min(end, len(self[1])) + 1)
        line, column, end_line, end_column = span[:4]
        if line != end_line or end_column - column != len(self.text):
            return span
        return Span(line, column + start, line, column + min(end, len(self.text)), *span[4:])

    def cut(self, start: int, end: int | None = None) -> "Line":
        end = len(self.text) if end is None else end
        if (start, end) == (0, len(self.text)):
            return self
        return Line.at(self.part(start, end), self.text[start:end])

    def stripped(self) -> "Line":
        end = len(self.text.rstrip())
        return self.cut(min(len(self.text) - len(self.text.lstrip()), end), end)

    def span_of(self, text: str) -> Span:
        """Where `text` first stands, or else all that is not blank."""
        start = self.text.find(text)
        return self.part(start, start + len(text)) if start >= 0 else self.stripped().span


class Text:
    """Lines as one string, each offset of which leads back to the source."""

    __slots__ = ("lines", "starts", "text")

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self.text = "".join([line.text + "\n" for line in lines])
        self.starts = [0, *accumulate(len(line.text) + 1 for line in lines)]

    def part(self, start: int, end: int) -> Span:
        starts = self.starts
        first = min(bisect_right(starts, start), len(self.lines)) - 1
        opening = self.lines[first].part(start - starts[first], end - starts[first])
        if end <= starts[first + 1]:
            return opening
        last = min(bisect_right(starts, end - 1), len(self.lines)) - 1
        return opening.to(self.lines[last].part(0, end - starts[last]))
