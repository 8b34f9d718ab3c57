"""`runthrough merge` joins the JSON reports of several runs."""

import argparse
from pathlib import Path

from runthrough.commands.reporting import add_report_options, report
from runthrough.run.records import read_routes

EXAMPLES = """example:
  runthrough merge linux.json windows.json --require all --report all.xml
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("reports", nargs="+", type=Path, metavar="FILE", help="JSON from `run`")
    add_report_options(parser)


def execute(args: argparse.Namespace) -> int:
    routes = [route for path in args.reports for route in read_routes(path)]
    routes.sort(key=lambda route: route.status.rank)  # Of a route's results, the last one stands.
    merged = {(route.path.replace("\\", "/"), route.title): route for route in routes}
    return report([merged[key] for key in sorted(merged)], args, may_be_empty=not merged)
