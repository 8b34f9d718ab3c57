"""Runs a block head over whole texts as if it drafted a block from every position at once."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from specserve.models.block_head import BlockHead


def draft_blocks(
    head: BlockHead, states: Tensor, embeddings: Tensor, mask_embedding: Tensor, steps: int
) -> Iterator[Tensor]:
    """Yields [rows, length, hidden] features for each of a block's masks, as `unroll` does.

    `embeddings` are those of each row's last `length` tokens. `states` are the target's, for all
    tokens but the last. At step s, position j is the block that began at j - s.
    """
    (rows, length, hidden), context = embeddings.shape, states.shape[1]
    x = torch.cat([embeddings[:, :, None], mask_embedding.expand(rows, length, steps, hidden)], 2)
    x = x.flatten(0, 2) * head.config.embedding_scale
    positions = torch.arange(context + 1, device=x.device)
    starts = positions[-length:, None].expand(length, 1 + steps)
    block_positions = (starts + torch.arange(1 + steps, device=x.device)).flatten().repeat(rows)
    unseen = positions[:context] >= starts.reshape(-1, 1)
    cached = head.keys_and_values(states.flatten(0, 1), positions[:context].repeat(rows))
    for layer, (keys, values) in zip(head.layers, cached, strict=True):
        by_row = (y.view(rows, context, *y.shape[1:]).transpose(1, 2) for y in (keys, values))
        x = layer(x, layer.rope.at(block_positions), partial(_attend, 1 + steps, unseen, *by_row))
    features = head.norm(x).view(rows, length, 1 + steps, hidden)
    for step in range(steps):
        yield features[:, :, 1 + step].roll(step, 1)


def _attend(
    block: int, unseen: Tensor, keys: Tensor, values: Tensor, q: Tensor, k: Tensor, v: Tensor
) -> Tensor:
    """A token sees the text before its block, in `keys` and `values`, and its own whole block."""
    rows, _, context, size = keys.shape
    # [rows, heads, blocks, block, head_dim]
    q, k, v = (x.reshape(rows, -1, block, *x.shape[1:]).permute(0, 3, 1, 2, 4) for x in (q, k, v))
    q = q * size**-0.5
    text_scores = (q.flatten(2, 3) @ keys.mT).masked_fill(unseen, -torch.inf)
    scores = torch.cat([text_scores.view(*q.shape[:-1], context), q @ k.mT], -1)
    on_text, on_block = scores.softmax(-1).split_with_sizes([context, block], -1)
    mixed = on_text.flatten(2, 3) @ values + (on_block @ v).flatten(2, 3)
    return mixed.transpose(1, 2).flatten(2).flatten(0, 1)
