"""A finding in a notebook is reported by its cell, which is how a reader would look for it."""

from dataclasses import replace

from runthrough.findings import Finding
from runthrough.pages.model import Page
from runthrough.pages.spans import name_cells


def in_cells(finding: Finding, page: Page) -> Finding:
    """Returns the finding with its lines counted within their cells."""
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
    """Returns the finding at its line of the notebook's JSON. The message names the cell."""
    if page.cells is None:
        return finding
    by_cell = in_cells(finding, page)
    span, *related = map(page.cells.in_file, (finding.span, *finding.related))
    message = f"{by_cell.span.name}: {by_cell.message}"
    return replace(by_cell, span=span, related=tuple(related), message=message)
