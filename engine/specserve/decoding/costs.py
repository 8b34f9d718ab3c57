"""What a guess costs on this machine, and so how likely it has to be to pay."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from specserve.decoding.settings import Plan
from specserve.drafters.base import Drafter
from specserve.models.batch import Segment
from specserve.models.decoder import Decoder

# The first few rows of a pass ride along with the weights. How many depends on the CPU's registers.
FEW, MANY = (4, 6, 8), 16
REPEATS, WHOLE_REPEATS = 5, 3
TIMED_WEIGHTS = 60_000_000  # A part of the model is enough, if each timing takes another part.
DEAREST_EARLY_ROW = 0.25  # Even F.linear stays under this; more means that the timing was upset.
USUAL_GAIN = 0.5  # For one user. Time is dearer by that, since speculation would fill it.
BEST_CHILD = 0.65  # The usual chance of a node's likeliest child.
LOWEST_BAR = 0.03
# Above this, too few of a batch's guesses are made to repay a pass of the drafter over all of it.
HIGHEST_FIRST_BAR = 0.33


@dataclass(frozen=True)
class Costs:
    """As shares of the target's pass over one token. The defaults are a typical CPU's."""

    early_row: float = 0.035
    late_row: float = 0.11
    draft_pass: float = 0.08
    early_rows: int = FEW[0]

    def price(self, plan: Plan, batch_size: int) -> Plan:
        """The plan, with the chances at which a guess, and a deeper level, repay their time."""
        step = 1 + self.early_row * (min(batch_size, self.early_rows) - 1)
        step += self.late_row * max(batch_size - self.early_rows, 0)
        tokens_a_step = (batch_size + USUAL_GAIN) / step
        rows = (batch_size * (2 + rank) for rank in range(plan.tokens))
        costs = (self.early_row if count <= self.early_rows else self.late_row for count in rows)
        bars = tuple(max(tokens_a_step * cost, LOWEST_BAR) for cost in costs)
        if batch_size > 1 and bars[0] > HIGHEST_FIRST_BAR:
            return Plan()
        expand = (bars[0] + tokens_a_step * self.draft_pass / batch_size) / BEST_CHILD
        return replace(plan, min_chances=bars, min_chance_to_expand=expand)

    def describe(self) -> str:
        return (
            f"a drafted token adds {self.early_row:.0%} to a step ({self.late_row:.0%} past "
            f"the first {self.early_rows - 1}), and a pass of the drafter {self.draft_pass:.0%}"
        )


@torch.inference_mode()
def measure_costs(decoder: Decoder, drafter: Drafter) -> Costs:
    config = decoder.config
    layer_weights = config.hidden_size * (3 * config.intermediate_size + 3 * config.hidden_size)
    layers = min(max(TIMED_WEIGHTS // layer_weights, 1), config.layers)
    starts = itertools.count(0, layers)

    def verify(model: Decoder, rows: int) -> Tensor:
        return model.forward([0] * rows, [Segment(model.new_cache(), rows)])[0]

    def verify_part(rows: int) -> Tensor:
        return verify(decoder.part(next(starts), layers), rows)

    counts = (1, *FEW, MANY)
    seconds = _seconds([partial(verify_part, rows) for rows in counts], REPEATS)
    one, draft = _seconds(
        [lambda: decoder.logits(verify(decoder, 1)), drafter.rehearse], WHOLE_REPEATS
    )
    shares = {rows: each / seconds[0] for rows, each in zip(counts, seconds, strict=True)}
    return _fit(shares, draft / one)


def _fit(shares: dict[int, float], draft_pass: float) -> Costs:
    """Two slopes, which meet where a pass is cheapest beside the line from one row to many."""
    slope = (shares[MANY] - 1) / (MANY - 1)
    knee = max(FEW, key=lambda rows: slope * rows - shares[rows])
    early = min(max(shares[knee] - 1, 0) / (knee - 1), DEAREST_EARLY_ROW)
    late = max((shares[MANY] - shares[knee]) / (MANY - knee), early)
    return Costs(early, late, draft_pass, knee)


def _seconds(works: list[Callable[[], Tensor]], repeats: int) -> list[float]:
    """The best of a few turns each, since the first warms up and any may be disturbed."""
    best = [math.inf] * len(works)
    for index, work in [*enumerate(works)] * repeats:
        started = time.perf_counter()
        work().cpu()  # A GPU has only been asked to start until its result is fetched.
        best[index] = min(best[index], time.perf_counter() - started)
    return best
