"""EAGLE3 and MTP heads: one layer that continues from the target's own states.

The row at position i takes the target's state at i and the token at i + 1, and predicts the
token at i + 2.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from specserve.models.config import DecoderConfig
from specserve.models.layers import Attend, Layer, Norm
from specserve.models.mtp_layouts import MIMO, MIMO_PREFIX, MtpLayout
from specserve.models.rope import Rope, Rotate
from specserve.models.weights import Weights


class Head(ABC):
    token_norm: Norm
    state_norm: Norm
    layer: Layer
    norm: Norm

    def __init__(self, config: DecoderConfig, target_size: int, feeds_back_normed: bool) -> None:
        """`target_size` is the width of all the target's states that it reads."""
        self.config = config
        self.target_size = target_size
        self.feeds_back_normed = feeds_back_normed  # Whether its next state is after its last norm
        self.rope = Rope(config.head_dim, config.rope)

    def step(self, embeddings: Tensor, states: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        """States for the next step, which take the place of the target's."""
        x = self._run_layer(self.token_norm(embeddings), states, rotate, attend)
        return self.norm(x) if self.feeds_back_normed else x

    def features(self, states: Tensor) -> Tensor:
        """What the output layer reads."""
        return states if self.feeds_back_normed else self.norm(states)

    @abstractmethod
    def fuse(self, target_states: Tensor) -> Tensor:
        """The target's tapped states, as states of the head's own."""

    @abstractmethod
    def _run_layer(self, tokens: Tensor, states: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        """`tokens` are normed already."""


class Eagle3Head(Head):
    def __init__(
        self,
        weights: Weights,
        config: DecoderConfig,
        target_hidden_size: int,
        prefix: str = "midlayer.",
        norm_before_residual: bool = False,
        *,
        taps: int = 3,
        norm_before_fc: bool = False,
        fc_norm: bool = False,
        norm_output: bool = False,
    ) -> None:
        """The options that start or end with `norm` are the keys of published configs."""
        window = config.attention_of(0).window
        super().__init__(config := config.for_head(window), taps * target_hidden_size, norm_output)
        # Each norms its own equal share of the tapped states: all of them, or one tap.
        names = [f"fc_norm.{tap}" for tap in range(taps) if fc_norm]
        names = ["input_norm"] if norm_before_fc else names
        self.fc_norms = [Norm(weights, n, config, self.target_size // len(names)) for n in names]
        self.fc = weights.linear("fc", config.hidden_size, self.target_size)
        self.state_norm = Norm(weights, f"{prefix}hidden_norm", config)
        self.layer = Layer(weights, prefix, config, self.rope, window, 2 * config.hidden_size)
        self.token_norm = self.layer.input_norm
        self.norm = Norm(weights, "norm", config)
        self.norm_before_residual = norm_before_residual

    def fuse(self, target_states: Tensor) -> Tensor:
        if self.fc_norms:
            shares = zip(self.fc_norms, target_states.chunk(len(self.fc_norms), -1), strict=True)
            target_states = torch.cat([norm(share) for norm, share in shares], -1)
        return self.fc(target_states)

    def _run_layer(self, tokens: Tensor, states: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        normed = self.state_norm(states)
        residual = normed if self.norm_before_residual else states
        return self.layer.update(residual, torch.cat([tokens, normed], -1), rotate, attend)


class MtpHead(Head):
    def __init__(
        self,
        weights: Weights,
        config: DecoderConfig,
        prefix: str = MIMO_PREFIX,
        layout: MtpLayout = MIMO,
    ) -> None:
        size = config.hidden_size
        super().__init__(config := config.for_head(), size, feeds_back_normed=True)
        self.token_norm = Norm(weights, prefix + layout.token_norm, config)
        self.state_norm = Norm(weights, prefix + layout.state_norm, config)
        self.projection = weights.linear(prefix + layout.projection, size, 2 * size)
        self.layer = Layer(weights, prefix + layout.layer, config, self.rope, window=None)
        self.norm = Norm(weights, prefix + layout.final_norm, config)
        self.layout = layout

    def fuse(self, target_states: Tensor) -> Tensor:
        return target_states

    def _run_layer(self, tokens: Tensor, states: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        pair = [tokens, self.state_norm(states)]
        x = self.projection(torch.cat(pair[::-1] if self.layout.state_first else pair, -1))
        return self.layer(x, rotate, attend)
