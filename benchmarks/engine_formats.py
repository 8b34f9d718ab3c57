"""What each weight format loses against fp32, and what its passes cost."""

import argparse
import time
from statistics import median

import torch

from specserve.bench.verdict import Ratio
from specserve.bench.workload import Workload
from specserve.exporting.sources import fetch
from specserve.models.batch import Segment
from specserve.models.decoder import Decoder
from specserve.models.folder import ModelFolder
from specserve.models.formats import DTYPES
from specserve.models.weights import StoredWeights

ROWS, REPEATS = (1, 5, 16), 60
CHUNK = 8  # Few enough to go through the kernels that decoding uses.


def logits(decoder: Decoder, cache, tokens: list[int]) -> torch.Tensor:
    return decoder.logits(decoder.forward(tokens, [Segment(cache, len(tokens))])[0])


def milliseconds(decoder: Decoder, cache) -> dict[int, list[float]]:
    times, length = {rows: [] for rows in ROWS}, cache.length
    for rows in ROWS * REPEATS:
        started = time.perf_counter()
        logits(decoder, cache, [0] * rows)
        times[rows].append(1000 * (time.perf_counter() - started))
        cache.roll_back(length)
    return times


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    folder = ModelFolder.open(fetch(parser.parse_args().model))
    question = " ".join(Workload(10).prompts())
    tokens = folder.tokenizer.encode_chat([{"role": "user", "content": question}])
    print(f"| Format | KL, nats | Milliseconds for {ROWS} tokens | 5 over 1 (95%) |")
    exact = None
    for name in DTYPES:
        weights = StoredWeights(folder.checkpoint, torch.device("cpu"), name)
        decoder = Decoder(folder.config, weights)
        cache, starts = decoder.new_cache(), range(0, len(tokens), CHUNK)
        found = torch.cat([logits(decoder, cache, tokens[at : at + CHUNK]) for at in starts])
        found = found.double().log_softmax(-1)
        exact = found if exact is None else exact
        loss = (exact.exp() * (exact - found)).sum(-1).mean()
        times = milliseconds(decoder, cache)
        shown = " / ".join(f"{median(each):.0f}" for each in times.values())
        print(f"| {name} | {loss:.1e} | {shown} | {Ratio.of(times[1], times[5])} |", flush=True)
        del decoder


if __name__ == "__main__":
    main()
