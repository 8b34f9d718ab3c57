"""`runthrough check` finds a page's mistakes without running it."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path

from runthrough.check.baseline import Baseline
from runthrough.check.checking import Checked
from runthrough.check.rules import GROUPS, RULES, rules_named
from runthrough.commands.check_jobs import Job, do_jobs, do_jobs_asking
from runthrough.configuration import Configurations
from runthrough.errors import UsageError
from runthrough.findings import Severity
from runthrough.pages import PageError
from runthrough.pages.files import read_stream
from runthrough.pages.formats import FORMATS, require_format
from runthrough.pages.search import Found, search
from runthrough.programs.messages import listing
from runthrough.reports.check import CheckReport
from runthrough.reports.check_formats import PRINTERS

DEFAULT_BASELINE = Path("runthrough-baseline.json")
STDIN = "-"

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


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="pages, folders, or - for stdin (default: .)")
    add("--format", choices=PRINTERS, default="terminal", help="of the report (default: terminal)")
    add("--select", action="append", metavar="RULES", help="only these rules or groups, as a,b")
    add("--ignore", action="append", metavar="RULES", help="not these rules or groups, as a,b")
    add("--ask-hub", action="store_true", help="compare commands with their models' configs")
    add("--ask-programs", action="store_true", help="have installed programs judge their commands")
    add("--on-host", action="store_true", help="ask the programs without the sandbox")
    add("--strict", action="store_true", help="exit with 1 on warnings too")
    add("--fix", action="store_true", help="apply the safe fixes, in place")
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
        print(_explanation(args.explain) if args.explain else _list_of_rules())
        return 0
    args.paths = args.paths or [STDIN if args.stdin_filename else "."]
    args.select, args.ignore = _rules_in(args.select), _rules_in(args.ignore)
    _refuse_misuse(args)
    if not args.watch:
        return _Check(args).finish()
    from runthrough.commands.watching import keep_checking

    search(args.paths, lambda path: FORMATS)  # This refuses a wrong path before the watch starts.
    keep_checking(list(map(Path, args.paths)), lambda: _Check(args))
    return 0


def _rules_in(lists: Iterable[str] | None) -> set[str] | None:
    """Returns None if the option was not given."""
    if lists is None:
        return None
    names = [name.strip() for names in lists for name in names.split(",")]
    for fate in filter(None, map(_fate_of, names)):
        print(f"runthrough: {fate}", file=sys.stderr)
    return rules_named(names)


def _fate_of(name: str) -> str:
    """Says what has become of an earlier release's rule. It is empty for a name of today."""
    if name in RULES or name in GROUPS or name == "all":
        return ""
    if successors := sorted(rules_named([name])):
        return f"`{name}` is now part of {listing(successors)}"
    return f"`{name}` was deleted, so naming it has no effect"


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
    given = {"": True, "--ask-hub": args.ask_hub, "--ask-programs": args.ask_programs}
    needed = {RULES[name].needs for name in args.select or ()}
    if needed and not any(given[option] for option in needed):
        raise UsageError(f"the selected rules need {' or '.join(sorted(needed))}")


class _Check:
    """Creating one checks the pages."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._settings = Configurations(args.config)
        self._piped = None
        if args.paths == [STDIN]:
            path = args.stdin_filename or Path("stdin.md")
            found = Found([path])
            self._piped = read_stream(sys.stdin.buffer, path, require_format(path).max_bytes)
        else:
            found = search(args.paths, lambda path: FORMATS)
        self._report = _check_pages(found, self._piped, self._settings, args)
        self._by_baseline: dict[Path | None, list[Checked]] = defaultdict(list)
        for checked in self._report.results:
            baseline = args.baseline or self._settings.of(checked.page.path).baseline
            self._by_baseline[baseline].append(checked)

    @property
    def inputs(self) -> set[Path]:
        """These are the files other than pages on which the report depends."""
        included = (Path(name) for each in self._report.results for name in each.page.included)
        return {*included, *filter(None, self._by_baseline), *self._settings.files}

    def finish(self) -> int:
        """Prints the report, and returns the exit status."""
        has_failed = self._print_diff() if self._args.diff else self._print_report()
        return 2 if self._report.pages_unreadable else int(has_failed)

    def _print_diff(self) -> bool:
        report = self._report
        sys.stdout.buffer.write(b"".join(checked.diff for checked in report.results))
        print(f"runthrough: --fix would make {report.fixed} repairs", file=sys.stderr)
        return report.fixed > 0

    def _print_report(self) -> bool:
        args, report, stream = self._args, self._report, sys.stdout
        if self._piped and args.fix:
            # Even a page that was not checked is printed: an editor replaces its text by this.
            text, encoding = self._piped
            text = report.results[0].page.text if report.results else text
            sys.stdout.buffer.write(text.encode(encoding))
            stream = sys.stderr
        for baseline, results in self._by_baseline.items():
            report.in_baseline += _apply_baseline(baseline, results, args.write_baseline)
        with redirect_stdout(stream):
            PRINTERS[args.format](report)
        return any(args.strict or each.severity is Severity.ERROR for each in report.findings)


def _check_pages(
    found: Found, piped: tuple[str, str] | None, settings: Configurations, args: argparse.Namespace
) -> CheckReport:
    jobs = []
    for path in found.pages:
        own = settings.of(path)
        if not own.excludes(path):
            rules = own.rules_for(path) if args.select is None else args.select
            rules = rules.difference(args.ignore or ())
            jobs.append(Job(path, own.catalog, rules, args.fix, args.diff, piped))
    if jobs and not any(job.rules for job in jobs):
        print("runthrough: no rule is selected; see `check --list-rules`", file=sys.stderr)
    report = CheckReport(
        pages_excluded=len(found.pages) - len(jobs),
        passed_over=[path for path in found.passed_over if not settings.of(path).excludes(path)],
        has_statistics=args.statistics,
    )
    if args.ask_hub or args.ask_programs:
        results = do_jobs_asking(
            jobs, ask_hub=args.ask_hub, ask_programs=args.ask_programs, on_host=args.on_host
        )
    else:
        results = do_jobs(jobs)
    for result in results:
        if isinstance(result, PageError):
            print(f"runthrough: {result}", file=sys.stderr)
            report.pages_unreadable += 1
        else:
            report.results.append(result)
    return report


def _apply_baseline(path: Path | None, results: list[Checked], write: bool) -> int:
    """Removes the findings that the baseline accepts, and returns how many there were."""
    if write:
        path = path or DEFAULT_BASELINE
        (Baseline.read(path) if path.exists() else Baseline(path)).record(results)
        print(f"runthrough: wrote {path}", file=sys.stderr)
    if path is None:
        return 0
    baseline = Baseline.read(path)
    accepted = 0
    for checked in results:
        new = baseline.new_findings(checked)
        accepted += len(checked.findings) - len(new)
        checked.findings = new
    return accepted


def _list_of_rules() -> str:
    """Each rule takes exactly one line, however narrow the terminal, so that `grep` finds it."""
    return "\n".join(
        f"{name:26}{rule.group:13}{rule.severity:9}{rule.summary}"
        for name, rule in sorted(RULES.items())
    )


def _explanation(name: str) -> str:
    chosen = rules_named([name])
    docs = (f"{rule.name}: {rule.doc}" for rule in RULES.values() if rule.name in chosen)
    return "\n\n".join(filter(None, [_fate_of(name), *docs]))
