"""The forward pass in plain torch: the reference for the C, and the way to a GPU."""

from collections.abc import Sequence
from functools import lru_cache, partial

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.backends.base import Model, Outputs, Pass, Segment
from specserve.models.cache import TensorCache
from specserve.models.config import LAST_OUTPUT
from specserve.models.layers import Layer
from specserve.models.network import Network


class TorchBackend:
    def __init__(self, device: torch.device) -> None:
        self.device = device

    def load(self, network: Network) -> Model:
        return TorchModel(network)

    def describe(self) -> str:
        if self.device.type == "cuda":
            return f"torch, on {torch.cuda.get_device_name(self.device)}"
        return f"torch, threads: {torch.get_num_threads()}"


class TorchModel(Model):
    def new_cache(self) -> TensorCache:
        return TensorCache(self.config, self.device)

    def _run(self, work: Pass) -> Outputs:
        network, batch = self.network, _Batch(work.segments)
        x = network.embedding.look_up(torch.tensor(work.tokens, device=self.device))
        if (head := network.head) and work.states is not None:
            states = head.fuse(work.states) if work.from_target else work.states
            attend = partial(batch.attend, 0, head.layer)
            states = head.step(x, states, head.rope.at(batch.positions), attend)
            final = head.features(states)
        elif network.block_head and work.from_target and work.states is not None:
            cached = network.block_head.keys_and_values(work.states, batch.positions)
            for index, (k, v) in enumerate(cached):
                batch.store(index, k, v)
            return Outputs(x.new_empty(0, network.output.rows), x[:, :0])
        else:
            final, states = self._decode(x * self.config.embedding_scale, batch, work.taps)
        logits = network.output(final[batch.output_rows])
        if cap := self.config.logit_cap:
            logits = cap * (logits / cap).tanh()
        return Outputs(logits, states)

    def _decode(self, x: Tensor, batch: "_Batch", taps: Sequence[int]) -> tuple[Tensor, Tensor]:
        layers, tapped = self.network.layers, {}
        rotations = {rope: rope.at(batch.positions) for rope in {layer.rope for layer in layers}}
        for index, layer in enumerate(layers):
            if index in taps:
                tapped[index] = x
            x = layer(x, rotations[layer.rope], partial(batch.attend, index, layer))
        tapped[LAST_OUTPUT] = x
        x = tapped[self.config.layers] = self.network.norm(x)
        return x, torch.cat([tapped[tap] for tap in taps], -1) if taps else x[:, :0]


class _Batch:
    """Matrix products see the tokens of all segments at once; attention does not."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._sequences = [_Sequence(segment) for segment in segments]
        self._sizes = [len(sequence.positions) for sequence in self._sequences]
        self.positions = torch.cat([sequence.positions for sequence in self._sequences])
        self.output_rows = torch.cat([sequence.is_output for sequence in self._sequences])

    def store(self, index: int, k: Tensor, v: Tensor) -> None:
        parts = (x.split_with_sizes(self._sizes) for x in (k, v))
        for sequence, keys, values in zip(self._sequences, *parts, strict=True):
            sequence.store(index, keys, values)

    def attend(self, index: int, layer: Layer, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        self.store(index, k, v)
        each = zip(self._sequences, q.split_with_sizes(self._sizes), strict=True)
        return torch.cat([sequence.attend(index, layer, queries) for sequence, queries in each])


class _Sequence:
    """One segment's part of its cache."""

    def __init__(self, segment: Segment) -> None:
        cache, count = segment.cache, segment.count
        if not isinstance(cache, TensorCache):
            raise ValueError("the cache was made for another back end")
        self._keys, self._values = cache.data[..., : cache.length, :]
        self._shape = (cache.rows, count)
        visible = _visibility(segment).to(cache.data.device)
        self._visible = lru_cache(partial(_seen_by_layer, visible))
        self.positions = (visible.sum(1) - 1).repeat(cache.rows)
        self.is_output = (torch.arange(count) >= count - segment.outputs).repeat(cache.rows)

    def store(self, index: int, k: Tensor, v: Tensor) -> None:
        _, count = self._shape
        self._keys[index][:, :, -count:] = self._by_row(k)
        self._values[index][:, :, -count:] = self._by_row(v)

    def attend(self, index: int, layer: Layer, q: Tensor) -> Tensor:
        (rows, count), keys, values = self._shape, self._keys[index], self._values[index]
        q, visible = self._by_row(q), self._visible(layer.window, layer.causal)
        if count == 1:
            # The query heads that share a key head pose as its tokens, so keys are read once.
            grouped = q.reshape(rows, keys.shape[1], -1, keys.shape[-1])
            return F.scaled_dot_product_attention(grouped, keys, values, visible).reshape(rows, -1)
        attended = F.scaled_dot_product_attention(q, keys, values, visible, enable_gqa=True)
        return attended.transpose(1, 2).reshape(rows * count, -1)

    def _by_row(self, x: Tensor) -> Tensor:
        """[tokens, heads, head_dim] -> [rows, heads, count, head_dim]"""
        return x.view(*self._shape, *x.shape[1:]).transpose(1, 2)


def _seen_by_layer(visible: Tensor, window: int | None, causal: bool) -> Tensor:
    """Keeps the last `window` slots that each token sees. Unless `causal`, adds the later ones."""
    count, length = visible.shape
    if window:
        later = visible.sum(1, keepdim=True) - visible.cumsum(1)
        visible = visible & (later < min(window, length))
    return visible if causal else visible | torch.ones_like(visible).triu(length - count)


def _visibility(segment: Segment) -> Tensor:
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
