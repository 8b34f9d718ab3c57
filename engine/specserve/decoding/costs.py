"""What a guess costs, and so how likely it has to be to pay."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from specserve.drafters.plan import Plan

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
    early_rows: int = 4
    # Timed passes over 1, 2, 3... tokens. They rise in stairs, since kernels take tokens in tiles.
    passes: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        """They may come from a file, and `price` divides by them."""
        shares = (self.early_row, self.late_row, self.draft_pass, *self.passes)
        if not all(0 <= x < math.inf for x in shares) or min(self.early_rows, *self.passes, 1) < 1:
            raise ValueError(f"no timing gives these costs: {self}")

    def price(self, plan: Plan, batch_size: int) -> Plan:
        """The plan, with the chances at which a guess, and a deeper level, repay their time."""
        steps = [self._pass(batch_size * (1 + guesses)) for guesses in range(plan.tokens + 1)]
        tokens_a_step = (batch_size + USUAL_GAIN) / steps[0]
        costs = ((after - before) / batch_size for before, after in pairwise(steps))
        bars = tuple(max(tokens_a_step * cost, LOWEST_BAR) for cost in costs)
        cheapest = min((total / n for n, total in enumerate(accumulate(bars), 1)), default=0.0)
        if batch_size > 1 and cheapest > HIGHEST_FIRST_BAR:
            return Plan()
        expand = (cheapest + tokens_a_step * self.draft_pass / batch_size) / BEST_CHILD
        return replace(plan, min_chances=bars, min_chance_to_expand=expand)

    def _pass(self, rows: int) -> float:
        known = self.passes or [1 + self.early_row * more for more in range(self.early_rows)]
        return known[min(rows, len(known)) - 1] + self.late_row * max(rows - len(known), 0)

    def describe(self) -> str:
        return (
            f"a drafted token adds {self.early_row:.0%} to a step ({self.late_row:.0%} past "
            f"the first {self.early_rows - 1}), and a pass of the drafter {self.draft_pass:.0%}"
        )
