"""Under each block, the reader can open what it printed in the verified run."""

import re
from collections import defaultdict
from collections.abc import Mapping

from runthrough.pages import Page
from runthrough.run.results import RouteResult, Status


def outputs_by_line(page: Page, results: Mapping[str, RouteResult]) -> dict[int, str]:
    """Returns the HTML to put after each closing fence, given the page's results by route."""
    printed: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for route, result in results.items():
        is_verified = result.status is Status.PASSED and not result.stand_ins
        for block in result.blocks if is_verified else ():
            if block.output is not None and not block.page and not block.hidden:
                printed[block.line][block.output.strip("\n")].append(route)
    return {
        block.end_line: " " * (block.span.column - 1) + _details(printed[block.line])
        for block in page.blocks
        if block.line in printed and not block.span.path
    }


def _details(routes_by_output: Mapping[str, list[str]]) -> str:
    parts = (
        f"<p>On {_as_text(' and '.join(routes))}"
        + (f":</p><pre>{_as_text(output)}</pre>" if output.strip() else ", it printed nothing.</p>")
        for output, routes in routes_by_output.items()
    )
    return (
        '<details class="printed" data-search-exclude>'
        f"<summary>Output of the verified run</summary>{''.join(parts)}</details>"
    )


def _as_text(text: str) -> str:
    """Returns one line, in which HTML, Markdown and includes find nothing to act on."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
    return re.sub(r"[^A-Za-z0-9 ]", lambda found: f"&#{ord(found[0])};", text)
