"""Each drafter against the same model with no draft, over HTTP, with default settings."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

import psutil

from specserve.bench import plots
from specserve.bench.deployment import MODEL_NAME, deployed
from specserve.bench.measurement import Measurement, measure
from specserve.bench.recipes import read_recipe
from specserve.bench.verdict import Ratio
from specserve.bench.workload import Workload

HERE = Path(__file__).parent
CONFIGS = read_recipe(HERE / "recipes.yaml")
FAMILIES = {
    "360m": ["plain-360m", "eagle3-360m", "mtp-360m"],
    "1.7b": ["plain-1.7b", "fast-draft-1.7b"],
}
HARD_PROMPTS = HERE / "hard_prompts.txt"
TOKENS = 64
# A prompt comes round again only after the prefix cache has forgotten it.
CASES = {
    "one user": [Workload(1, 1, TOKENS, first=at) for at in range(12)],
    "8 users": [Workload(8, 8, TOKENS // 2, first=at) for at in range(12, 76, 8)],
    "hard text": [Workload(1, 1, TOKENS, first=at, prompts_file=HARD_PROMPTS) for at in range(10)],
}
# Drafters know nothing of penalties, so this one makes the reply hard to guess.
EXTRA_FIELDS = {"hard text": {"repetition_penalty": 2.0}}


def take_turns(servers: dict, case: str) -> dict[str, list[Measurement]]:
    rounds = {key: [] for key in servers}
    for number, workload in enumerate(CASES[case]):
        for key in list(servers)[:: -1 if number % 2 else 1]:
            client, extra = servers[key].client, EXTRA_FIELDS.get(case)
            rounds[key].append(measure(client, MODEL_NAME, workload, extra))
    return rounds


def report(case: str, rounds: dict[str, list[Measurement]], servers: dict) -> None:
    speeds = {key: [each.tokens_per_second for each in found] for key, found in rounds.items()}
    plain = next(iter(rounds))
    for key, found in rounds.items():
        ratio = Ratio.of(speeds[plain], speeds[key]) if key != plain else ""
        step = fmean(each.acceptance.tokens_per_step if each.acceptance else 1 for each in found)
        memory = psutil.Process(servers[key].pid).memory_info().rss / 1e9
        cells = [key, case, f"{fmean(speeds[key]):.1f}", ratio, f"{step:.2f}", f"{memory:.2f} GB"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=FAMILIES, action="append")
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--plots", type=Path, default=Path("build/bench"), metavar="DIR")
    args, series = parser.parse_args(), {}
    print("| Config | Case | Tokens/s | Over plain (95%) | Tokens per step | Memory |")
    for family in args.family or FAMILIES:
        with ExitStack() as stack:
            servers = {key: stack.enter_context(deployed(CONFIGS[key])) for key in FAMILIES[family]}
            for case in args.case or CASES:
                report(case, rounds := take_turns(servers, case), servers)
                for key, found in rounds.items():
                    point = (20, TOKENS, CASES[case][0].concurrency)
                    series.setdefault(key, {}).setdefault(point, found)
    args.plots.mkdir(parents=True, exist_ok=True)
    plots.draw(series, args.plots)


if __name__ == "__main__":
    main()
