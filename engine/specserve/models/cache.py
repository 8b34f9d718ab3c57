"""What the models keep of one text: its keys and values, and the states that a head reads."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import torch

from specserve.models.config import DecoderConfig

BLOCK_SLOTS = 64  # A cache grows by this many tokens at a time. specserve.h has the same number.


def capacity_for(tokens: int) -> int:
    return -(-tokens // BLOCK_SLOTS) * BLOCK_SLOTS


class SlotShape(NamedTuple):
    """The shape of one token's keys, and of its values."""

    layers: int
    kv_heads: int
    head_dim: int

    @classmethod
    def of(cls, config: DecoderConfig) -> "SlotShape":
        return cls(config.layers, config.kv_heads, config.head_dim)


class KVCache(ABC):
    """Holds a slot of keys and values for each token. Each back end has its own layout."""

    rows = 1  # Training holds several sequences in one cache, and they advance in step.

    def __init__(self, config: DecoderConfig, dtype: torch.dtype) -> None:
        self.shape = SlotShape.of(config)
        self.dtype = dtype
        self.length = 0

    @property
    @abstractmethod
    def capacity(self) -> int: ...

    @property
    def slot_bytes(self) -> int:
        layers, kv_heads, head_dim = self.shape
        return 2 * layers * kv_heads * head_dim * self.dtype.itemsize

    def fits(self, config: DecoderConfig) -> bool:
        return self.shape == SlotShape.of(config) and 0 <= self.length <= self.capacity

    def extend(self, count: int) -> None:
        """Adds `count` slots, for the forward pass to fill."""
        if self.length + count > self.capacity:
            self._grow(self.length + count)
        self.length += count

    def roll_back(self, length: int, keep: Sequence[int] = ()) -> None:
        """Forgets all after `length` but the slots in `keep`, which move up to follow it."""
        self.length = min(self.length, length)
        end = self.length + len(keep)
        if list(keep) != list(range(self.length, end)):
            self._move(list(keep), self.length)
        self.length = end

    @abstractmethod
    def fork(self, length: int) -> Self:
        """Returns an independent copy of the first `length` tokens."""

    @abstractmethod
    def _grow(self, slots: int) -> None: ...

    @abstractmethod
    def _move(self, sources: list[int], start: int) -> None:
        """Copies these slots, which are in rising order, to the slots from `start` on."""


class TensorCache(KVCache):
    """The torch back end's cache: one tensor of [2, layers, rows, kv_heads, capacity, head_dim]."""

    def __init__(self, config: DecoderConfig, device: torch.device) -> None:
        super().__init__(config, torch.float32)
        shape = (2, config.layers, self.rows, config.kv_heads, 0, config.head_dim)
        self.data = torch.empty(shape, device=device)

    @property
    def capacity(self) -> int:
        return self.data.shape[-2]

    def fork(self, length: int, rows: int = 1) -> Self:
        other = copy.copy(self)
        other.length, other.rows = min(length, self.length), rows
        other._grow(other.length)
        return other

    def _grow(self, slots: int) -> None:
        layers, kv_heads, head_dim = self.shape
        data = self.data.new_empty(2, layers, self.rows, kv_heads, capacity_for(slots), head_dim)
        data[..., : self.length, :] = self.data[..., : self.length, :]
        self.data = data

    def _move(self, sources: list[int], start: int) -> None:
        self.data[..., start : start + len(sources), :] = self.data[..., sources, :]


@dataclass
class SequenceCache:
    target: KVCache
    draft: KVCache | None
    # The target's tapped states, one for each token in its cache, if a head needs them.
    states: list[torch.Tensor] = field(default_factory=list)
    draft_start: int = 0  # The drafter has skipped this many tokens of a long text.

    def fork(self, length: int) -> "SequenceCache":
        """A copy for another text that starts with the same `length` tokens."""
        # A head's row for the last of them was made with the token after it, which differs.
        rows = max(length - 1 - self.draft_start, 0)
        draft = self.draft.fork(rows) if self.draft else None
        start = self.draft_start if rows else 0
        return SequenceCache(self.target.fork(length), draft, self.states[:length], start)
