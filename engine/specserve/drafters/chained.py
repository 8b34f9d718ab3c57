"""Prompt lookup where the text offers a match, and another drafter everywhere else."""

from collections.abc import Sequence
from dataclasses import replace

from specserve.drafters.base import Context, Draft, Drafter
from specserve.drafters.ngram import NgramDrafter
from specserve.drafters.plan import Plan


class ChainedDrafter:
    """The other drafter does not run while lookup drafts, and catches up when it is next asked."""

    def __init__(self, lookup: NgramDrafter, other: Drafter) -> None:
        self.method = f"{lookup.method}+{other.method}"
        self.taps = other.taps
        self.model = other.model
        self.default_plan = replace(other.default_plan, lookup_depth=lookup.default_plan.depth)
        self._lookup = lookup
        self._other = other

    def propose(self, contexts: Sequence[Context], plans: Sequence[Plan]) -> list[Draft]:
        found = self._lookup.propose(contexts, plans)
        drafts = [replace(draft, source=self._lookup.method) for draft in found]
        if rest := [at for at, draft in enumerate(drafts) if plans[at].depth and not draft.tokens]:
            guessed = self._other.propose([contexts[at] for at in rest], [plans[at] for at in rest])
            for at, draft in zip(rest, guessed, strict=True):
                drafts[at] = replace(draft, source=self._other.method)
        return drafts
