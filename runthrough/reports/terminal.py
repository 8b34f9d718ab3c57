"""A finding is shown to a person as its message, the lines that disagree, and then the fix."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from runthrough.findings import Finding, Severity
from runthrough.pages.model import Page
from runthrough.pages.spans import Span
from runthrough.reports.cells import in_cells
from runthrough.reports.console import styled
from runthrough.reports.text import printable

_EXCERPT_WIDTH = 110
_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow"}


def render_finding(finding: Finding, page: Page) -> str:
    return coloured_finding(finding, page).plain


def coloured_finding(finding: Finding, page: Page) -> Text:
    finding = in_cells(finding, page)
    heading = Text.assemble(
        styled(finding.span.after(finding.path), "bold"),
        ": ",
        styled(f"{finding.severity}[{finding.rule}]", _STYLES[finding.severity]),
        styled(f" {finding.message}"),
    )
    spans = _one_span_per_line(finding)
    margin = " " * (len(str(max(span.line for span in spans))) + 2)
    notes = (styled(f"{margin} = {note}") for note in _notes(finding))
    return Text("\n").join([heading, *_source_rows(finding, page, spans, margin), *notes])


def _one_span_per_line(finding: Finding) -> list[Span]:
    """The spans are in page order. Where two share a line, the finding's own one is kept."""
    spans = (*reversed(finding.related), finding.span)
    by_line = {(span.path, span.cell, span.line): span for span in spans}
    return sorted(by_line.values(), key=lambda span: (span.page_line, span.line))


def _source_rows(finding: Finding, page: Page, spans: list[Span], margin: str) -> Iterator[Text]:
    has_several_cells = len({span.cell for span in spans}) > 1
    for span in spans:
        if span.path != finding.span.path:
            yield styled(f"{margin} = in {finding.file_of(span)}:")
        if span.cell and has_several_cells:
            yield styled(f"{margin} = in cell {span.cell}:")
        if line := page.quote(span):
            text, marks = _excerpt(printable(line), span, "^" if span is finding.span else "-")
            yield Text.assemble((f"{span.line:>{len(margin)}} | ", "blue"), text)
            if marks.strip():
                yield Text.assemble((f"{margin} | ", "blue"), (marks, _STYLES[finding.severity]))


def _notes(finding: Finding) -> Iterator[str]:
    if finding.page:
        yield f"included at {finding.page}:{finding.page_line}"
    if finding.fix:
        yield f"fix: {finding.fix}" + (" (--fix does this)" if finding.edits else "")
    if finding.routes:
        yield f"routes: {', '.join(finding.routes)}"


def _excerpt(line: str, span: Span, mark: str) -> tuple[str, str]:
    """Returns the part of a long line that holds the span, and the marks to put under it."""
    start = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(line)
    cut = max(0, min(start - _EXCERPT_WIDTH // 3, len(line) - _EXCERPT_WIDTH))
    text = line[cut : cut + _EXCERPT_WIDTH]
    if cut:
        text = "..." + text[3:]
    if cut + _EXCERPT_WIDTH < len(line):
        text += "..."
    before, marked = text[: start - cut], text[start - cut : end - cut]
    return text.rstrip(), " " * cell_len(before) + mark * cell_len(marked)
