"""`runthrough run` runs a page's commands, as written, on each route."""

import argparse
import os
import re
from functools import partial
from pathlib import Path

from runthrough.commands.on_host import add_on_host_option
from runthrough.commands.reporting import add_report_options, report
from runthrough.configuration import Configurations
from runthrough.errors import UsageError
from runthrough.pages import Page, read_page
from runthrough.pages.search import search
from runthrough.plan.labels import ROUTE_SHELLS
from runthrough.plan.tutorials import Around, Part, around
from runthrough.reports.console import new_console
from runthrough.reports.run_progress import TerminalProgress
from runthrough.reports.run_script import as_script
from runthrough.run.batch.selection import Chosen, affected_since, choose, runnable_routes, shard
from runthrough.run.batch.together import run_routes
from runthrough.run.batch.updating import update_all
from runthrough.run.options import DEFAULT_TIMEOUT_SECONDS, Options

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
    how.add_argument(
        "--strict",
        action="store_true",
        help="fail on a warning, and on a block that is skipped though no directive says so",
    )
    how.add_argument(
        "--jobs", type=_positive, default=1, metavar="N", help="run up to N routes at a time"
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
    _refuse_misuse(args)
    settings = Configurations()
    paths, earlier_pages = args.paths, []
    if args.in_order:
        in_order = _pages_in_order(args.paths, settings)
        paths = in_order[-1:]
        earlier_pages = [page for page in map(read_page, in_order[:-1]) if runnable_routes(page)]
    chosen = _choose(paths, args)
    options_for = partial(_options_for, args, settings, earlier_pages)
    if args.dry_run:
        scripts = (as_script(page, route, options_for(page)) for page, route in chosen)
        print("\n".join(scripts), end="")
        return 0
    progress = TerminalProgress(new_console(stderr=args.format != "text"))
    if args.update:
        results = list(update_all(chosen, options_for, progress))
    else:
        results = run_routes(chosen, options_for, progress, args.jobs)
    return report(results, args, may_be_empty=bool(args.shard or args.changed_since))


def _refuse_misuse(args: argparse.Namespace) -> None:
    if args.keep_varying and not args.update:
        raise UsageError("--keep-varying needs --update")
    if args.jobs > 1 and (args.update or args.keep or args.from_line):
        raise UsageError("--update, --keep and --from take one route at a time: leave out --jobs")
    if args.stand_ins and args.update:
        raise UsageError("--update would write a stand-in's words into the page")
    if args.stand_ins and args.from_line:
        raise UsageError("--from cannot work with --stand-ins, whose hub ends with each run")


def _pages_in_order(paths: list[str], settings: Configurations) -> list[Path]:
    pages = (page for path in paths for page in search([path], settings.formats_to_run).pages)
    return [page for page in pages if not settings.of(page).excludes(page)]


def _choose(paths: list[Path], args: argparse.Namespace) -> list[Chosen]:
    chosen = choose(paths, args.route)
    if (args.until or args.from_line) and len({each.page for each in chosen}) > 1:
        raise UsageError("--until and --from count the lines of one page, but several were named")
    if args.changed_since:
        chosen = affected_since(args.changed_since, chosen)
    return shard(chosen, *args.shard) if args.shard else chosen


def _options_for(
    args: argparse.Namespace, settings: Configurations, earlier_pages: list[Page], page: Page
) -> Options:
    others = around(page)
    before = (*(Part("earlier page", each) for each in earlier_pages), *others.before)
    options = Options(
        timeout=args.timeout,
        until_line=args.until,
        from_line=args.from_line,
        keep=args.keep or bool(args.from_line),
        keeps_varying=args.keep_varying,
        shared_ports=args.share_port,
        strict=args.strict,
        on_host=args.on_host,
        stand_ins=args.stand_ins,
        around=Around(before, others.after),
    )
    return options.with_settings(settings.of(page.path), args.set, args.env, args.secret)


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
