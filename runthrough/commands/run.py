"""`runthrough run`"""

import argparse
import os
import re
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from runthrough.commands.on_host import add_on_host_option
from runthrough.configuration import Configurations
from runthrough.errors import UsageError
from runthrough.pages import ROUTE_SHELLS, Page, Route, find_pages, read_page
from runthrough.plan.tutorials import Part, around
from runthrough.reports.routes import add_report_options, publish
from runthrough.reports.routes_script import as_script
from runthrough.reports.routes_terminal import TerminalProgress, new_console
from runthrough.run.batch import update_all
from runthrough.run.options import DEFAULT_TIMEOUT_SECONDS, Options
from runthrough.run.results import RouteResult
from runthrough.run.route import run_route
from runthrough.run.selection import Chosen, affected_since, choose, runnable_routes, shard

EXAMPLES = """examples:
  runthrough run docs/ --require all --report results.xml
  runthrough run README.md --route windows --dry-run
  runthrough run README.md --route linux --until 80 --keep
  runthrough run docs/ --stand-ins

Pages run in a sandbox, which throws away what they change outside their own folders.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("paths", nargs="+", metavar="PATH", help="pages, or folders of them")

    what = parser.add_argument_group("what to run")
    what.add_argument(
        "--route",
        action="append",
        default=[],
        choices=list(ROUTE_SHELLS),
        help="only this route; repeatable",
    )
    what.add_argument(
        "--until", type=_positive, metavar="LINE", help="stop after the block at this page line"
    )
    what.add_argument(
        "--from",
        dest="from_line",
        type=_positive,
        metavar="LINE",
        help="go on at this line, in the folder of the last run with --keep",
    )
    what.add_argument(
        "--in-order", action="store_true", help="run the pages as one tutorial, in the order given"
    )
    what.add_argument(
        "--shard", type=_shard, metavar="I/N", help="the I-th of N even shares of the routes"
    )
    what.add_argument(
        "--changed-since", metavar="REF", help="only pages that changes since a Git ref affect"
    )

    how = parser.add_argument_group("how to run")
    mode = how.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="print each route's script instead")
    mode.add_argument(
        "--update",
        action="store_true",
        help="rewrite shown output that has drifted, and refresh the values marked as varying",
    )
    how.add_argument(
        "--keep-varying", action="store_true", help="with --update, rewrite only what has drifted"
    )
    add_on_host_option(how)
    how.add_argument(
        "--stand-ins",
        action="store_true",
        default=os.environ.get("RUNTHROUGH_STAND_INS") == "true",
        help="run the real programs on tiny stand-ins for the hub's models",
    )
    how.add_argument(
        "--keep",
        action="store_true",
        help="keep each route's folder, and its servers until Enter is pressed",
    )
    how.add_argument(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        default=DEFAULT_TIMEOUT_SECONDS,
        help="for each block (default: %(default).0f)",
    )
    how.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="TEXT=VALUE",
        help="replace a placeholder, as in '<your-token>=env:HF_TOKEN'; repeatable",
    )
    how.add_argument(
        "--env",
        action="append",
        default=[],
        metavar="NAME[=VALUE]",
        help="set an environment variable, or pass on one of yours; repeatable",
    )
    how.add_argument(
        "--secret",
        action="append",
        default=[],
        metavar="NAME",
        help="mask this environment variable's value in every report; repeatable",
    )
    how.add_argument(
        "--share-port",
        action="append",
        default=[],
        type=_positive,
        metavar="PORT",
        help="let pages talk to a server that they did not start; repeatable",
    )
    add_report_options(parser)


def execute(args: argparse.Namespace) -> int:
    settings = Configurations()
    chosen = _choose(args)
    keep = args.keep or bool(args.from_line)
    options = Options(args.timeout, args.until, keep, args.share_port, stand_ins=args.stand_ins)
    options = replace(
        options, from_line=args.from_line, keeps_varying=args.keep_varying, on_host=args.on_host
    )
    earlier = _earlier_pages(args) if args.in_order else ()
    progress = TerminalProgress(new_console(stderr=args.format != "text"))
    if args.keep_varying and not args.update:
        raise UsageError("--keep-varying needs --update")
    if args.stand_ins and args.update:
        raise UsageError("--update would write a stand-in's words into the page")
    if args.stand_ins and args.from_line:
        raise UsageError("--from cannot work with --stand-ins, whose hub ends with each run")

    def options_for(page: Page) -> Options:
        own = options.with_settings(settings.of(page.path), args.set, args.env, args.secret)
        pages = around(page)
        return replace(own, around=replace(pages, before=(*earlier, *pages.before)))

    def run(page: Page, route: Route) -> RouteResult:
        return run_route(page, route, options_for(page), progress)

    if args.dry_run:
        scripts = (as_script(page, route, args.until, options_for(page)) for page, route in chosen)
        print("\n".join(scripts), end="")
        return 0
    results = update_all(chosen, options_for, progress) if args.update else starmap(run, chosen)
    return publish(list(results), args, may_be_empty=bool(args.shard or args.changed_since))


def _pages_in_order(args: argparse.Namespace) -> list[Path]:
    settings = Configurations()
    pages = (page for path in args.paths for page in find_pages([path]))
    return [page for page in pages if not settings.of(page).excludes(page)]


def _earlier_pages(args: argparse.Namespace) -> tuple[Part, ...]:
    pages = map(read_page, _pages_in_order(args)[:-1])
    return tuple(Part("earlier page", page) for page in pages if runnable_routes(page))


def _choose(args: argparse.Namespace) -> list[Chosen]:
    paths = _pages_in_order(args)[-1:] if args.in_order else args.paths
    chosen = choose(paths, args.route)
    if (args.until or args.from_line) and len({each.page for each in chosen}) > 1:
        raise UsageError("--until and --from count the lines of one page, but several were named")
    if args.changed_since:
        chosen = affected_since(args.changed_since, chosen)
    return shard(chosen, *args.shard) if args.shard else chosen


def _positive(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text} is not a number of seconds above 0")
    return float(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text} is not a share such as 1/3, 2/3 or 3/3")
    return int(match[1]), int(match[2])
