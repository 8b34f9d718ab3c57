"""Our fast draft against other engines, with and without their own drafting.

The libraries are called in this process, which spares them the HTTP that ours pays.
"""

import argparse
import time
from difflib import SequenceMatcher
from pathlib import Path
from statistics import fmean

from peers import engines

from specserve.bench.deployment import deployed
from specserve.bench.recipes import read_recipe
from specserve.bench.verdict import Ratio
from specserve.bench.workload import Workload
from specserve.decoding.prefixes import MAX_KEPT

OURS = read_recipe(Path(__file__).with_name("recipes.yaml"))["fast-draft-1.7b"]
PEERS = {
    "transformers, assisted": (engines.transformers, True),
    "llama.cpp": (engines.llama_cpp, False),
    "llama.cpp, with a draft": (engines.llama_cpp, True),
    "OpenVINO GenAI": (engines.openvino, False),
    "OpenVINO GenAI, with a draft": (engines.openvino, True),
}
PROMPTS, TOKENS = 8, 64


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
    with deployed(OURS) as server:
        ours = engines.over_http(server.client)
        for name in names:
            start, drafts = PEERS[name]
            with start(OURS.model, OURS.speculative_config.model if drafts else None) as theirs:
                compare(name, ours, theirs)
            # Pushes the prompts out of our prefix cache, since the next peer has not seen them.
            for number in range(MAX_KEPT):
                ours(str(number), 1)


if __name__ == "__main__":
    main()
