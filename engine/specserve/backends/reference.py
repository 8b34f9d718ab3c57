"""The forward pass in plain torch: the reference for the C, and the base of the GPU's."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.backends.base import Model, Outputs, Pass, Segment
from specserve.backends.visibility import visibility, within_window
from specserve.models.config import LAST_OUTPUT
from specserve.models.network import Network

# A layer's index and window, and then the arguments of `layers.Attend`.
AttendInLayer = Callable[[int, int | None, Tensor, Tensor, Tensor], Tensor]


class Inputs(NamedTuple):
    tokens: Tensor
    positions: Tensor
    states: Tensor  # [tokens, width] for a head, and [tokens, 0] for a decoder


class Batch(Protocol):
    """The attention of one pass, over the caches of its segments."""

    positions: Tensor
    output_rows: Tensor  # Selects the tokens that get logits.

    def attend(self, layer: int, window: int | None, q: Tensor, k: Tensor, v: Tensor) -> Tensor: ...


class TorchBackend:
    def __init__(self, device: torch.device) -> None:
        self.device = device

    def load(self, network: Network) -> Model:
        return TorchModel(network)

    def describe(self) -> str:
        return f"torch, threads: {torch.get_num_threads()}"


class TorchModel(Model):
    def _run(self, work: Pass) -> Outputs:
        batch, tokens = self._batch(work.segments), torch.tensor(work.tokens, device=self.device)
        given = work.states if self.network.head else None
        states = tokens.new_empty(len(tokens), 0) if given is None else given
        inputs = Inputs(tokens, batch.positions, states)
        final, states = self._compute(work.taps, work.from_target, inputs, batch.attend)
        logits = self.network.output(final[batch.output_rows])
        if cap := self.config.logit_cap:
            logits = cap * (logits / cap).tanh()
        return Outputs(logits, states)

    def _batch(self, segments: Sequence[Segment]) -> Batch:
        return _Batch(segments)

    def _compute(
        self, taps: Sequence[int], from_target: bool, inputs: Inputs, attend: AttendInLayer
    ) -> tuple[Tensor, Tensor]:
        """Returns what the output layer reads, and the states of `Outputs`."""
        x = self.network.embedding.look_up(inputs.tokens)
        if not (head := self.network.head):
            return self._decode(x * self.config.embedding_scale, inputs.positions, taps, attend)
        states = head.fuse(inputs.states) if from_target else inputs.states
        rotate = head.rope.at(inputs.positions)
        states = head.step(x, states, rotate, partial(attend, 0, head.layer.window))
        return head.features(states), states

    def _decode(
        self, x: Tensor, positions: Tensor, taps: Sequence[int], attend: AttendInLayer
    ) -> tuple[Tensor, Tensor]:
        layers, tapped = self.network.layers, {}
        rotations = {rope: rope.at(positions) for rope in {layer.rope for layer in layers}}
        for index, layer in enumerate(layers):
            if index in taps:
                tapped[index] = x
            x = layer(x, rotations[layer.rope], partial(attend, index, layer.window))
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

    def attend(self, layer: int, window: int | None, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        parts = (x.split_with_sizes(self._sizes) for x in (q, k, v))
        each = zip(self._sequences, *parts, strict=True)
        return torch.cat([sequence.attend(layer, window, *qkv) for sequence, *qkv in each])


class _Sequence:
    """One segment's part of its cache."""

    def __init__(self, segment: Segment) -> None:
        cache, count = segment.cache, segment.count
        self._keys, self._values = cache.data[..., : cache.length, :]
        self._shape = (cache.rows, count)
        visible = visibility(segment).to(cache.data.device)
        self._within = lru_cache(partial(within_window, visible))
        self.positions = (visible.sum(1) - 1).repeat(cache.rows)
        self.is_output = (torch.arange(count) >= count - segment.outputs).repeat(cache.rows)

    def attend(self, layer: int, window: int | None, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        (rows, count), keys, values = self._shape, self._keys[layer], self._values[layer]
        q, k, v = (x.view(rows, count, *x.shape[1:]).transpose(1, 2) for x in (q, k, v))
        keys[:, :, -count:], values[:, :, -count:] = k, v
        visible = self._within(window)
        if count == 1:
            # The query heads that share a key head pose as its tokens, so keys are read once.
            grouped = q.reshape(rows, keys.shape[1], -1, keys.shape[-1])
            return F.scaled_dot_product_attention(grouped, keys, values, visible).reshape(rows, -1)
        mixed = F.scaled_dot_product_attention(q, keys, values, visible, enable_gqa=True)
        return mixed.transpose(1, 2).reshape(rows * count, -1)
