"""Prompt lookup: where the last few tokens occurred before, guess that the same follows."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
import torch
from numpy.typing import NDArray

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

    def _continuation(self, context: Context, plan: Plan) -> list[int]:
        matched, following = look_back(context.tokens, self._longest, plan.lookup_tokens)
        if matched < self._shortest:
            return []
        return likely_guesses(context, following, matched, plan)


def look_back(tokens: list[int], longest: int, count: int) -> tuple[int, list[int]]:
    """Returns the length of the longest suffix that occurred before, and what last followed it."""
    matched, ends = find_suffix(tokens, tokens, longest)
    if not matched:
        return 0, []
    # A match close to the end is a loop, so it is continued as one.
    return matched, list(islice(cycle(tokens[ends[-1] : ends[-1] + count]), count))


def find_suffix(tokens: list[int], source: list[int], longest: int) -> tuple[int, NDArray[np.intp]]:
    """Returns the length of the longest suffix that `source` continues, and each match's end."""
    text, ends, length = np.array(source), np.arange(1, len(source)), 0
    while length < min(longest, len(tokens)):
        longer = ends[ends > length]
        longer = longer[text[longer - 1 - length] == tokens[-1 - length]]
        if not len(longer):
            break
        ends, length = longer, length + 1
    return length, ends


def likely_guesses(context: Context, guesses: list[int], matched: int, plan: Plan) -> list[int]:
    """Keeps as many guesses as are worth verifying, after a match of that length."""
    lengths = np.arange(matched, matched + len(guesses))
    chances = lengths / (lengths + DOUBT)
    if plan.adaptive:
        chances *= _outlasting_penalties(context, guesses)
    return guesses[: plan.worth_verifying(np.cumprod(chances))]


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
