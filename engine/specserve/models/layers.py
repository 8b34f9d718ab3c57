"""The parts of a Llama-family layer. Tokens of all sequences lie along one axis."""

from collections.abc import Callable
from functools import partial

import torch.nn.functional as F
from torch import Tensor

from specserve.models.config import DecoderConfig
from specserve.models.rope import Rope, Rotate
from specserve.models.weights import Linear, Weights

# Queries, keys and values as [tokens, heads, head_dim] -> [tokens, heads * head_dim].
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": F.silu,
    "gelu_pytorch_tanh": partial(F.gelu, approximate="tanh"),
}


class Norm:
    def __init__(self, weights: Weights, name: str, config: DecoderConfig, size: int = 0) -> None:
        self.weight = weights.vector(f"{name}.weight", size or config.hidden_size)
        if config.norm_offset:
            self.weight = self.weight + config.norm_offset
        self._eps = config.norm_eps

    def __call__(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.weight.shape, self.weight, self._eps)


class Attention:
    def __init__(
        self, weights: Weights, prefix: str, config: DecoderConfig, inputs: int, query_scale: float
    ) -> None:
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
        self.query_scale = query_scale  # On top of the usual 1 / sqrt(head_dim)
        self._head_dim = config.head_dim

    def __call__(self, x: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        projections = (self.query, self.key, self.value)
        q, k, v = (project(x).view(len(x), -1, self._head_dim) for project in projections)
        if self.head_norms:
            q_norm, k_norm = self.head_norms
            q, k = q_norm(q), k_norm(k)
        return self.output(attend(rotate(q) * self.query_scale, rotate(k), v))


class Layer:
    """Whoever calls it rotates with its `rope`, and attends within its `window`."""

    def __init__(
        self,
        weights: Weights,
        prefix: str,
        config: DecoderConfig,
        rope: Rope,
        window: int | None,
        attention_inputs: int = 0,
    ) -> None:
        hidden, inner = config.hidden_size, config.intermediate_size
        self.rope, self.window = rope, window
        self.input_norm = Norm(weights, f"{prefix}input_layernorm", config)
        inputs, query_scale = attention_inputs or hidden, config.query_scale * rope.score_scale
        self.attention = Attention(weights, f"{prefix}self_attn.", config, inputs, query_scale)
        self.mlp_norm = Norm(weights, f"{prefix}post_attention_layernorm", config)
        self.attention_output_norm: Norm | None = None
        self.mlp_output_norm: Norm | None = None
        if config.output_norms:  # There, the same name stands for the norm of attention's output.
            self.attention_output_norm = self.mlp_norm
            self.mlp_norm = Norm(weights, f"{prefix}pre_feedforward_layernorm", config)
            self.mlp_output_norm = Norm(weights, f"{prefix}post_feedforward_layernorm", config)
        self._activation = ACTIVATIONS[config.activation]
        self.gate = weights.linear(f"{prefix}mlp.gate_proj", inner, hidden)
        self.up = weights.linear(f"{prefix}mlp.up_proj", inner, hidden)
        self.down = weights.linear(f"{prefix}mlp.down_proj", hidden, inner)

    @property
    def matrices(self) -> list[Linear]:
        attention, mlp = self.attention, [self.gate, self.up, self.down]
        return [attention.query, attention.key, attention.value, attention.output, *mlp]

    def __call__(self, x: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        return self.update(x, self.input_norm(x), rotate, attend)

    def update(self, residual: Tensor, inputs: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        """The layer after its first norm, since EAGLE3 attends to more than its residual."""
        x = residual + _normed(self.attention_output_norm, self.attention(inputs, rotate, attend))
        normed = self.mlp_norm(x)
        mlp_output = self.down(self._activation(self.gate(normed)) * self.up(normed))
        return x + _normed(self.mlp_output_norm, mlp_output)


def _normed(norm: Norm | None, x: Tensor) -> Tensor:
    return norm(x) if norm else x
