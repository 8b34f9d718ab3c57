"""`runthrough check`"""

import argparse
import gc
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, analyse_page
from runthrough.check.baseline import Baseline
from runthrough.check.checking import AskPrograms, Checked, check_page
from runthrough.check.fixing import as_diff, fix
from runthrough.check.rules import RULES
from runthrough.configuration import Configuration, Configurations, rules_named
from runthrough.errors import UsageError
from runthrough.findings import Severity
from runthrough.models.files import ModelHub
from runthrough.pages import Page, PageError, parse_page
from runthrough.pages.files import read_stream, write_text
from runthrough.pages.formats import FORMATS as PAGE_FORMATS
from runthrough.pages.formats import read_source, require_format
from runthrough.pages.search import Found, search
from runthrough.programs.description import Catalog
from runthrough.reports.check import FORMATS, Report
from runthrough.reports.terminal import emit

DEFAULT_BASELINE = Path("runthrough-baseline.json")
STDIN = "-"
PAGES_PER_WORKER = 50  # fewer would not repay the start of a process
MOST_WORKERS = 8

EXAMPLES = """examples:
  runthrough check
  runthrough check docs/ README.md
  runthrough check docs/ --format github
  runthrough check docs/ --ignore prose --fix
  runthrough check docs/ --ask-hub
  runthrough check docs/ --ask-programs
  runthrough check --explain wrong-mount

Exit status: 0 with no error, 1 with errors, 2 when misused or when a page cannot be read.
With --diff, 1 means that there is something to repair.
"""


class Job(NamedTuple):
    path: Path
    catalog: Catalog
    rules: set[str]
    fix: bool
    diff: bool
    piped: tuple[str, str] | None  # its text and encoding


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="pages, folders, or - for stdin (default: .)")
    add("--format", choices=FORMATS, default="terminal", help="of the report (default: terminal)")
    add(
        "--select", action="append", metavar="RULES", help="only these rules or groups, with commas"
    )
    add("--ignore", action="append", metavar="RULES", help="not these rules or groups, with commas")
    add("--ask-hub", action="store_true", help="compare commands with their models' configs")
    add("--ask-programs", action="store_true", help="have installed programs judge their commands")
    add("--on-host", action="store_true", help="ask the programs without the sandbox")
    add("--strict", action="store_true", help="exit with 1 on warnings too")
    add("--fix", action="store_true", help="make the repairs that are sure, in place")
    add("--diff", action="store_true", help="print what --fix would change, and change nothing")
    add("--watch", action="store_true", help="check again whenever a page is saved")
    add("--statistics", action="store_true", help="count the findings of each rule")
    add("--stdin-filename", type=Path, metavar="PATH", help="check standard input, as this page")
    add("--config", type=Path, metavar="FILE", help="settings to use, instead of the nearest")
    add("--baseline", type=Path, metavar="FILE", help="report only what this file does not hold")
    add("--write-baseline", action="store_true", help="accept today's findings into the baseline")
    add("--list-rules", action="store_true", help="list the rules and exit")
    add("--explain", metavar="RULE", help="describe a rule, with an example, and exit")


def execute(args: argparse.Namespace) -> int:
    if args.list_rules or args.explain:
        emit(_describe_rules(args.explain))
        return 0
    args.paths = args.paths or [STDIN if args.stdin_filename else "."]
    _refuse_misuse(args)
    gc.set_threshold(100_000)  # many small, short-lived objects: collecting often costs a tenth
    if not args.watch:
        return _check(args, set())
    from runthrough.commands.watching import keep_checking

    # A wrong rule or path is refused at once, since no change to a page would mend it.
    _rule_chooser(args)
    search(args.paths, lambda path: PAGE_FORMATS)
    keep_checking(list(map(Path, args.paths)), lambda read: _check(args, read))
    return 0


def _refuse_misuse(args: argparse.Namespace) -> None:
    is_piped = STDIN in args.paths or args.stdin_filename
    if is_piped and args.paths != [STDIN]:
        raise UsageError("standard input cannot be checked together with other pages")
    if is_piped and sys.stdin is None:
        raise UsageError("standard input is closed")
    if args.watch and (is_piped or args.fix or args.write_baseline):
        raise UsageError("--watch cannot go with standard input, --fix or --write-baseline")
    if args.on_host and not args.ask_programs:
        raise UsageError("--on-host needs --ask-programs, without which nothing is executed")
    if args.statistics and args.format not in ("terminal", "json"):
        raise UsageError("--statistics needs --format terminal or json")


def _check(args: argparse.Namespace, read: set[Path]) -> int:
    """Adds to `read` the files, other than pages, on which the report depends."""
    configurations = Configurations(args.config)
    choose_rules = _rule_chooser(args)
    piped = None
    if args.paths == [STDIN]:
        found = Found([name := args.stdin_filename or Path("stdin.md")])
        piped = read_stream(sys.stdin.buffer, name, require_format(name).max_bytes)
    else:
        found = search(args.paths, lambda path: PAGE_FORMATS)
    others = [path for path in found.passed_over if not configurations.of(path).excludes(path)]
    report = Report(passed_over=others, has_statistics=args.statistics)
    prints_page = piped is not None and args.fix and not args.diff
    jobs = []
    for path in found.pages:
        configuration = configurations.of(path)
        if configuration.excludes(path):
            report.excluded += 1
        else:
            rules = choose_rules(configuration, path)
            jobs.append(Job(path, configuration.catalog, rules, args.fix, args.diff, piped))
    by_baseline: dict[Path | None, list[Checked]] = defaultdict(list)
    done = _do_all_asking(jobs, args) if args.ask_hub or args.ask_programs else _do_all(jobs)
    for job, result in zip(jobs, done, strict=True):
        if isinstance(result, PageError):
            print(f"runthrough: {result}", file=sys.stderr)
            report.unreadable += 1
        else:
            report.results.append(result)
            by_baseline[args.baseline or configurations.of(job.path).baseline].append(result)
    if args.watch:
        included = (Path(name) for checked in report.results for name in checked.page.included)
        files = (*included, *by_baseline, args.config, *configurations.files)
        read.update(file.resolve() for file in files if file)
    if piped and prints_page:  # even if it was not checked: an editor may replace its text by this
        text = report.results[0].page.text if report.results else piped[0]
        sys.stdout.buffer.write(text.encode(piped[1]))
    if args.diff:
        _print_patch(b"".join(checked.diff for checked in report.results))
        print(f"runthrough: --fix would make {report.fixed} repairs", file=sys.stderr)
        return 2 if report.unreadable else 1 if report.fixed else 0
    for baseline, results in by_baseline.items():
        _apply_baseline(baseline, results, args.write_baseline, report)
    with redirect_stdout(sys.stderr if prints_page else sys.stdout):
        emit(FORMATS[args.format](report))
    failing = [f for f in report.findings if args.strict or f.severity is Severity.ERROR]
    return 2 if report.unreadable else 1 if failing else 0


def _print_patch(patch: bytes) -> None:
    if hasattr(sys.stdout, "buffer"):  # as text, each line would gain a carriage return on Windows
        sys.stdout.buffer.write(patch)
    else:  # --watch collects its report in a string
        emit(patch.decode(errors="replace"), end="")


def _rule_chooser(args: argparse.Namespace) -> Callable[[Configuration, Path], set[str]]:
    select, ignore = (
        rules_named(name.strip() for given in lists or [] for name in given.split(","))
        for lists in (args.select, args.ignore)
    )
    needs = {RULES[name].needs for name in select}
    if needs and not any(vars(args).get(need[2:].replace("-", "_"), True) for need in needs):
        raise UsageError(f"the selected rules need {' or '.join(sorted(needs))}")
    return lambda configuration, path: (select or configuration.rules_for(path)) - ignore


def _do_all(jobs: list[Job]) -> Iterator[Checked | PageError]:
    workers = min(os.cpu_count() or 1, len(jobs) // PAGES_PER_WORKER, MOST_WORKERS)
    if workers < 2:
        yield from map(_do, jobs)
        return
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(workers) as pool:
        yield from pool.map(_do, jobs, chunksize=PAGES_PER_WORKER // 2)


def _do_all_asking(jobs: list[Job], args: argparse.Namespace) -> list[Checked | PageError]:
    """The pages share one process, so that each model is read once, and each program imported."""
    with ExitStack() as stack:
        ask_programs = None
        if args.ask_programs:
            from runthrough.asking.programs.asker import ProgramAsker

            ask_programs = stack.enter_context(closing(ProgramAsker(args.on_host))).ask
        hub = _prefetched_hub(jobs) if args.ask_hub else None
        return [_do(job, hub, ask_programs) for job in jobs]


def _prefetched_hub(jobs: list[Job]) -> ModelHub:
    from runthrough.asking.hub import Hub
    from runthrough.asking.hub_prefetch import prefetch

    def analyses() -> Iterator[PageAnalysis]:
        for job in jobs:
            if any(RULES[name].group == "hub" for name in job.rules):
                with suppress(PageError):  # It is reported when the page is checked.
                    text, _ = job.piped or read_source(job.path)
                    yield analyse_page(parse_page(text, job.path), job.catalog, hub)

    hub = Hub()
    prefetch(analyses())
    return hub


def _do(
    job: Job, hub: ModelHub | None = None, ask_programs: AskPrograms | None = None
) -> Checked | PageError:
    def check(text: str) -> Checked:
        return check_page(parse_page(text, job.path), job.catalog, job.rules, hub, ask_programs)

    try:
        text, encoding = job.piped or read_source(job.path)
        mended, checked = fix(text, check) if job.fix or job.diff else (text, check(text))
        if job.diff:
            checked.diff = as_diff(job.path.as_posix(), text, mended, encoding)
        elif mended != text and not job.piped:
            write_text(job.path, mended, encoding)
    except PageError as error:
        return error
    # Reports quote only the lines, and the rest of a page is costly to send between processes.
    page = checked.page
    cells = page.cells if checked.findings else None
    checked.page = Page(job.path, page.lines, included=page.included, cells=cells)
    checked.page.text = mended if job.piped else ""
    return checked


def _apply_baseline(path: Path | None, results: list[Checked], write: bool, report: Report) -> None:
    if write:
        path = path or DEFAULT_BASELINE
        (Baseline.read(path) if path.exists() else Baseline(path)).record(results)
        print(f"runthrough: wrote {path}", file=sys.stderr)
    if path is None:
        return
    baseline = Baseline.read(path)
    for checked in results:
        new = baseline.new_findings(checked)
        report.accepted += len(checked.findings) - len(new)
        checked.findings = new


def _describe_rules(name: str | None) -> str:
    if name is None:
        return "\n".join(
            f"{rule.name:26}{rule.group:13}{rule.summary}" for _, rule in sorted(RULES.items())
        )
    chosen = rules_named([name])
    return "\n\n".join(f"{rule.name}: {rule.doc}" for rule in RULES.values() if rule.name in chosen)
