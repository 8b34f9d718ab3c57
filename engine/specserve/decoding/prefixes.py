"""The caches of finished texts, kept for prompts that start the same way."""

from collections.abc import Iterable
from typing import NamedTuple

from specserve.models.cache import SequenceCache

MAX_KEPT = 16


class Prefix(NamedTuple):
    tokens: list[int]
    cache: SequenceCache
    slots: int


class PrefixStore:
    def __init__(self) -> None:
        self._kept: list[Prefix] = []  # The least recently used first.

    @property
    def slots(self) -> int:
        return sum(prefix.slots for prefix in self._kept)

    def keep(self, new: Prefix) -> None:
        # A conversation's next turn makes the last one redundant.
        others = [old for old in self._kept if _shared(old, new.tokens) < old.cache.target.length]
        self._kept = [*others, new][-MAX_KEPT:]

    def shrink(self, slots: int) -> None:
        while self._kept and self.slots > slots:
            del self._kept[0]

    def fork(self, tokens: list[int], running: Iterable[Prefix]) -> SequenceCache | None:
        """A cache of as much of `tokens` as any text has, short of the last token."""
        best = max([*self._kept, *running], key=lambda each: _shared(each, tokens), default=None)
        length = min(_shared(best, tokens), len(tokens) - 1) if best else 0
        if best is None or not length:
            return None
        self._kept.sort(key=lambda prefix: prefix is best)
        return best.cache.fork(length)


def _shared(prefix: Prefix, tokens: list[int]) -> int:
    most = min(prefix.cache.target.length, len(tokens))
    return next((at for at in range(most) if prefix.tokens[at] != tokens[at]), most)
