"""What each block printed in the verified run, to open beside the block."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from runthrough.pages import Page

Record = dict[str, Any]


def outputs_by_line(page: Page, records: Mapping[str, Record]) -> dict[int, str]:
    """The HTML to put after each closing fence. `records` has the page's routes, by title."""
    printed: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for route, record in records.items():
        is_verified = record["status"] == "passed" and not record["stand_ins"]
        for block in record["blocks"] if is_verified else ():
            if block.get("output") is not None and not block.get("page"):
                printed[block["line"]][block["output"].strip("\n")].append(route)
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
    """On one line, with nothing left that HTML, Markdown or an include would act on."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
    return re.sub(r"[^A-Za-z0-9 ]", lambda found: f"&#{ord(found[0])};", text)
