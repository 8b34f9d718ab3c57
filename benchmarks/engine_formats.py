"""Each weight format: what it loses, and how near plain decoding comes to the speed of memory."""

import argparse
import tempfile
import time
from statistics import median

import torch
from bandwidth import Memory

from specserve.backends.base import Model, Pass, Segment
from specserve.backends.choice import choose_backend
from specserve.bench.deployment import MODEL_NAME, deployed, export
from specserve.bench.measurement import measure
from specserve.bench.recipes import Config
from specserve.bench.verdict import Ratio
from specserve.bench.workload import Workload
from specserve.exporting.sources import fetch
from specserve.models.folder import ModelFolder
from specserve.models.formats import DTYPES
from specserve.models.network import Network
from specserve.models.weights import StoredWeights

ROWS, REPEATS = (1, 4, 8, 16), 9
TURNS, TOKENS = 8, 24


def load(folder: ModelFolder) -> Model:
    backend = choose_backend("native")
    weights = StoredWeights(folder.checkpoint, backend.device)
    return backend.load(Network.of_decoder(folder.config, weights))


def log_probabilities(model: Model, tokens: list[int]) -> torch.Tensor:
    segment = Segment(model.new_cache(), len(tokens), len(tokens))
    return model.forward(Pass(tokens, [segment])).logits.double().log_softmax(-1)


def milliseconds(model: Model) -> list[float]:
    times = {rows: [] for rows in ROWS}
    for rows in ROWS * REPEATS:
        started = time.perf_counter()
        model.forward(Pass([0] * rows, [Segment(model.new_cache(), rows, rows)]))
        times[rows].append(1000 * (time.perf_counter() - started))
    return [median(each) for each in times.values()]


def share_of_bandwidth(config: Config, weight_bytes: int) -> tuple[float, Ratio]:
    """Each token after the first reads every weight once. The two measures take turns."""
    memory, limits, speeds = Memory(), [], []
    with deployed(config) as server:
        for at in range(TURNS):
            limits.append(memory.bytes_per_second())
            workload = Workload(1, 1, TOKENS, ignore_eos=True, first=at)
            found = measure(server.client, MODEL_NAME, workload)
            speeds.append(weight_bytes / (found.per_token_ms.mean / 1000))
    return median(limits), Ratio.of(limits, speeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--format", choices=DTYPES, action="append")
    args = parser.parse_args()
    original = ModelFolder.open(fetch(args.model))
    question = " ".join(Workload(10).prompts())
    tokens = original.tokenizer.encode_chat([{"role": "user", "content": question}])
    exact = log_probabilities(load(original), tokens)
    print(f"| Format | KL, nats | Milliseconds for {ROWS} tokens | Memory, GB/s | Share (95%) |")
    for name in args.format or DTYPES:
        config = Config.model_construct(model=args.model, precision=name)
        with tempfile.TemporaryDirectory() as scratch:
            folder = ModelFolder.open(export(config, scratch))
            model, size = load(folder), folder.checkpoint.files[0].stat().st_size
            if not folder.config.tied_embeddings:  # Only one row of it is read.
                size -= model.network.embedding.values.nbytes
            loss = (exact.exp() * (exact - log_probabilities(model, tokens))).sum(-1).mean()
            shown = " / ".join(f"{each:.0f}" for each in milliseconds(model))
        limit, share = share_of_bandwidth(config, size)
        print(f"| {name} | {loss:.1e} | {shown} | {limit / 1e9:.1f} | {share} |", flush=True)


if __name__ == "__main__":
    main()
