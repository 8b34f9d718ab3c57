"""`runthrough mutate` plants faults in pages, and reports those that go unnoticed."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from random import Random

from runthrough.commands.on_host import add_on_host_option
from runthrough.configuration import Configurations
from runthrough.errors import UsageError
from runthrough.mutate import mutants_of
from runthrough.mutate.mutant import Mutant
from runthrough.mutate.safety import Guard
from runthrough.mutate.trial import Outcome, Trial
from runthrough.pages import read_page
from runthrough.pages.search import search
from runthrough.plan.labels import ROUTE_SHELLS
from runthrough.reports.console import new_console, progress_bar, styled
from runthrough.reports.mutants import mutants_json, mutants_text
from runthrough.run.options import Options

DEFAULT_BUDGET = 100

EXAMPLES = """examples:
  runthrough mutate docs/ --static
  runthrough mutate demos/ --budget 300 --seed 2 --fail-under 95

Without --static, the mutants that `check` lets through are run, as `runthrough run` would.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="Markdown files, or folders to search for them")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--static", action="store_true", help="plant every mutant, and only check")
    mode("--no-check", action="store_true", help="only run, to learn what a run alone catches")
    add("--budget", type=int, metavar="N", help=f"mutants to draw (default: {DEFAULT_BUDGET})")
    add("--seed", type=int, default=0, help="of the draw and of the wrong values (default: 0)")
    add("--route", action="append", default=[], choices=ROUTE_SHELLS, help="run on this one only")
    add_on_host_option(parser)
    add("--fail-under", type=float, metavar="PERCENT", help="exit with 1 if fewer are caught")
    add("--format", choices=("terminal", "json"), default="terminal", help="of the report")
    add("--verbose", action="store_true", help="list the caught and the harmless ones too")


def execute(args: argparse.Namespace) -> int:
    if args.budget is not None and args.budget < 1:
        raise UsageError("--budget must be at least 1")
    budget = args.budget or (None if args.static else DEFAULT_BUDGET)
    outcomes: list[Outcome] = []
    harmless: list[Outcome] = []
    to_run = []
    console = new_console(stderr=True)
    with progress_bar(console, "Checking mutants", budget) as advance:
        for trial, mutant in _draw(args.paths, args.seed, Options(on_host=args.on_host)):
            if mutant.harmless:
                harmless.append(Outcome(trial.page, mutant))
                continue
            outcome = Outcome(trial.page, mutant) if args.no_check else trial.check(mutant)
            if outcome.caught_by is None and not args.static:
                to_run.append((len(outcomes), trial, mutant))
            outcomes.append(outcome)
            advance()
            if len(outcomes) == budget:
                break
    try:
        for number, (index, trial, mutant) in enumerate(to_run, start=1):
            place = f"{trial.page.path.as_posix()}:{mutant.line}"
            console.print(styled(f"running {number} of {len(to_run)}: {place} {mutant.kind}"))
            outcomes[index] = trial.run(mutant, args.route)
    finally:
        # Runs are slow, so what has been learnt is reported even after Ctrl+C.
        _report(outcomes, harmless, args)
    caught = sum(outcome.caught_by is not None for outcome in outcomes)
    return int(args.fail_under is not None and 100 * caught < args.fail_under * len(outcomes))


def _draw(paths: list[str], seed: int, options: Options) -> Iterator[tuple[Trial, Mutant]]:
    """Yields every safe mutant, one of each kind in turn, in an order that the seed decides."""
    configurations = Configurations()
    planted = []
    for path in search(paths, configurations.formats_to_run).pages:
        if not configurations.of(path).excludes(path):
            page = read_page(path)
            trial, guard = Trial(page, configurations.of(path), options), Guard(page)
            planted += [(trial, guard, mutant) for mutant in mutants_of(page, seed, trial.catalog)]
    Random(seed).shuffle(planted)
    by_kind = defaultdict(list)
    for each in planted:
        by_kind[each[2].kind].append(each)
    queues = [
        (
            (trial, mutant)
            for trial, guard, mutant in own
            if guard.allows(mutant, trial.mutated(mutant))
        )
        for own in by_kind.values()
    ]
    while queues:
        if drawn := next(queue := queues.pop(0), None):
            yield drawn
            queues.append(queue)


def _report(outcomes: list[Outcome], harmless: list[Outcome], args: argparse.Namespace) -> None:
    for listed in (outcomes, harmless):
        listed.sort(key=lambda outcome: (outcome.page.path, outcome.mutant.line))
    if args.format == "json":
        print(mutants_json(outcomes, harmless))
    else:
        print(mutants_text(outcomes, harmless, args.verbose))
