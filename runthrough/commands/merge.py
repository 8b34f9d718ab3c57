"""`runthrough merge`"""

import argparse
from pathlib import Path

from runthrough.errors import UsageError
from runthrough.reports.routes import add_report_options, publish
from runthrough.reports.routes_data import from_json
from runthrough.run.results import RouteResult

EXAMPLES = """example:
  runthrough merge linux.json windows.json --require all --report all.xml
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("reports", nargs="+", type=Path, metavar="FILE", help="JSON from `run`")
    add_report_options(parser)


def execute(args: argparse.Namespace) -> int:
    routes = [route for path in args.reports for route in _read(path)]
    routes.sort(key=lambda route: route.status.rank)
    merged = {(route.path.replace("\\", "/"), route.title): route for route in routes}
    return publish([merged[key] for key in sorted(merged)], args, may_be_empty=not merged)


def _read(path: Path) -> list[RouteResult]:
    try:
        return from_json(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{path}: not a JSON report of `runthrough run`") from error
