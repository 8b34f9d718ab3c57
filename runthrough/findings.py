"""What `check` and `run` have to say about a page."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from runthrough.pages.spans import Span


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Edit(NamedTuple):
    """The text of `span` becomes `new`. A rule makes one only where no right page has that text.

    A word that is close to a known one may be right, as `cargo binstall` is, so it gets none.
    """

    span: Span
    new: str
    old: str | None = None  # what must stand there: a word may have come out of a variable


@dataclass(frozen=True, slots=True)
class Finding:
    path: str  # of the page, or of the file that it includes
    span: Span
    rule: str
    severity: Severity
    message: str
    related: tuple[Span, ...] = ()
    routes: tuple[str, ...] = ()
    fix: str = ""
    edits: tuple[Edit, ...] = ()
    page: str = ""  # whose reader meets it, if that is not `path`

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def related_lines(self) -> tuple[int, ...]:
        """These are the lines of the related places that lie in the same file or cell."""
        own = self.span.path, self.span.cell
        return tuple(span.line for span in self.related if (span.path, span.cell) == own)

    @property
    def page_line(self) -> int:
        return self.span.page_line

    def file_of(self, span: Span) -> str:
        return span.path or self.page or self.path


class Unanswered(NamedTuple):
    """The page names something that the hub or a program could not be asked about."""

    path: str
    line: int
    subject: str
    reason: str


def new_findings(before: Iterable[Finding], after: Iterable[Finding]) -> list[Finding]:
    """Returns the findings that a page did not have before it was changed."""
    known = Counter(map(_identity, before))
    new = []
    for finding in after:
        known[_identity(finding)] -= 1
        if known[_identity(finding)] < 0:
            new.append(finding)
    return new


def _identity(finding: Finding) -> tuple[str, str]:
    return finding.rule, re.sub(r"line \d+", "", finding.message)
