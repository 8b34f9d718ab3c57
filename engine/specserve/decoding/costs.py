"""What a guess costs, and so how likely it has to be to pay.

Let T(k) be the time of the target's pass when each of B requests has k guesses. The server writes
about `rate = (B + USUAL_GAIN) / T(0)` tokens in a unit of time. Giving each request a k-th guess,
which is accepted with probability p, gains B * p tokens and takes T(k) - T(k - 1). So it pays if

    p >= rate * (T(k) - T(k - 1)) / B

Expanding a node takes one more pass of the drafter, and gives a child whose probability is about
BEST_CHILD times the node's. So it pays if

    BEST_CHILD * p >= (the cheapest guess's threshold) + rate * draft_pass / B
"""

import operator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from specserve.backends.base import Model
from specserve.drafters.plan import Plan

USUAL_GAIN = 0.5  # The tokens that speculation adds to a plain step's time, for one user.
BEST_CHILD = 0.65
LOWEST_THRESHOLD = 0.03
# Above this, too few of a batch's guesses are made to repay a pass of the drafter over all of it.
HIGHEST_FIRST_THRESHOLD = 0.33
# A typical CPU reads this many bytes of weights in the time of one of attention's multiplications.
BYTES_PER_MULTIPLICATION = 0.35


@dataclass(frozen=True)
class Costs:
    """Times, as shares of the target's pass over one token. The defaults are a typical CPU's."""

    # What the second token of a pass adds, then the third, and so on. The last holds for all later
    # ones. They are uneven, since the kernels take tokens in tiles.
    extra_tokens: tuple[float, ...] = (0.035,) * 3 + (0.11,) * 6
    draft_pass: float = 0.08
    cache_read: float = 0.0  # For each token in a request's cache.
    attention: float = 0.0  # For each pair of a new token and a cached one.

    @classmethod
    def estimate(cls, target: Model) -> "Costs":
        """Adds the cost of a long context, from the model's size."""
        config, weight_bytes = target.config, target.network.weight_bytes
        multiplications = 2 * config.layers * config.heads * config.head_dim
        return cls(
            # Half, since the cache is fetched while attention computes.
            cache_read=target.new_cache().slot_bytes / weight_bytes / 2,
            attention=BYTES_PER_MULTIPLICATION * multiplications / weight_bytes,
        )

    def target_pass(self, tokens: int, batch_size: int, context: float) -> float:
        """Returns the time for `tokens` new tokens in all. `context` is the texts' mean length."""
        products = 1 + sum(map(operator.mul, self.extra_tokens, self.extra_counts(tokens)))
        return products + context * (batch_size * self.cache_read + tokens * self.attention)

    def extra_counts(self, tokens: int) -> list[int]:
        """Returns how often a pass over that many tokens pays each of `extra_tokens`."""
        last = len(self.extra_tokens)
        return [*(tokens > index for index in range(1, last)), max(tokens - last, 0)]

    def price(self, plan: Plan, batch_size: int, context: float = 0) -> Plan:
        """Returns the plan, with the probabilities at which a guess and a deeper level pay."""
        times = [
            self.target_pass(batch_size * (1 + guesses), batch_size, context)
            for guesses in range(plan.tokens + 1)
        ]
        rate = (batch_size + USUAL_GAIN) / times[0]
        thresholds = tuple(
            max(rate * (after - before) / batch_size, LOWEST_THRESHOLD)
            for before, after in pairwise(times)
        )
        means = (total / count for count, total in enumerate(accumulate(thresholds), 1))
        cheapest = min(means, default=0.0)
        if batch_size > 1 and cheapest > HIGHEST_FIRST_THRESHOLD:
            return Plan()
        to_expand = (cheapest + rate * self.draft_pass / batch_size) / BEST_CHILD
        return replace(plan, min_chances=thresholds, min_chance_to_expand=to_expand)
