"""The steps that come before a page: those of the pages that it follows, and of its set-up."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from runthrough.errors import UsageError
from runthrough.pages.model import Block, Line, Page
from runthrough.pages.spans import Span
from runthrough.plan.routes import Walkthrough
from runthrough.plan.steps import Step
from runthrough.plan.systems import SAME_SYSTEM
from runthrough.plan.transcripts import Exchange
from runthrough.plan.tutorials import around
from runthrough.programs.catalog import Catalog
from runthrough.syntax import parse_script

_KEYS = ("follows", "setup", "cleanup")


def naming_line(page: Page) -> int:
    """Returns the line where the front matter names another page, or 0."""
    if page.settings.keys().isdisjoint(_KEYS):
        return 0
    naming = (n for n, text in enumerate(page.lines, 1) if re.search("|".join(_KEYS), text))
    return next(naming, 1)


def why_unreadable(page: Page) -> str:
    """Returns what is wrong with the pages that the front matter names, if anything."""
    try:
        around(page)
    except UsageError as error:
        return str(error)
    return ""


def earlier_steps(page: Page, system: str, catalog: Catalog) -> Iterator[Step]:
    """Yields the steps of every alternative, placed as if the front matter included them.

    Raises UsageError if a page cannot be read.
    """
    for _, earlier in around(page).before:
        path = earlier.path.as_posix()
        page.included |= {path: earlier.lines, **earlier.included}
        routes = {route.name: route for route in Walkthrough(earlier, catalog).systems}
        route = routes.get(system) or routes.get(SAME_SYSTEM.get(system, ""))
        for step in route.all_steps if route else ():
            block = _as_included(step.block, path, naming_line(page))
            lines = [_included(line, path, naming_line(page)) for line in step.lines]
            parsed = step.parsed and parse_script(lines, step.parsed.shell, catalog)
            exchanges = (Exchange(tuple(lines)),)
            yield replace(step, block=block, exchanges=exchanges, parsed=parsed, output=None)


def _as_included(block: Block, path: str, at: int) -> Block:
    opening, *lines = (_included(line, path, at) for line in (block.opening, *block.lines))
    span = _placed(block.span, path, at)
    return replace(block, line=at, end_line=at, opening=opening, lines=tuple(lines), span=span)


def _included(line: Line, path: str, at: int) -> Line:
    return Line.at(_placed(line.span, path, at), line.text)


def _placed(span: Span, path: str, at: int) -> Span:
    return span._replace(path=span.path or path, included_at=at)
