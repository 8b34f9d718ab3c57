"""A note tells each page's reader how the page was verified. It comes from the run's report."""

import json
from collections import Counter
from html import escape
from pathlib import Path
from typing import NamedTuple

from mkdocs.exceptions import PluginError

from runthrough.errors import UsageError
from runthrough.pages import Page, read_page
from runthrough.reports.run_text import count_blocks
from runthrough.reports.text import counted
from runthrough.run.batch.selection import runnable_routes
from runthrough.run.records import read_routes
from runthrough.run.results import RouteResult, Status
from website.printed import outputs_by_line
from website.stamp import digest


class Report(NamedTuple):
    routes: list[RouteResult]
    commit: str  # empty outside a Git repository
    modified: bool
    pages: dict[str, str]  # the digest of each page, as it was run


def read_reports(folder: Path) -> Report | None:
    """Joins the reports of `make test-docs` and `make test-windows`, if they saw one commit."""
    main, windows = read_report(folder / "routes.json"), read_report(folder / "windows.json")
    if main is None or windows is None or main.commit != windows.commit:
        return main or windows
    same = {name for name, _ in main.pages.items() & windows.pages.items()}
    routes = [result for result in windows.routes if _page_of(result) in same]
    return main._replace(routes=main.routes + routes, modified=main.modified or windows.modified)


def read_report(path: Path) -> Report | None:
    """Returns None without a report, and for one that does not say which pages it saw."""
    if not path.exists():
        return None
    try:
        routes, source = read_routes(path), json.loads(path.read_bytes()).get("source")
        return Report(routes, **source) if source else None
    except (UsageError, TypeError) as error:
        raise PluginError(f"{path} is not a report of a run; delete it") from error


def with_note(path: Path, name: str, report: Report) -> str:
    """Adds the note and the blocks' outputs to the page, if the report is of this very version."""
    page = read_page(path)
    lines = list(page.lines)
    runs = [result for result in report.routes if _page_of(result) == name]
    results = {run.title: run for run in sorted(runs, key=lambda run: run.status.rank)}
    if results and report.pages.get(name) == digest(page):
        for number, details in outputs_by_line(page, results).items():
            lines[number - 1] += f"\n\n{details}\n"
        starts = (section.line - 1 for section in page.sections if section.level > 1)
        lines.insert(next(starts, len(lines)), f"\n{_note(page, results, runs, report)}\n")
    return "\n".join(lines) + "\n"


def _note(
    page: Page, results: dict[str, RouteResult], runs: list[RouteResult], report: Report
) -> str:
    routes = [route.title for route in runnable_routes(page)]
    statuses = Counter(result.status for result in results.values())
    failed, passed = statuses[Status.FAILED], statuses[Status.PASSED]
    total = counted(len(routes), "route")
    if failed:
        kind, verdict = "failure", f"Failed on {failed} of {total}"
    elif not passed:
        kind, verdict = "warning", "Not run"
    elif passed < len(routes):
        kind, verdict = "info", f"Verified on {passed} of {total}"
    else:
        kind, verdict = "success", f"Verified on {total}"
    if any(result.stand_ins for result in results.values()):
        kind, verdict = kind.replace("success", "info"), f"{verdict}, with stand-ins"
    if report.commit:
        verdict += f", at commit {report.commit[:7]}"
        verdict += " with uncommitted changes" if report.modified else ""
    items = (
        f"<li><b>{escape(route)}</b>: {escape(_outcome(result))}</li>"
        for route in routes
        for result in _runs_to_list(route, runs)
    )
    blocks = (block for result in results.values() for block in result.blocks)
    skips = dict.fromkeys(block.reason for block in blocks if block.status is Status.SKIPPED)
    return (
        f'<details class="{kind}" data-search-exclude open>'
        f"<summary>{escape(verdict)}</summary><ul>{''.join(items)}</ul>"
        + (f"<p>Why blocks were skipped: {escape('; '.join(skips))}.</p>" if skips else "")
        + "</details>"
    )


def _runs_to_list(route: str, runs: list[RouteResult]) -> list[RouteResult | None]:
    """Returns each run of the route that took place, or else one that says why none did."""
    own = [run for run in runs if run.title == route]
    ran = [run for run in own if run.status is not Status.NOT_RUN]
    return [*(ran or own[:1])] if own else [None]


def _page_of(result: RouteResult) -> str:
    return result.path.replace("\\", "/")


def _outcome(result: RouteResult | None) -> str:
    if result is None:
        return "not run."
    if result.status is Status.NOT_RUN:
        return f"not run ({result.reason})."
    outcome = result.status + (f" in {result.ran_with}" if result.ran_with else "")
    if result.is_sandboxed:
        outcome += ", in a sandbox"
    if result.stand_ins:
        outcome += f", with stand-ins for {', '.join(result.stand_ins)}"
    return f"{outcome}. Blocks: {count_blocks(result)}."
