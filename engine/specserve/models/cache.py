"""What the models keep of one text. Keys and values lie in one piece, and are read in place."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from specserve.models.config import DecoderConfig

GROWTH_TOKENS = 64


def capacity_for(tokens: int) -> int:
    return -(-tokens // GROWTH_TOKENS) * GROWTH_TOKENS


def bytes_per_token(config: DecoderConfig) -> int:
    return config.layers * 2 * config.kv_heads * config.head_dim * torch.float32.itemsize


class KVCache:
    """`rows` above 1 holds that many sequences that advance in step."""

    def __init__(self, config: DecoderConfig, device: torch.device, rows: int = 1) -> None:
        shape = (2, config.layers, rows, config.kv_heads, 0, config.head_dim)
        self.data = torch.empty(shape, device=device)
        self.rows = rows
        self.length = 0

    def fits(self, config: DecoderConfig) -> bool:
        _, layers, _, heads, capacity, head_dim = self.data.shape
        same_shape = (layers, heads, head_dim) == (config.layers, config.kv_heads, config.head_dim)
        return same_shape and 0 <= self.length <= capacity

    def extend(self, count: int) -> None:
        """Adds `count` slots, for the forward pass to fill."""
        if self.length + count > self.data.shape[-2]:
            self._reallocate(self.length + count, self.rows)
        self.length += count

    def roll_back(self, length: int, keep: Sequence[int] = ()) -> None:
        """Forgets all after `length` but the slots in `keep`, which close up behind it."""
        self.length = min(self.length, length)
        end = self.length + len(keep)
        if list(keep) != list(range(self.length, end)):
            self.data[..., self.length : end, :] = self.data[..., list(keep), :]
        self.length = end

    def fork(self, length: int, rows: int = 1) -> "KVCache":
        """An independent copy of the first `length` tokens."""
        other = copy.copy(self)
        other.length = min(length, self.length)
        other._reallocate(other.length, rows)
        return other

    def _reallocate(self, tokens: int, rows: int) -> None:
        _, layers, _, heads, _, head_dim = self.data.shape
        data = self.data.new_empty(2, layers, rows, heads, capacity_for(tokens), head_dim)
        data[..., : self.length, :] = self.data[..., : self.length, :]
        self.data, self.rows = data, rows


@dataclass
class SequenceCache:
    target: KVCache
    draft: KVCache | None
    # The target's tapped states, one for each token in its cache, if a head needs them.
    states: list[torch.Tensor] = field(default_factory=list)

    def fork(self, length: int) -> "SequenceCache":
        """A copy for another text that starts with the same `length` tokens."""
        # A head's row for the last of them was made with the token after it, which differs.
        draft = self.draft.fork(max(length - 1, 0)) if self.draft else None
        return SequenceCache(self.target.fork(length), draft, self.states[:length])
