"""The native back end's KV cache, in the layout that its attention reads fastest."""

import copy
from typing import Self

import torch
from torch import Tensor

from specserve.models.cache import BLOCK_SLOTS, KVCache, capacity_for
from specserve.models.config import DecoderConfig


class BlockCache(KVCache):
    """Grows by one block of slots at a time, so a long text is never copied to make room.

    A block is [layers, kv_heads, 2, BLOCK_SLOTS * head_dim]. The first of the two holds keys as
    [head_dim, BLOCK_SLOTS], and the second holds values as [BLOCK_SLOTS, head_dim].
    """

    def __init__(self, config: DecoderConfig, dtype: torch.dtype) -> None:
        super().__init__(config, dtype)
        self.blocks: list[Tensor] = []

    @property
    def capacity(self) -> int:
        return len(self.blocks) * BLOCK_SLOTS

    def fork(self, length: int) -> Self:
        other = copy.copy(self)
        other.length = min(length, self.length)
        used = self.blocks[: capacity_for(other.length) // BLOCK_SLOTS]
        other.blocks = [block.clone() for block in used]
        return other

    def slot(self, index: int) -> tuple[Tensor, Tensor]:
        """Returns views of one token's key and value, each [layers, kv_heads, head_dim]."""
        block, offset = self.blocks[index // BLOCK_SLOTS], index % BLOCK_SLOTS
        size = self.shape.head_dim
        key = block[:, :, 0, offset::BLOCK_SLOTS]
        value = block[:, :, 1, offset * size : (offset + 1) * size]
        return key, value

    def _grow(self, slots: int) -> None:
        layers, kv_heads, head_dim = self.shape
        while self.capacity < slots:
            block = torch.empty(layers, kv_heads, 2, BLOCK_SLOTS * head_dim, dtype=self.dtype)
            self.blocks.append(block)

    def _move(self, sources: list[int], start: int) -> None:
        for destination, source in enumerate(sources, start):
            if destination != source:
                for new, old in zip(self.slot(destination), self.slot(source), strict=True):
                    new.copy_(old)
