"""Start and measure the servers of a recipe, or decide between two of them."""

import argparse
import logging
from collections.abc import Collection
from importlib.util import find_spec

from specserve.commands import options
from specserve.errors import SpecserveError
from specserve.stopping import stopping_on_sigterm

log = logging.getLogger(__name__)
EXAMPLE = "--recipe recipes.yaml --baseline mtp-1 --candidate mtp-2 --output_path results"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--recipe", required=True, type=options.path, metavar="FILE", help="configs, in YAML")
    add("--baseline", metavar="KEY", help="compare each other selected config with this one")
    add("--candidate", metavar="KEY", help="select this config (default: all)")
    add(
        "--changelog",
        type=options.path,
        metavar="FILE",
        help="select the configs that its last entry names",
    )
    add(
        "--output_path",
        default="sweep-results",
        type=options.output_folder,
        metavar="DIR",
        help="for results and plots; a rerun resumes from it (default: %(default)s)",
    )
    add(
        "--rounds",
        default=5,
        type=options.between(2, 1000),
        metavar="N",
        help="turns that each config takes at each point (default: 5)",
    )
    add(
        "--requests_per_user",
        default=2,
        type=options.between(1, 1000),
        metavar="N",
        help="in each round (default: 2)",
    )
    options.add_prompts(parser)
    add("--validate", action="store_true", help="check the files, and start nothing")


@stopping_on_sigterm()
def execute(args: argparse.Namespace) -> None:
    from specserve.bench import report
    from specserve.bench.prompt_files import read_requests
    from specserve.bench.recipes import read_recipe
    from specserve.bench.results import check_results_folder
    from specserve.bench.sweep import Series, Sweep
    from specserve.bench.verdict import implausibility

    configs = read_recipe(args.recipe)
    selected = _select(args, configs)
    prompts = read_requests(args.prompts) if args.prompts else []
    if args.validate:
        print(f"Valid. Selected: {', '.join(selected)}")
        return
    check_results_folder(args.output_path, "throughput.svg", "acceptance.svg")
    sweep, series = Sweep(args.output_path, args.rounds, args.requests_per_user, prompts), Series()
    for key in selected:
        keys = [args.baseline, key] if args.baseline else [key]
        series |= (found := sweep.run({each: configs[each] for each in keys}))
        print(report.summary(found), end="\n\n")
        for each in keys:
            rounds = [one for many in found[each].values() for one in many]
            if configs[each].speculative_config and (problem := implausibility(rounds)):
                if not prompts:
                    raise SpecserveError(f"the acceptance of {each} is not plausible: {problem}")
                # A user's own prompts may well be all copying, or all beyond the drafter.
                log.warning("The acceptance of %s is unusual: %s", each, problem)
        if args.baseline:
            print(report.comparison(found, args.baseline, key), end="\n\n", flush=True)
    if find_spec("matplotlib"):
        from specserve.bench.plots import draw

        draw(series, args.output_path)
    else:
        log.info("No plots; for them: pip install matplotlib")


def _select(args: argparse.Namespace, known: Collection[str]) -> list[str]:
    from specserve.bench.changelog import changed_keys

    for key in (args.baseline, args.candidate):
        if key is not None and key not in known:
            raise SpecserveError(f"{args.recipe} has no config {key}; it has {', '.join(known)}")
    changed = changed_keys(args.changelog, known) if args.changelog else known
    selected = [key for key in changed if key != args.baseline and args.candidate in (None, key)]
    if not selected:
        raise SpecserveError("no config is selected, other than the baseline")
    return selected
