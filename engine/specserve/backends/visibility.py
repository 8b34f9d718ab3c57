"""Which slots of its cache each new token may attend to."""

import torch
from torch import Tensor

from specserve.backends.base import Segment


def visibility(segment: Segment) -> Tensor:
    """[count, length]: a token sees the slots before the tree, its ancestors, and itself."""
    length, count, nodes = segment.cache.length, segment.count, len(segment.parents)
    visible = torch.ones(count, length, dtype=torch.bool).tril(length - count)
    if nodes:
        tree = torch.eye(nodes, dtype=torch.bool)
        for node, parent in enumerate(segment.parents):
            if parent >= 0:
                tree[node] |= tree[parent]
        new = min(nodes, count)
        visible[-new:, -nodes:] = tree[-new:]
    return visible


def within_window(visible: Tensor, window: int | None) -> Tensor:
    """Keeps the last `window` of the slots that each token would otherwise see."""
    if not window:
        return visible
    later = visible.sum(-1, keepdim=True) - visible.cumsum(-1)
    return visible & (later < min(window, visible.shape[-1]))
