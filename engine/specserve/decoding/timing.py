"""Times passes to find their costs: once for each machine, back end and pair of models."""

import hashlib
import itertools
import json
import logging
import math
import platform
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import torch
from pydantic import TypeAdapter

from specserve.backends.base import Pass, Segment
from specserve.decoding.costs import Costs
from specserve.drafters.base import Drafter, Target
from specserve.files import cache_folder, write_json
from specserve.models.network import Network
from specserve.native.build import library_pattern

log = logging.getLogger(__name__)
# Every size that one user's draft can have, and then one that gives the slope for batches.
SIZES = (*range(1, 10), 16)
TURNS = 8
TIMED_WEIGHTS = 60_000_000  # A part of the model is enough, if each timing takes another part.


def find_costs(target: Target, drafter: Drafter) -> Costs:
    file = cache_folder() / "costs" / f"{_key(target, drafter)}.json"
    with suppress(OSError, ValueError):
        costs = TypeAdapter(Costs).validate_json(file.read_bytes())
        log.info("Measured earlier: %s", costs.describe())
        return costs
    costs = measure_costs(target, drafter)
    log.info("Measured: %s", costs.describe())
    with suppress(OSError):  # A read-only cache only means timing again.
        file.parent.mkdir(parents=True, exist_ok=True)
        write_json(file, asdict(costs))
    return costs


@torch.inference_mode()
def measure_costs(target: Target, drafter: Drafter) -> Costs:
    """Each timing is the best of several, since the first warms up and any may be disturbed."""
    network, config = target.model.network, target.model.config
    attention = 2 * (config.heads + config.kv_heads) * config.head_dim
    layer_weights = config.hidden_size * (3 * config.intermediate_size + attention)
    layers = min(max(TIMED_WEIGHTS // layer_weights, 1), config.layers)
    starts = itertools.count(0, layers)
    seconds, level = dict.fromkeys(SIZES, math.inf), math.inf
    for _ in range(TURNS):
        for rows in seconds:
            part = network.part(next(starts), layers)
            seconds[rows] = min(seconds[rows], _time_pass(target, part, rows))
        level = min(level, drafter.time_one_level())
    all_layers = config.layers + network.output.values.numel() / layer_weights
    return _fit(list(seconds.values()), level / (seconds[1] * all_layers / layers))


def _time_pass(target: Target, network: Network, rows: int) -> float:
    model = target.backend.load(network)
    work = Pass([0] * rows, [Segment(model.new_cache(), rows, 0)], taps=[network.config.layers])
    started = time.perf_counter()
    model.forward(work).states.cpu()  # A GPU has only been asked to start until it is fetched.
    return time.perf_counter() - started


def _fit(seconds: list[float], draft_pass: float) -> Costs:
    """A pass that seems slower than a larger one was disturbed."""
    *passes, many = (min(seconds[at:]) / min(seconds) for at in range(len(seconds)))
    knee = Costs.early_rows
    early, late = (
        (passes[knee - 1] - 1) / (knee - 1),
        (many - passes[knee - 1]) / (SIZES[-1] - knee),
    )
    return Costs(early, late, draft_pass, knee, tuple(passes))


def _key(target: Target, drafter: Drafter) -> str:
    """All that the costs depend on. The weights' values are not among it."""
    networks = [model.network for model in (target.model, drafter.model) if model]
    shapes = [[each.config, each.output.rows, each.output.values.dtype] for each in networks]
    code = [target.backend.describe(), library_pattern(), torch.__version__]
    facts = json.dumps([_processor(), code, drafter.method, shapes], default=str)
    return hashlib.sha256(facts.encode()).hexdigest()[:24]


def _processor() -> list[str]:
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        return [platform.processor()]
    return sorted({line for line in lines if line.startswith(("model", "cpu family", "CPU part"))})
