"""The reports that `run` and `merge` share, and the options that choose among them."""

import argparse
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from runthrough.errors import UsageError
from runthrough.pages import ROUTE_SHELLS
from runthrough.pages.files import write_text
from runthrough.reports.routes_data import as_github, as_json, as_junit, is_report
from runthrough.reports.routes_terminal import new_console, print_summary
from runthrough.run.results import RouteResult, Status

FORMATS = {"json": as_json, "junit": as_junit, "github": as_github}
FILE_FORMATS = {".json": as_json, ".xml": as_junit}


def add_report_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reports")
    group.add_argument(
        "--format",
        choices=["text", *FORMATS],
        default="text",
        help="what goes to standard output (default: text)",
    )
    group.add_argument(
        "--report",
        action="append",
        default=[],
        type=report_path,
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


def report_path(text: str) -> Path:
    if reason := why_not_a_report(Path(text)):
        raise argparse.ArgumentTypeError(f"{text}: {reason}")
    return Path(text)


def why_not_a_report(path: Path) -> str | None:
    """A report replaces only an earlier report, so that `--report package.json` loses nothing."""
    if path.suffix.lower() not in FILE_FORMATS:
        return "the name must end in .json or .xml"
    try:
        if not path.exists() or (path.is_file() and is_report(path.read_bytes())):
            return None
    except OSError as error:
        return error.strerror
    return "it exists, and is not a report of `runthrough run`; remove it, or choose another name"


def publish(routes: Sequence[RouteResult], args: argparse.Namespace, may_be_empty: bool) -> int:
    """Writes the reports, and returns the exit status. A shard, for one, `may_be_empty`."""
    console = new_console(stderr=args.format != "text")
    print_summary(console, routes, args.require)
    is_idle = all(route.status is Status.NOT_RUN for route in routes)
    idle_fails = is_idle and bool(args.require) and not may_be_empty
    if is_idle:
        because = ", which --require does not allow" if idle_fails else ""
        console.print(f"Nothing was run{because}.", style="red" if idle_fails else "yellow")
    if args.format != "text":
        sys.stdout.write(FORMATS[args.format](routes, args.require))
    for path in args.report:
        write_report(path, routes, args.require)
    return int(idle_fails or any(route.failed_or_missing(args.require) for route in routes))


def write_report(path: Path, routes: Sequence[RouteResult], required: Collection[str]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    write_text(path, FILE_FORMATS[path.suffix.lower()](routes, required), "utf-8")
