"""Findings for a person: the message, both lines that disagree, then the fix."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator

from runthrough.findings import Finding, NotAsked, Severity
from runthrough.pages.model import Page
from runthrough.pages.spans import Span
from runthrough.programs.messages import code
from runthrough.reports.cells import in_cells

WIDTH = 110
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STYLES = {Severity.ERROR: "1;31", Severity.WARNING: "1;33", "margin": "34", "bold": "1"}


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or sys.stdout.isatty()


def emit(text: str, end: str = "\n") -> None:
    """Prints a report. A page's characters must not crash a terminal that lacks them."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end=end)


def printable(text: str) -> str:
    """A page must not be able to move the cursor, or start a line of its own in a CI log."""
    return _CONTROL.sub("\ufffd", text.replace("\t", " "))


def render_finding(finding: Finding, page: Page, colour: bool = False) -> str:
    def styled(text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour else text

    finding = in_cells(finding, page)
    place = styled(printable(finding.span.after(finding.path)), "bold")
    kind = styled(f"{finding.severity}[{finding.rule}]", finding.severity)
    rows = [f"{place}: {kind} {printable(finding.message)}"]
    spans = {
        (span.path, span.cell, span.line): span
        for span in (*reversed(finding.related), finding.span)
    }
    width = len(str(max(span.line for span in spans.values()))) + 2
    for span in sorted(spans.values(), key=lambda span: (span.page_line, span.line)):
        if span.path != finding.span.path:
            rows.append(f"{' ' * width} = in {printable(finding.file_of(span))}:")
        if span.cell and len({each.cell for each in spans.values()}) > 1:
            rows.append(f"{' ' * width} = in cell {span.cell}:")
        if line := page.quote(span):
            text, marks = _excerpt(printable(line), span, "^" if span is finding.span else "-")
            rows.append(f"{styled(f'{span.line:>{width}} |', 'margin')} {text}")
            if marks.strip():
                margin = styled(" " * width + " |", "margin")
                rows.append(f"{margin} {styled(marks, finding.severity)}")
    if finding.page:
        rows.append(f"{' ' * width} = included at {printable(finding.page)}:{finding.page_line}")
    if finding.fix:
        automatic = " (--fix does this)" if finding.edits else ""
        rows.append(f"{' ' * width} = fix: {printable(finding.fix)}{automatic}")
    if finding.routes:
        rows.append(f"{' ' * width} = routes: {', '.join(finding.routes)}")
    return "\n".join(rows)


def not_asked_lines(not_asked: Iterable[NotAsked]) -> Iterator[str]:
    """Yields one line for each subject and reason, with the first place."""
    groups: dict[tuple[str, str], list[NotAsked]] = {}
    for each in not_asked:
        groups.setdefault((each.subject, each.reason), []).append(each)
    for first, *others in groups.values():
        more = f" (and {len(others)} more)" if others else ""
        place = f"{first.path}:{first.line}{more}"
        yield printable(f"{place}: not asked: {code(first.subject)}: {first.reason}")


def _excerpt(line: str, span: Span, mark: str) -> tuple[str, str]:
    """The part of a long line around the span, and marks under the span."""
    column = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(line)
    start = 0 if len(line) <= WIDTH else max(0, min(column - WIDTH // 3, len(line) - WIDTH))
    text = line[start : start + WIDTH]
    text = ("..." + text[3:] if start else text) + ("..." if start + WIDTH < len(line) else "")
    marks = " " * _width(text[: column - start]) + mark * _width(text[column - start : end - start])
    return text.rstrip(), marks


def _width(text: str) -> int:
    """In a terminal's cells, of which an emoji or a Chinese character takes two."""
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
