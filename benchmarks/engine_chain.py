"""Lookup alone, a head alone, and the two chained: on code edits and on chat, over HTTP."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from specserve.bench.measurement import Measurement
from specserve.bench.prompt_files import read_requests
from specserve.bench.recipes import Config
from specserve.bench.rounds import Rounds
from specserve.bench.sweep import Sweep
from specserve.bench.verdict import Ratio
from specserve.bench.workload import BUILT_IN
from specserve.stopping import stopping_on_sigterm

HERE = Path(__file__).parent
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# Prompts that no tuning saw, each with its cap on a reply. An edit is as long as its code.
CASES = {"code edits": (HERE / "code_edit_prompts.jsonl", 128), "chat": (BUILT_IN, 64)}


def measure_cases(head: str, rounds: int) -> dict[str, Rounds]:
    """In one sweep, so that each server starts once."""
    prompts = [
        replace(each, body=each.body | {"max_tokens": cap})
        for file, cap in CASES.values()
        for each in read_requests(file)[:rounds]
    ]
    lengths = [{"search-space": [{"conc-list": [1]}]}]
    draft = {"model": f"bundled/smollm2-360m-{head}"}
    speculations = {"none": None, "ngram": {"method": "ngram"}}
    speculations |= {method: draft | {"method": method} for method in (head, f"ngram+{head}")}
    configs = {
        key: Config.model_validate(
            {"model": MODEL, "speculative-config": speculation, "seq-len-configs": lengths}
        )
        for key, speculation in speculations.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        series = Sweep(Path(folder), len(prompts), 1, prompts).run(configs)
    return {
        case: {key: points[0, 0, 1][at * rounds :][:rounds] for key, points in series.items()}
        for at, case in enumerate(CASES)
    }


def ratio(seen: Rounds, key: str, over: str) -> Ratio:
    return Ratio.of(*([each.tokens_per_second for each in seen[name]] for name in (over, key)))


def tokens_per_step(rounds: list[Measurement]) -> float:
    steps = sum(
        m.output_tokens / (m.acceptance.tokens_per_step if m.acceptance else 1) for m in rounds
    )
    return sum(each.output_tokens for each in rounds) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--head", choices=("mtp", "eagle3"), default="mtp")
    parser.add_argument("--rounds", type=int, choices=range(2, 11), default=10, metavar="N")
    args = parser.parse_args()
    chain, results = f"ngram+{args.head}", measure_cases(args.head, args.rounds)
    print("| Case | Method | Over no drafter | Tokens per step |")
    for case, seen in results.items():
        for key in ("ngram", args.head, chain):
            cells = case, key, ratio(seen, key, "none"), f"{tokens_per_step(seen[key]):.2f}"
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    kept, whole = (ratio(results["code edits"], key, "none").value - 1 for key in (chain, "ngram"))
    print(f"\nOn code edits, the chain keeps {kept / whole:.0%} of lookup's gain.")
    print(f"On chat, its speed over the head's is {ratio(results['chat'], chain, args.head)}.")


if __name__ == "__main__":
    with stopping_on_sigterm():
        main()
