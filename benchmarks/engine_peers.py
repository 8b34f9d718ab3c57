"""Our fast draft against other engines, with and without their own drafting.

The libraries are called in this process, which spares them the HTTP that ours pays.
"""

import argparse
import time
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path
from statistics import fmean

from peers import engines

from specserve.bench.deployment import deployed
from specserve.bench.recipes import read_recipe
from specserve.bench.verdict import Ratio
from specserve.bench.workload import Workload

OURS = read_recipe(Path(__file__).with_name("recipes.yaml"))["fast-draft-1.7b"]
TARGET, DRAFT = OURS.model, OURS.speculative_config.model
# The most tokens that llama.cpp drafts, and the least confidence. The second is its default.
LLAMA_SETTINGS = [(0, 0.0), (3, 0.0), (3, 0.5), (7, 0.5), (7, 0.75)]
PROMPTS, TOKENS = 8, 64


def best_llama_cpp(bits: int):
    speeds = {}
    for setting in LLAMA_SETTINGS:
        with engines.llama_cpp(TARGET, DRAFT, bits, setting) as ask:
            speeds[setting] = fmean(timed(ask, prompt)[0] for prompt in Workload(2).prompts())
        print(f"llama.cpp, {bits} bits, {setting}: {speeds[setting]:.1f} tokens/s", flush=True)
    return engines.llama_cpp(TARGET, DRAFT, bits, max(speeds, key=speeds.get))


# How each peer starts, and our weight format beside it.
PEERS = {
    "llama.cpp, 16 bits": (partial(best_llama_cpp, 16), "fp16"),
    "llama.cpp, 8 bits": (partial(best_llama_cpp, 8), "int8"),
    "transformers, assisted": (partial(engines.transformers, TARGET, DRAFT), "fp16"),
    "OpenVINO GenAI": (partial(engines.openvino, TARGET, None), "fp16"),
    "OpenVINO GenAI, with a draft": (partial(engines.openvino, TARGET, DRAFT), "fp16"),
}


def timed(ask, prompt: str) -> tuple[float, str]:
    started = time.perf_counter()
    text, tokens = ask(prompt, TOKENS)
    return tokens / (time.perf_counter() - started), text.strip()


def compare(name: str, ours, theirs) -> None:
    runs = {ours: [], theirs: []}
    for ask in runs:
        ask("Hi", 8)
    for number, prompt in enumerate(Workload(PROMPTS).prompts()):
        for ask in list(runs)[:: -1 if number % 2 else 1]:
            runs[ask].append(timed(ask, prompt))
    (our_speeds, our_texts), (speeds, texts) = (zip(*run, strict=True) for run in runs.values())
    # A peer that was set up wrongly would write something else.
    pairs = zip(our_texts, texts, strict=True)
    agreed = fmean(SequenceMatcher(None, a.split(), b.split()).ratio() for a, b in pairs)
    ratio = Ratio.of(speeds, our_speeds)
    print(
        f"| {name} | {fmean(speeds):.1f} | {fmean(our_speeds):.1f} | {ratio} | {agreed:.0%} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", choices=PEERS, action="append")
    names = parser.parse_args().peer or PEERS
    print("| Peer | Its tokens/s | Ours | Ours over it (95%) | Text in common |")
    for name in names:
        start, precision = PEERS[name]
        with start() as theirs, deployed(OURS.model_copy(update={"precision": precision})) as ours:
            compare(name, engines.over_http(ours.client), theirs)


if __name__ == "__main__":
    main()
