"""Each drafter against no draft, and against an earlier release: over HTTP, with the defaults."""

import argparse
import os
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import psutil

from specserve.bench import plots
from specserve.bench.deployment import MODEL_NAME, deployed
from specserve.bench.measurement import Measurement, measure
from specserve.bench.recipes import read_recipe
from specserve.bench.rounds import tokens_per_step
from specserve.bench.verdict import Ratio
from specserve.bench.workload import PROMPT_SETS, Workload

HERE = Path(__file__).parent
CONFIGS = read_recipe(HERE / "recipes.yaml")
FAMILIES = {
    "360m": ["plain-360m", "eagle3-360m", "mtp-360m"],
    "1.7b": ["plain-1.7b", "fast-draft-1.7b"],
}
EARLIER = ", earlier"
HARD_PROMPTS = HERE / "hard_prompts.txt"
TOKENS = 64
# A prompt comes round again only after the prefix cache has forgotten it.
CASES = {
    "one user": [Workload(1, 1, TOKENS, first=at) for at in range(12)],
    "8 users": [Workload(8, 8, TOKENS // 2, first=at) for at in range(12, 44, 8)],
    "hard text": [Workload(1, 1, TOKENS, first=at, prompts_file=HARD_PROMPTS) for at in range(10)],
    "reading 128": [Workload(1, 1, 1, 128, first=at) for at in range(100, 108)],
    "reading 2000": [Workload(1, 1, 1, 2000, first=at) for at in range(200, 203)],
}
# For --methods. The large model is slow, so it gets fewer turns.
METHODS = {
    ("SmolLM2-1.7B", "plain-1.7b", 6): {"Fast draft": "fast-draft-1.7b"},
    ("SmolLM2-360M", "plain-360m", 10): {
        "EAGLE3": "eagle3-360m",
        "MTP": "mtp-360m",
        "Prompt lookup": "ngram-360m",
        "Lookup and MTP": "ngram-mtp-360m",
    },
}
TRAFFIC = {
    title: [Workload(1, 1, TOKENS, first=at, prompts_file=file) for at in range(10)]
    for title, file in (
        ("Chat", PROMPT_SETS["chat"]),
        ("Code edits", HERE / "code_edit_prompts.jsonl"),  # The built-in ones tuned the chain.
        ("French", PROMPT_SETS["french"]),
    )
}
# The penalty keeps the reply from repeating itself, which any drafter would guess.
EXTRA_FIELDS = {"hard text": {"repetition_penalty": 2.0}}


def start(stack: ExitStack, keys: list[str], earlier: Path | None) -> dict:
    servers = {key: stack.enter_context(deployed(CONFIGS[key])) for key in keys}
    if earlier:
        with patch.dict(os.environ, PYTHONPATH=str(earlier.resolve() / "engine")):
            servers |= {key + EARLIER: stack.enter_context(deployed(CONFIGS[key])) for key in keys}
    return servers


def take_turns(servers: dict, case: str, turns: int | None) -> dict[str, list[Measurement]]:
    rounds = {key: [] for key in servers}
    for number, workload in enumerate((CASES | TRAFFIC)[case][:turns]):
        for key in list(servers)[:: -1 if number % 2 else 1]:
            client, extra = servers[key].client, EXTRA_FIELDS.get(case)
            rounds[key].append(measure(client, MODEL_NAME, workload, extra))
    return rounds


def speed(found: Measurement) -> float:
    """Tokens written a second; or tokens read, where only one was asked for."""
    only_reads = found.output_tokens == found.requests
    return found.prompt_tokens / found.seconds if only_reads else found.tokens_per_second


def report(case: str, rounds: dict[str, list[Measurement]], servers: dict) -> None:
    speeds = {key: list(map(speed, found)) for key, found in rounds.items()}
    for key, found in rounds.items():
        plain = next(iter(rounds)) + (EARLIER if key.endswith(EARLIER) else "")
        ratios = [
            Ratio.of(speeds[other], speeds[key]) if other != key and other in speeds else ""
            for other in (plain, key + EARLIER)
        ]
        step = fmean(each.acceptance.tokens_per_step if each.acceptance else 1 for each in found)
        memory = psutil.Process(servers[key].pid).memory_info().rss / 1e9
        cells = [key, case, f"{fmean(speeds[key]):.1f}", *ratios, f"{step:.2f}", f"{memory:.2f} GB"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare_methods(turns: int | None) -> None:
    """The table for "Choose a method". Speeds are those after the first token."""
    print("| Method | Model |", " | ".join(TRAFFIC), "|")
    print("|---" * (2 + len(TRAFFIC)) + "|")
    for (model, plain, usual_turns), methods in METHODS.items():
        with ExitStack() as stack:
            servers = start(stack, [plain, *methods.values()], None)
            results = [take_turns(servers, case, turns or usual_turns) for case in TRAFFIC]
        for title, key in methods.items():
            cells = (gain(rounds[plain], rounds[key]) for rounds in results)
            print(f"| {title} | {model} |", " | ".join(cells), "|", flush=True)


def gain(plain: list[Measurement], drafting: list[Measurement]) -> str:
    speeds = ([1 / each.per_token_ms.mean for each in side] for side in (plain, drafting))
    return f"{Ratio.of(*speeds)}<br>{tokens_per_step(drafting):.2f} tokens a step"


def checkout(text: str) -> Path:
    if not Path(text, "engine/specserve").is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a checkout: it has no engine/specserve")
    return Path(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=FAMILIES, action="append")
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--earlier", type=checkout, metavar="DIR", help="a checkout to beat")
    parser.add_argument("--turns", type=int, choices=range(2, 13), metavar="N", help="at most")
    parser.add_argument("--plots", type=Path, default=Path("build/bench"), metavar="DIR")
    parser.add_argument("--methods", action="store_true", help="only each method on each traffic")
    args, series = parser.parse_args(), {}
    if args.methods:
        compare_methods(args.turns)
        return
    print("| Config | Case | Tokens/s | Over plain | Over earlier | Tokens per step | Memory |")
    for family in args.family or FAMILIES:
        with ExitStack() as stack:
            servers = start(stack, FAMILIES[family], args.earlier)
            for case in args.case or CASES:
                report(case, rounds := take_turns(servers, case, args.turns), servers)
                for key in FAMILIES[family] if case in ("one user", "8 users") else ():
                    point = (20, TOKENS, CASES[case][0].concurrency)
                    series.setdefault(key, {})[point] = rounds[key]
    if series:
        args.plots.mkdir(parents=True, exist_ok=True)
        plots.draw(series, args.plots)


if __name__ == "__main__":
    main()
