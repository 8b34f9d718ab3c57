"""Attention for many requests in one call, since a GPU waits while Python loops over them.

Each request's cache is a buffer of its own. So every layer copies its part of the caches into one
padded tensor, and the new keys and values reach the caches after the last layer.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.backends.base import Segment
from specserve.backends.visibility import visibility, within_window
from specserve.models.cache import capacity_for

# Segments up to these sizes share a group. Larger ones are padded to at most twice their size.
FEW_TOKENS, FEW_SLOTS = 15, 255


class PaddedBatch:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self._new: list[Tensor] = []  # For each layer so far: [2, key heads, tokens, head_dim]
        ends = list(accumulate(segment.count for segment in segments))
        members = defaultdict(list)
        for segment, end in zip(segments, ends, strict=True):
            sizes = max(segment.count, FEW_TOKENS), max(segment.cache.length, FEW_SLOTS)
            members[tuple(size.bit_length() for size in sizes)].append((segment, end))
        self._groups = [_Group(*zip(*each, strict=True)) for each in members.values()]

        device = segments[0].cache.data.device
        self.positions = torch.empty(ends[-1], dtype=torch.long, device=device)
        for group in self._groups:
            self.positions[group.tokens] = group.positions
        outputs = (range(end - each.outputs, end) for each, end in zip(segments, ends, strict=True))
        self.output_rows = _indices([row for rows in outputs for row in rows], device)

    def attend(self, layer: int, window: int | None, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        self._new.append(new := torch.stack([k, v]).transpose(1, 2))
        attended = q.new_empty(len(q), k.shape[1], q[0].numel() // k.shape[1])
        for group in self._groups:
            attended[group.tokens] = group.attend(layer, window, q, new)
        if len(self._new) == self._segments[0].cache.data.shape[1]:
            self._fill_caches()
        return attended.flatten(1)

    def _fill_caches(self) -> None:
        parts = torch.stack(self._new, 1).split_with_sizes([s.count for s in self._segments], 3)
        for segment, new in zip(self._segments, parts, strict=True):
            cache = segment.cache
            cache.data[:, :, 0, :, cache.length - segment.count : cache.length] = new


class _Group:
    """Segments of about one size. Their tokens and their slots are padded at the start."""

    def __init__(self, segments: Sequence[Segment], ends: Sequence[int]) -> None:
        """`ends` says where each segment ends among the tokens of the pass."""
        data = segments[0].cache.data
        count = max(segment.count for segment in segments)
        length = capacity_for(max(segment.cache.length for segment in segments))
        # A padding token sees everything, since a softmax over nothing is NaN.
        visible = torch.ones(len(segments), count, length, dtype=torch.bool)
        padding = data.new_zeros(2, data.shape[3], length, data.shape[5])
        pieces, queries, real = [], [], []
        for at, (segment, end) in enumerate(zip(segments, ends, strict=True)):
            cache, gap = segment.cache, length - segment.cache.length
            visible[at, -segment.count :] = F.pad(visibility(segment), (gap, 0))
            pieces.append([padding[:, :, :gap]] * data.shape[1])
            pieces.append(list(cache.data[:, :, 0, :, : cache.length].unbind(1)))
            queries += [end - min(back, segment.count) for back in range(count, 0, -1)]
            real += [(at + 1, end, back) for back in range(segment.count, 0, -1)]

        self._pieces = list(zip(*pieces, strict=True))  # For each layer
        self._queries = _indices(queries, data.device)  # The token of the pass in each padded row
        # For each real token: its place in the pass, in the padded rows, and in the padded slots.
        places = [(end - back, n * count - back, n * length - back) for n, end, back in real]
        self.tokens, self._rows, self._slots = _indices(places, data.device).T.contiguous()
        self._visible = visible.to(data.device, non_blocking=True)
        self._masks: dict[int | None, Tensor] = {}  # For each size of window
        self.positions = self._visible.sum(-1).flatten()[self._rows] - 1

    def attend(self, layer: int, window: int | None, q: Tensor, new: Tensor) -> Tensor:
        """Returns [the group's tokens, key heads, the outputs of that head's query heads]."""
        (segments, count, length), (_, heads, _, dim) = self._visible.shape, new.shape
        both = torch.cat(self._pieces[layer], 2)
        both.index_copy_(2, self._slots, new.index_select(2, self.tokens))
        keys, values = both.view(2, heads, segments, length, dim).unbind()
        # The query heads that share a key head pose as its tokens, so keys are read once.
        q = q.view(len(q), heads, -1).transpose(0, 1).index_select(1, self._queries)
        q = q.view(heads, segments, -1, dim)
        if window not in self._masks:
            mask = torch.where(within_window(self._visible, window), 0.0, -torch.inf)
            self._masks[window] = mask.repeat_interleave(q.shape[2] // count, 1)[None]
        attended = F.scaled_dot_product_attention(q, keys, values, self._masks[window])
        return attended.reshape(heads, segments * count, -1).transpose(0, 1)[self._rows]


def _indices(values: Sequence[object], device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.long).to(device, non_blocking=True)
