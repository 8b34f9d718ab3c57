"""`--update`: running the chosen routes one after another, and rewriting their pages."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from runthrough.pages import Page, read_page
from runthrough.run.batch.selection import Chosen, runnable_routes
from runthrough.run.options import Options, Progress
from runthrough.run.outputs import updates
from runthrough.run.results import RouteResult, Status
from runthrough.run.route import run_route


def update_all(
    chosen: Iterable[Chosen], options_for: Callable[[Page], Options], progress: Progress
) -> Iterator[RouteResult]:
    """Where routes share a shown output, the first one settles it and the rest must agree."""
    settled: dict[Path, set[int]] = defaultdict(set)  # by position, since lines move
    for first_read, first_route in chosen:
        page, options = read_page(first_read.path), options_for(first_read)
        titles = [route.title for route in runnable_routes(first_read, options.catalog)]
        route = runnable_routes(page, options.catalog)[titles.index(first_route.title)]
        positions = {block.line: position for position, block in enumerate(page.blocks)}
        updatable = [line for line in positions if positions[line] not in settled[page.path]]
        result = run_route(page, route, replace(options, updatable=updatable), progress)
        if result.status is Status.PASSED:
            passed = (block for block in result.blocks if block.status is Status.PASSED)
            settled[page.path].update(positions[block.line] for block in passed if not block.page)
            if result.updates:
                updates.rewrite(page, result.updates)
        yield result
