"""A notebook's findings, as its reader would look for them."""

from dataclasses import replace

from runthrough.findings import Finding
from runthrough.pages.model import Page
from runthrough.pages.spans import name_cells


def in_cells(finding: Finding, page: Page) -> Finding:
    """With its lines counted within their cells."""
    if page.cells is None:
        return finding
    span, *related = map(page.place, (finding.span, *finding.related))
    message, fix = (
        name_cells(text, lambda number: page.place(page.span_of_line(number)))
        for text in (finding.message, finding.fix)
    )
    return replace(
        finding,
        span=span,
        related=tuple(related),
        message=message,
        fix=fix,
    )


def in_file(finding: Finding, page: Page) -> Finding:
    """For services that mark lines of the file itself. The message names the cell."""
    if page.cells is None:
        return finding
    told = in_cells(finding, page)
    span, *related = map(page.cells.in_file, (finding.span, *finding.related))
    message = f"{told.span.name}: {told.message}"
    return replace(told, span=span, related=tuple(related), message=message)
