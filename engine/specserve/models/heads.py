"""EAGLE3 and MTP heads: one layer that continues from the target's own states.

The row at position i takes the target's state at i and the token at i + 1, and predicts the
token at i + 2.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from specserve.models.config import DecoderConfig
from specserve.models.layers import Attend, Layer, Norm, Rope, Rotate
from specserve.models.weights import Weights


class Head(ABC):
    token_norm: Norm
    state_norm: Norm
    layer: Layer
    norm: Norm

    def __init__(self, config: DecoderConfig, target_size: int) -> None:
        """`target_size` is the width of all the target's states that it reads."""
        self.config = replace(config, layers=1)
        self.target_size = target_size
        self.rope = Rope(config)

    @abstractmethod
    def fuse(self, target_states: Tensor) -> Tensor:
        """The target's tapped states, as states of the head's own."""

    @abstractmethod
    def step(self, embeddings: Tensor, states: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        """States for the next step, which take the place of the target's."""

    @abstractmethod
    def features(self, states: Tensor) -> Tensor:
        """What the output layer reads."""


class Eagle3Head(Head):
    def __init__(
        self,
        weights: Weights,
        config: DecoderConfig,
        target_hidden_size: int,
        prefix: str = "midlayer.",
        norm_before_residual: bool = False,
    ) -> None:
        super().__init__(config, 3 * target_hidden_size)
        self.fc = weights.linear("fc", config.hidden_size, self.target_size)
        self.state_norm = Norm(weights, f"{prefix}hidden_norm", config)
        self.layer = Layer(weights, prefix, config, attention_inputs=2 * config.hidden_size)
        self.token_norm = self.layer.input_norm
        self.norm = Norm(weights, "norm", config)
        self.norm_before_residual = norm_before_residual

    def fuse(self, target_states: Tensor) -> Tensor:
        return self.fc(target_states)

    def step(self, embeddings: Tensor, states: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        normed = self.state_norm(states)
        inputs = torch.cat([self.token_norm(embeddings), normed], -1)
        residual = normed if self.norm_before_residual else states
        return self.layer.update(residual, inputs, rotate, attend)

    def features(self, states: Tensor) -> Tensor:
        return self.norm(states)


@dataclass(frozen=True)
class MtpLayout:
    projection: str
    token_norm: str
    state_norm: str
    final_norm: str
    state_first: bool
    feeds_back_normed: bool


MIMO = MtpLayout("input_proj", "token_layernorm", "hidden_layernorm", "final_layernorm", True, True)
DEEPSEEK = MtpLayout("eh_proj", "enorm", "hnorm", "shared_head.norm", False, False)
MIMO_PREFIX = "model.mtp_layers.0."


class MtpHead(Head):
    def __init__(
        self,
        weights: Weights,
        config: DecoderConfig,
        prefix: str = MIMO_PREFIX,
        layout: MtpLayout = MIMO,
    ) -> None:
        super().__init__(config, config.hidden_size)
        size = config.hidden_size
        self.token_norm = Norm(weights, prefix + layout.token_norm, config)
        self.state_norm = Norm(weights, prefix + layout.state_norm, config)
        self.projection = weights.linear(prefix + layout.projection, size, 2 * size)
        self.layer = Layer(weights, prefix, config)
        self.norm = Norm(weights, prefix + layout.final_norm, config)
        self.layout = layout

    def fuse(self, target_states: Tensor) -> Tensor:
        return target_states

    def step(self, embeddings: Tensor, states: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        pair = [self.token_norm(embeddings), self.state_norm(states)]
        x = self.projection(torch.cat(pair[::-1] if self.layout.state_first else pair, -1))
        x = self.layer(x, rotate, attend)
        return self.norm(x) if self.layout.feeds_back_normed else x

    def features(self, states: Tensor) -> Tensor:
        return states if self.layout.feeds_back_normed else self.norm(states)
