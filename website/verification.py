"""The note that tells a page's reader how it was verified, from the run's own report."""

import json
from collections import Counter
from html import escape
from pathlib import Path
from typing import NamedTuple

from mkdocs.exceptions import PluginError

from runthrough.pages import Page, read_page
from runthrough.run.results import Status
from runthrough.run.selection import runnable_routes
from website.printed import Record, outputs_by_line
from website.stamp import digest


class Report(NamedTuple):
    routes: list[Record]
    commit: str  # empty outside a Git repository
    modified: bool
    pages: dict[str, str]  # the digest of each page, as it was run


def read_reports(folder: Path) -> Report | None:
    """That of `make test-docs`, with the routes of `make test-windows` if it saw the same."""
    main, windows = read_report(folder / "routes.json"), read_report(folder / "windows.json")
    if main is None or windows is None or main.commit != windows.commit:
        return main or windows
    same = {name for name, _ in main.pages.items() & windows.pages.items()}
    routes = [record for record in windows.routes if _page_of(record) in same]
    return main._replace(routes=main.routes + routes, modified=main.modified or windows.modified)


def read_report(path: Path) -> Report | None:
    """None without a report, and for one that does not say which pages it saw."""
    if not path.exists():
        return None
    try:
        document = json.loads(path.read_bytes())
        routes, source = document["routes"], document.get("source")
        return Report(routes, **source) if source else None
    except (ValueError, KeyError, TypeError) as error:
        raise PluginError(f"{path} is not a report of a run; delete it") from error


def with_note(path: Path, name: str, report: Report) -> str:
    """The page, with the note and its blocks' outputs if the report is of this very version."""
    page = read_page(path)
    lines = list(page.lines)
    runs = [record for record in report.routes if _page_of(record) == name]
    records = {_title(run): run for run in sorted(runs, key=lambda run: Status(run["status"]).rank)}
    if records and report.pages.get(name) == digest(page):
        for number, details in outputs_by_line(page, records).items():
            lines[number - 1] += f"\n\n{details}\n"
        starts = (section.line - 1 for section in page.sections if section.level > 1)
        lines.insert(next(starts, len(lines)), f"\n{_note(page, records, runs, report)}\n")
    return "\n".join(lines) + "\n"


def _note(page: Page, records: dict[str, Record], runs: list[Record], report: Report) -> str:
    routes = [route.title for route in runnable_routes(page)]
    statuses = Counter(record["status"] for record in records.values())
    if statuses["failed"]:
        kind, verdict = "failure", f"Failed on {statuses['failed']} of {_routes(len(routes))}"
    elif not statuses["passed"]:
        kind, verdict = "warning", "Not run"
    elif statuses["passed"] < len(routes):
        kind, verdict = "info", f"Verified on {statuses['passed']} of {_routes(len(routes))}"
    else:
        kind, verdict = "success", f"Verified on {_routes(len(routes))}"
    if any(record["stand_ins"] for record in records.values()):
        kind, verdict = kind.replace("success", "info"), f"{verdict}, with stand-ins"
    if report.commit:
        verdict += f", at commit {report.commit[:7]}"
        verdict += " with uncommitted changes" if report.modified else ""
    items = (
        f"<li><b>{escape(route)}</b>: {escape(_outcome(record))}</li>"
        for route in routes
        for record in _runs_to_list(route, runs)
    )
    blocks = (block for record in records.values() for block in record["blocks"])
    skips = dict.fromkeys(block["reason"] for block in blocks if block["status"] == "skipped")
    return (
        f'<details class="{kind}" data-search-exclude open>'
        f"<summary>{escape(verdict)}</summary><ul>{''.join(items)}</ul>"
        + (f"<p>Why blocks were skipped: {escape('; '.join(skips))}.</p>" if skips else "")
        + "</details>"
    )


def _runs_to_list(route: str, runs: list[Record]) -> list[Record | None]:
    """Each that ran; if none did, one that says why."""
    own = [run for run in runs if _title(run) == route]
    ran = [run for run in own if run["status"] != "not-run"]
    return [*(ran or own[:1])] if own else [None]


def _page_of(record: Record) -> str:
    return str(record["path"]).replace("\\", "/")


def _title(record: Record) -> str:
    return ", ".join([record["route"], *record.get("alternatives", ())])


def _outcome(record: Record | None) -> str:
    if record is None:
        return "not run."
    if record["status"] == "not-run":
        return f"not run ({record['reason']})."
    outcome = record["status"] + (f" in {record['ran_with']}" if record["ran_with"] else "")
    if record.get("sandboxed"):
        outcome += ", in a sandbox"
    if record["stand_ins"]:
        outcome += f", with stand-ins for {', '.join(record['stand_ins'])}"
    counts = Counter(block["status"].replace("-", " ") for block in record["blocks"])
    return f"{outcome}. Blocks: {', '.join(f'{n} {status}' for status, n in counts.items())}."


def _routes(count: int) -> str:
    return f"{count} route" + "s" * (count != 1)
