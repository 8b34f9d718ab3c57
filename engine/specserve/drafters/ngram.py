"""Prompt lookup: where the last few tokens occurred before, guess that the same follows."""

from collections.abc import Sequence

import numpy as np
import torch

from specserve.backends.base import Model
from specserve.drafters.base import Context, Draft
from specserve.drafters.plan import Plan
from specserve.sampling.penalties import apply_penalties, has_penalties

# A match of n tokens goes on for one more with a chance of about n / (n + this).
DOUBT = 3
# A copied token leads its rivals by up to about this logit. A penalty of half of it wins half
# of the time.
LEAD = 10.0


class NgramDrafter:
    method = "ngram"
    taps: tuple[int, ...] = ()
    model: Model | None = None
    default_plan = Plan(tokens=7, depth=7, adaptive=True, lookup_depth=7)

    def __init__(self, shortest: int, longest: int) -> None:
        self._shortest = shortest
        self._longest = longest

    def propose(self, contexts: Sequence[Context], plans: Sequence[Plan]) -> list[Draft]:
        return [
            Draft.chain(self._continuation(context, plan))
            for context, plan in zip(contexts, plans, strict=True)
        ]

    def time_one_level(self) -> float:
        return 0.0  # It has no network to run.

    def _continuation(self, context: Context, plan: Plan) -> list[int]:
        matched, end = self._match(context.tokens)
        if matched < self._shortest:
            return []
        depth = min(plan.lookup_depth or plan.depth, plan.tokens)
        # A match close to the end is a loop, so it is continued as one.
        following = context.tokens[end : end + depth]
        guesses = [following[index % len(following)] for index in range(depth)]
        lengths = np.arange(matched, matched + depth)
        chances = lengths / (lengths + DOUBT)
        if plan.adaptive:
            chances *= _outlasting_penalties(context, guesses)
        return guesses[: plan.worth_verifying(np.cumprod(chances))]

    def _match(self, tokens: list[int]) -> tuple[int, int]:
        """The length of the longest suffix that occurred before, and where it last ended."""
        text, ends, length = np.array(tokens), np.arange(1, len(tokens)), 0
        while length < self._longest:
            longer = ends[ends > length]
            longer = longer[text[longer - 1 - length] == text[-1 - length]]
            if not len(longer):
                break
            ends, length = longer, length + 1
        return length, int(ends[-1]) if length else 0


def _outlasting_penalties(context: Context, guesses: list[int]) -> list[float]:
    """For each guess, the chance that the request's penalties do not cost it its place."""
    if not has_penalties(context.draw().sampling):
        return [1.0] * len(guesses)
    lead, ids = torch.tensor([LEAD]), torch.tensor(guesses)
    left = [
        apply_penalties(lead, context.tokens + guesses[:at], context.draw(at), ids[at, None]).item()
        for at in range(len(guesses))
    ]
    return [min(max(logit / LEAD, 0), 1) for logit in left]
