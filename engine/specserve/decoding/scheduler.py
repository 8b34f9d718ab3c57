"""Decides who runs in each step, within the cache's budget. The oldest request always goes on."""

from collections import deque
from collections.abc import Callable

from specserve.decoding.generation import Generation
from specserve.decoding.prefixes import Prefix, PrefixStore
from specserve.decoding.settings import Limits
from specserve.models.cache import SequenceCache, capacity_for


class Scheduler:
    def __init__(self, limits: Limits, budget: int, new_cache: Callable[[], SequenceCache]) -> None:
        """`budget` is in slots: one holds all that is cached for one token."""
        self.budget = budget
        self.waiting: deque[Generation] = deque()
        self.running: list[Generation] = []
        self.preemptions = 0
        self._limits = limits
        self._new_cache = new_cache
        self._prefixes = PrefixStore()

    @property
    def slots_in_use(self) -> int:
        return sum(map(_slots, self.running))

    def schedule(self) -> dict[Generation, int]:
        """Who runs, and how many of its unread tokens each reads."""
        while self.slots_in_use > self.budget:
            self._preempt(self.running[-1])
        self._admit()
        self._prefixes.shrink(self.budget - self.slots_in_use)
        work, allowance = {}, self._limits.prefill_tokens
        for generation in self.running:
            if generation.unread == 1:
                work[generation] = 1
            elif allowance:
                work[generation] = min(generation.unread, allowance)
                allowance -= work[generation]
        return work

    def remove(self, generation: Generation, reusable: bool = True) -> None:
        if generation not in self.running:
            self.waiting.remove(generation)
            return
        self.running.remove(generation)
        if reusable and self._limits.prefix_caching:
            self._prefixes.keep(_as_prefix(generation))
        del generation.cache

    def _preempt(self, generation: Generation) -> None:
        """It reads its text again later, and goes on as if nothing had happened."""
        self.remove(generation, reusable=False)
        self.waiting.appendleft(generation)
        self.preemptions += 1

    def _admit(self) -> None:
        limits = self._limits
        while (
            self.waiting
            and len(self.running) < limits.max_running
            and self.slots_in_use + _slots(self.waiting[0]) <= self.budget
            and sum(each.unread - 1 for each in self.running) < limits.prefill_tokens
        ):
            generation, cache = self.waiting[0], None
            if limits.prefix_caching:
                cache = self._prefixes.fork(generation.tokens, map(_as_prefix, self.running))
            generation.cache = cache or self._new_cache()
            if not generation.written:
                generation.reused = generation.cache.target.length
            self.running.append(self.waiting.popleft())  # Only now: the copy above can fail.


def _slots(generation: Generation) -> int:
    """Its text, and the guesses of one step."""
    plan, predicted = generation.request.plan, generation.request.prediction_plan
    guesses = max(plan.tokens, plan.branching * plan.depth, predicted.tokens)
    return capacity_for(len(generation.tokens) + guesses)


def _as_prefix(generation: Generation) -> Prefix:
    return Prefix(generation.tokens, generation.cache, _slots(generation))
