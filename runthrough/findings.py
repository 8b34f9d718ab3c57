"""What `check` and `run` have to say about a page."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from runthrough.pages.spans import NOWHERE, Span


class Severity(StrEnum):
    ERROR = "error"  # a reader would fail or be misled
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
    line: int
    rule: str
    severity: Severity
    message: str
    related_lines: tuple[int, ...] = ()  # in the same file
    routes: tuple[str, ...] = ()
    fix: str = ""
    edits: tuple[Edit, ...] = ()
    span: Span = NOWHERE
    related: tuple[Span, ...] = ()
    page: str = ""  # whose reader meets it, if that is not `path`

    @property
    def page_line(self) -> int:
        return self.span.included_at or self.line

    def file_of(self, span: Span) -> str:
        return span.path or self.page or self.path


class NotAsked(NamedTuple):
    """Something that a page names, and that could not be asked about. It is no fault."""

    path: str
    line: int
    subject: str
    reason: str


def new_findings(before: Iterable[Finding], after: Iterable[Finding]) -> list[Finding]:
    """Those that a page did not have before it was changed, though its lines may have moved."""
    known = Counter(map(_identity, before))
    new = []
    for finding in after:
        known[_identity(finding)] -= 1
        if known[_identity(finding)] < 0:
            new.append(finding)
    return new


def _identity(finding: Finding) -> tuple[str, str, str]:
    return finding.rule, finding.severity, re.sub(r"line \d+", "", finding.message)
