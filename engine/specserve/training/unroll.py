"""Runs a head over whole texts as if it drafted several tokens from every position at once."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.models.heads import Head


def unroll(
    head: Head, prefix: tuple[Tensor, Tensor], embeddings: Tensor, states: Tensor, steps: int
) -> Iterator[Tensor]:
    """Yields [rows, length, hidden] features for each step.

    At step s, position j is the draft that began at j - s and has been right since, so its token,
    position and label never change. `prefix` has the embeddings and states that precede every row.
    """
    rows, length, _ = embeddings.shape
    shared = len(prefix[0])
    attention = _Attention(rows, length)
    positions = torch.arange(shared + length, device=embeddings.device)
    if shared:
        rotate = head.rope.at(positions[:shared])
        head.step(prefix[0], head.fuse(prefix[1]), rotate, attention.store_prefix)
    rotate = head.rope.at(positions[shared:].repeat(rows))
    states = head.fuse(states.flatten(0, 1))
    for _ in range(steps):
        states = head.step(embeddings.flatten(0, 1), states, rotate, attention)
        yield head.features(states).view(rows, length, -1)
        states = states.view(rows, length, -1).roll(1, 1).flatten(0, 1)


class _Attention:
    def __init__(self, rows: int, length: int) -> None:
        self._rows, self._length = rows, length
        self._prefix: list[tuple[Tensor, Tensor]] = []
        self._steps: list[tuple[Tensor, Tensor]] = []

    def store_prefix(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """A head has one layer, so only the keys and values of these positions matter."""
        k, v = (x.transpose(0, 1).expand(self._rows, -1, -1, -1) for x in (k, v))
        self._prefix = [(k, v)]
        return torch.zeros_like(q).flatten(1)

    def __call__(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = (x.view(self._rows, -1, *x.shape[1:]).transpose(1, 2) for x in (q, k, v))
        self._steps.append((k, v))
        keys, values = (torch.cat(x, 2) for x in zip(*self._prefix, *self._steps, strict=True))
        positions = torch.arange(self._length, device=q.device)
        distance, step = positions[:, None] - positions, len(self._steps) - 1
        # Real rows up to where the draft began, then its own row from each step since.
        mask = torch.cat([distance >= step, *(distance == step - s for s in range(1, step + 1))], 1)
        mask = F.pad(mask, (keys.shape[2] - mask.shape[1], 0), value=True)
        mixed = F.scaled_dot_product_attention(q, keys, values, mask, enable_gqa=True)
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1)
