"""`run` and `merge` share their options for reports, and end in the same way."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from runthrough.plan.labels import ROUTE_SHELLS
from runthrough.reports.console import new_console
from runthrough.reports.github import write_step_summary
from runthrough.reports.run_files import why_not_writable, write_report
from runthrough.reports.run_formats import as_annotations, as_json, as_junit, findings_of
from runthrough.reports.run_summary import print_summary, totals
from runthrough.run.results import RouteResult, Status

_FORMATS = {"json": as_json, "junit": as_junit, "github": as_annotations}


def add_report_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reports")
    group.add_argument(
        "--format",
        choices=["text", *_FORMATS],
        default="text",
        help="what goes to standard output (default: text)",
    )
    group.add_argument(
        "--report",
        action="append",
        default=[],
        type=_report_path,
        metavar="FILE",
        help="also write JSON (FILE.json) or JUnit (FILE.xml); repeatable",
    )
    group.add_argument(
        "--require",
        action="append",
        default=[],
        choices=["all", *ROUTE_SHELLS],
        metavar="ROUTE",
        help="fail if this route, or any for `all`, cannot run here; repeatable",
    )


def report(routes: Sequence[RouteResult], args: argparse.Namespace, may_be_empty: bool) -> int:
    """Writes the reports, and returns the exit status.

    With `--require`, a run in which nothing ran fails, unless it `may_be_empty` as a shard may.
    """
    console = new_console(stderr=args.format != "text")
    print_summary(console, routes, args.require)
    has_failed = any(route.failed_or_missing(args.require) for route in routes)
    if all(route.status is Status.NOT_RUN for route in routes):
        if args.require and not may_be_empty:
            has_failed = True
            console.print("Nothing was run, which --require does not allow.", style="red")
        else:
            console.print("Nothing was run.", style="yellow")
    if args.format != "text":
        print(_FORMATS[args.format](routes, args.require), end="")
    for path in args.report:
        write_report(path, routes, args.require)
    if args.format == "github":
        write_step_summary("runthrough run", findings_of(routes, args.require), totals(routes))
    return int(has_failed)


def _report_path(text: str) -> Path:
    if reason := why_not_writable(Path(text)):
        raise argparse.ArgumentTypeError(f"{text}: {reason}")
    return Path(text)
