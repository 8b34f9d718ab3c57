"""Prompt lookup: where the last few tokens occurred before, guess that the same follows."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from specserve.backends.base import Model
from specserve.drafters.base import Context, Draft
from specserve.drafters.plan import Plan

# A match of n tokens goes on for one more with a chance of about n / (n + this).
DOUBT = 3


class NgramDrafter:
    method = "ngram"
    taps: tuple[int, ...] = ()
    model: Model | None = None
    default_plan = Plan(tokens=5, depth=5, adaptive=True)

    def __init__(self, shortest: int, longest: int) -> None:
        self._sizes = range(longest, shortest - 1, -1)

    def propose(self, contexts: Sequence[Context], plans: Sequence[Plan]) -> list[Draft]:
        return [
            Draft.chain(self._continuation(context.tokens, plan))
            for context, plan in zip(contexts, plans, strict=True)
        ]

    def time_one_level(self) -> float:
        return 0.0  # It has no network to run.

    def _continuation(self, tokens: list[int], plan: Plan) -> list[int]:
        """What followed the latest occurrence of the longest suffix that has one."""
        text = np.array(tokens)
        for size in self._sizes:
            if size < len(text):
                (starts,) = (sliding_window_view(text[:-1], size) == text[-size:]).all(1).nonzero()
                if len(starts):
                    count = _worthwhile(size, plan)
                    # A match close to the end is a loop, so it is continued as one.
                    following = tokens[starts[-1] + size :][:count]
                    return [following[index % len(following)] for index in range(count)]
        return []


def _worthwhile(matched: int, plan: Plan) -> int:
    lengths = np.arange(matched, matched + plan.depth)
    return int((np.cumprod(lengths / (lengths + DOUBT)) >= plan.min_chances[: plan.depth]).sum())
