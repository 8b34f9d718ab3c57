"""The parts of a Llama-family layer. Tokens of all sequences lie along one axis."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.models.config import DecoderConfig
from specserve.models.weights import Weights

Rotate = Callable[[Tensor], Tensor]
# Queries, keys and values as [tokens, heads, head_dim] -> [tokens, heads * head_dim].
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


class Norm:
    def __init__(self, weights: Weights, name: str, config: DecoderConfig, size: int = 0) -> None:
        self.weight = weights.vector(f"{name}.weight", size or config.hidden_size)
        self._eps = config.norm_eps

    def __call__(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.weight.shape, self.weight, self._eps)


class Rope:
    def __init__(self, config: DecoderConfig) -> None:
        rope, size = config.rope, config.head_dim
        frequencies = 1.0 / rope["rope_theta"] ** (torch.arange(0, size, 2) / size)
        if rope["rope_type"] == "linear":
            frequencies /= rope["factor"]
        elif rope["rope_type"] == "llama3":
            turns = rope["original_max_position_embeddings"] * frequencies / (2 * math.pi)
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            kept = ((turns - low) / (high - low)).clamp(0, 1)
            frequencies *= kept + (1 - kept) / rope["factor"]
        self.frequencies: Tensor = frequencies

    def at(self, positions: Tensor) -> Rotate:
        signed = torch.cat([-self.frequencies, self.frequencies]).to(positions.device)
        angles = positions[:, None, None] * signed
        cos, sin, half = angles.cos(), angles.sin(), angles.shape[-1] // 2
        return lambda x: torch.addcmul(x * cos, x.roll(half, -1), sin)


class Attention:
    def __init__(self, weights: Weights, prefix: str, config: DecoderConfig, inputs: int) -> None:
        queries, keys = config.heads * config.head_dim, config.kv_heads * config.head_dim
        self.query = weights.linear(f"{prefix}q_proj", queries, inputs)
        self.key = weights.linear(f"{prefix}k_proj", keys, inputs)
        self.value = weights.linear(f"{prefix}v_proj", keys, inputs)
        self.output = weights.linear(f"{prefix}o_proj", config.hidden_size, queries)
        self.head_norms = [
            Norm(weights, prefix + name, config, config.head_dim)
            for name in ("q_norm", "k_norm")
            if f"{prefix}q_norm.weight" in weights
        ]
        self._head_dim = config.head_dim

    def __call__(self, x: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        projections = (self.query, self.key, self.value)
        q, k, v = (project(x).view(len(x), -1, self._head_dim) for project in projections)
        if self.head_norms:
            q_norm, k_norm = self.head_norms
            q, k = q_norm(q), k_norm(k)
        return self.output(attend(rotate(q), rotate(k), v))


class Layer:
    def __init__(
        self, weights: Weights, prefix: str, config: DecoderConfig, attention_inputs: int = 0
    ) -> None:
        hidden, inner = config.hidden_size, config.intermediate_size
        self.input_norm = Norm(weights, f"{prefix}input_layernorm", config)
        self.attention = Attention(
            weights, f"{prefix}self_attn.", config, attention_inputs or hidden
        )
        self.mlp_norm = Norm(weights, f"{prefix}post_attention_layernorm", config)
        self.gate = weights.linear(f"{prefix}mlp.gate_proj", inner, hidden)
        self.up = weights.linear(f"{prefix}mlp.up_proj", inner, hidden)
        self.down = weights.linear(f"{prefix}mlp.down_proj", hidden, inner)

    def __call__(self, x: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        return self.update(x, self.input_norm(x), rotate, attend)

    def update(self, residual: Tensor, inputs: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        """The layer after its first norm, since EAGLE3 attends to more than its residual."""
        x = residual + self.attention(inputs, rotate, attend)
        normed = self.mlp_norm(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))
