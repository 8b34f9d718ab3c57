"""The protocol between the engine and a drafter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from specserve.backends.base import Backend, Model
from specserve.drafters.plan import Plan
from specserve.models.cache import SequenceCache
from specserve.models.folder import ModelFolder
from specserve.sampling.sampler import Draw, Sampler

ROOT = -1  # The last token that is certain.


@dataclass
class Draft:
    """Guesses, as a tree in which parents come before their children. A chain is a thin tree."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    source: str | None = None  # The method that made it, where more than one could have.

    @classmethod
    def chain(cls, tokens: list[int], source: str | None = None) -> "Draft":
        return cls(tokens, list(range(ROOT, len(tokens) - 1)), source)

    def child(self, parent: int, token: int) -> int | None:
        pairs = enumerate(zip(self.parents, self.tokens, strict=True))
        return next((node for node, pair in pairs if pair == (parent, token)), None)


@dataclass
class Target:
    folder: ModelFolder
    backend: Backend
    model: Model
    sampler: Sampler


class Context(Protocol):
    """What a drafter may know of the reply that it continues."""

    tokens: list[int]
    cache: SequenceCache

    @property
    def written(self) -> int: ...

    def draw(self, ahead: int = 0) -> Draw: ...

    def forbidden_after(self, guesses: list[int]) -> Tensor | None:
        """Which tokens the reply's grammar, if it has one, rules out after these guesses."""


class Drafter(Protocol):
    method: str
    taps: tuple[int, ...]  # The target's layers whose states it reads.
    model: Model | None
    default_plan: Plan

    def propose(self, contexts: Sequence[Context], plans: Sequence[Plan]) -> list[Draft]:
        """One draft for each context. No guess may stay behind in a cache."""
