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
        self.query_norm, self.key_norm = (
            Norm(weights, prefix + name, config, config.head_dim)
            if f"{prefix}q_norm.weight" in weights
            else None
            for name in ("q_norm", "k_norm")
        )
        self.query_scale = query_scale  # On top of the usual 1 / sqrt(head_dim)
        self._head_dim = config.head_dim

    def __call__(self, x: Tensor, rotate: Rotate, attend: Attend) -> Tensor:
        q = _normed(self.query_norm, self._by_head(self.query(x)))
        return self.output(attend(rotate(q) * self.query_scale, *self.keys_and_values(x, rotate)))

    def keys_and_values(self, x: Tensor, rotate: Rotate) -> tuple[Tensor, Tensor]:
        k = _normed(self.key_norm, self._by_head(self.key(x)))
        return rotate(k), self._by_head(self.value(x))

    def _by_head(self, x: Tensor) -> Tensor:
        return x.view(len(x), -1, self._head_dim)


class Layer:
    """Whoever calls it rotates with its `rope`, and attends as `window` and `causal` say."""

    def __init__(
        self,
        weights: Weights,
        prefix: str,
        config: DecoderConfig,
        rope: Rope,
        window: int | None,
        attention_inputs: int = 0,
        causal: bool = True,
    ) -> None:
        hidden, inner = config.hidden_size, config.intermediate_size
        self.rope, self.window, self.causal = rope, window, causal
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


def layer_stack(weights: Weights, prefix: str, config: DecoderConfig) -> list[Layer]:
    layers, ropes = [], dict[str, Rope]()
    for index in range(config.layers):
        attention, name = config.attention_of(index), f"{prefix}{index}."
        # Layers with equal settings share a Rope, so that its angles are not computed again.
        rope = ropes.setdefault(str(attention.rope), Rope(config.head_dim, attention.rope))
        layers.append(Layer(weights, name, config, rope, attention.window, causal=attention.causal))
    return layers


def _normed(norm: Norm | None, x: Tensor) -> Tensor:
    return norm(x) if norm else x
