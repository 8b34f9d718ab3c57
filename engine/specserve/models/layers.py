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
        self._weight = weights.vector(f"{name}.weight", size or config.hidden_size)
        self._eps = config.norm_eps
        self._root_size = math.sqrt(len(self._weight))
        self._least_length = torch.tensor(self._root_size * math.sqrt(self._eps))
        self._zero = torch.zeros(())

    def __call__(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return F.rms_norm(x, self._weight.shape, self._weight, self._eps)
        # The same in four operations. On a CPU torch's is not fused, and takes several more.
        length = torch.linalg.vector_norm(x, 2, -1, True).hypot(self._least_length)
        return torch.addcmul(self._zero, x / length, self._weight, value=self._root_size)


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
        self._frequencies: Tensor = torch.cat([-frequencies, frequencies])

    def at(self, positions: Tensor) -> Rotate:
        angles = positions[:, None, None] * self._frequencies.to(positions.device)
        cos, sin, half = angles.cos(), angles.sin(), angles.shape[-1] // 2
        return lambda x: torch.addcmul(x * cos, x.roll(half, -1), sin)


class Attention:
    def __init__(self, weights: Weights, prefix: str, config: DecoderConfig, inputs: int) -> None:
        queries, keys = config.heads * config.head_dim, config.kv_heads * config.head_dim
        self._qkv = weights.linear(
            {f"{prefix}q_proj": queries, f"{prefix}k_proj": keys, f"{prefix}v_proj": keys}, inputs
        )
        self._output = weights.linear({f"{prefix}o_proj": config.hidden_size}, queries)
        self._config = config
        self._head_norms = [
            Norm(weights, prefix + name, config, config.head_dim)
            for name in ("q_norm", "k_norm")
            if f"{prefix}q_norm.weight" in weights
        ]

    def __call__(self, x: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        heads, kv_heads = self._config.heads, self._config.kv_heads
        qkv = self._qkv(x).view(len(x), -1, self._config.head_dim)
        qk, v = qkv.split_with_sizes([heads + kv_heads, kv_heads], 1)
        if self._head_norms:
            q_norm, k_norm = self._head_norms
            qk = torch.cat([q_norm(qk[:, :heads]), k_norm(qk[:, heads:])], 1)
        q, k = rotate(qk).split_with_sizes([heads, kv_heads], 1)
        return self._output(attend(q, k, v))


class Layer:
    def __init__(
        self, weights: Weights, prefix: str, config: DecoderConfig, attention_inputs: int = 0
    ) -> None:
        hidden, inner = config.hidden_size, config.intermediate_size
        self.input_norm = Norm(weights, f"{prefix}input_layernorm", config)
        self._attention = Attention(
            weights, f"{prefix}self_attn.", config, attention_inputs or hidden
        )
        self._mlp_norm = Norm(weights, f"{prefix}post_attention_layernorm", config)
        self._gate_up = weights.linear(
            {f"{prefix}mlp.gate_proj": inner, f"{prefix}mlp.up_proj": inner}, hidden
        )
        self._down = weights.linear({f"{prefix}mlp.down_proj": hidden}, inner)

    def __call__(self, x: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        return self.update(x, self.input_norm(x), rotate, attend)

    def update(self, residual: Tensor, inputs: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        """The layer after its first norm, since EAGLE3 attends to more than its residual."""
        x = residual + self._attention(inputs, rotate, attend)
        gate, up = self._gate_up(self._mlp_norm(x)).chunk(2, -1)
        return x + self._down(F.silu(gate) * up)
