"""The shape of a decoder, from a config with Hugging Face's keys."""

import math
from dataclasses import dataclass, replace
from typing import Any

from specserve.errors import SpecserveError
from specserve.files import Json
from specserve.models.architectures import decoder_settings, section

# The numbers that each kind of RoPE needs, besides `rope_theta`
ROPE_TYPES = {
    "default": (),
    "linear": ("factor",),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"),
    "yarn": ("factor", "original_max_position_embeddings"),
}
YARN_OPTIONS = ("attention_factor", "mscale", "mscale_all_dim", "beta_fast", "beta_slow")
ACTIVATIONS = ("silu", "gelu_pytorch_tanh")
FULL, SLIDING = "full_attention", "sliding_attention"
# These size what is built before any weight's shape can be compared with them.
LIMITS = {"num_hidden_layers": 1000, "head_dim": 65536}
# A tap is a layer whose input is read, or the layer count for the final state. This one is the
# last layer's output, before the final norm.
LAST_OUTPUT = -1


@dataclass(frozen=True)
class AttentionConfig:
    rope: Json | None  # None if the layer does not encode positions
    window: int | None = None  # A token sees this many tokens, itself among them.
    causal: bool = True  # If not, it also sees the later tokens of its pass.


@dataclass(frozen=True)
class DecoderConfig:
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    layers: int
    heads: int
    kv_heads: int
    head_dim: int
    context: int
    norm_eps: float
    rope: Json  # That of the layers without a window
    tied_embeddings: bool
    attention: tuple[AttentionConfig, ...] = ()  # For each layer. If empty, all are plain.
    activation: str = "silu"
    # The rest is Gemma's.
    query_scale: float = 1.0  # On top of the usual 1 / sqrt(head_dim)
    embedding_scale: float = 1.0
    norm_offset: float = 0.0  # Added to each norm's stored weights
    output_norms: bool = False  # Whether a block's output is normed before it is added
    logit_cap: float | None = None

    @classmethod
    def parse(cls, raw: Json, origin: object) -> "DecoderConfig":
        """Refuses what cannot be served. `origin` says where `raw` came from, for errors."""
        keys = _Keys(decoder_settings(raw, origin), origin)
        hidden_size, heads = keys.size("hidden_size"), keys.size("num_attention_heads")
        kv_heads = keys.size("num_key_value_heads", heads)
        head_dim, layers = (
            keys.size("head_dim", hidden_size // heads),
            keys.size("num_hidden_layers"),
        )
        if heads % kv_heads:
            raise SpecserveError(f"{origin}: num_key_value_heads must divide num_attention_heads")
        if head_dim % 2:
            raise SpecserveError(f"{origin}: RoPE needs an even head_dim, not {head_dim}")
        rope = _rope(keys, FULL)
        context = keys.size("max_position_embeddings", 2048)
        if rope["rope_type"] == "yarn":  # Model cards say to add it, and leave the length as it is.
            context = max(context, int(rope["factor"] * rope["original_max_position_embeddings"]))
        config = cls(
            vocab_size=keys.size("vocab_size"),
            hidden_size=hidden_size,
            intermediate_size=keys.size("intermediate_size"),
            layers=layers,
            heads=heads,
            kv_heads=kv_heads,
            head_dim=head_dim,
            context=context,
            norm_eps=keys.number("rms_norm_eps", 1e-6, above=0),
            rope=rope,
            tied_embeddings=bool(keys.get("tie_word_embeddings")),
            attention=_attention(keys, layers),
            activation=_activation(keys),
        )
        return _as_gemma(config, keys) if keys.is_gemma else config

    def attention_of(self, layer: int) -> AttentionConfig:
        return self.attention[layer] if self.attention else AttentionConfig(self.rope)

    def for_head(self, window: int | None = None) -> "DecoderConfig":
        """A head is one Llama layer of these sizes, whatever the architecture."""
        return DecoderConfig(
            vocab_size=self.vocab_size,
            hidden_size=self.hidden_size,
            intermediate_size=self.intermediate_size,
            layers=1,
            heads=self.heads,
            kv_heads=self.kv_heads,
            head_dim=self.head_dim,
            context=self.context,
            norm_eps=self.norm_eps,
            rope=self.rope,
            tied_embeddings=self.tied_embeddings,
            attention=(AttentionConfig(self.rope, window),),
            activation=self.activation,
        )


@dataclass
class _Keys:
    values: Json
    origin: object

    @property
    def is_gemma(self) -> bool:
        return bool(self.get("model_type") == "gemma3_text")

    def get(self, key: str, default: object = None) -> Any:
        return default if self.values.get(key) is None else self.values[key]

    def size(self, key: str, default: int | None = None) -> int:
        if not isinstance(value := self.get(key, default), int) or value < 1:
            raise self.needs(key, "a positive integer")
        if value > LIMITS.get(key, value):
            raise SpecserveError(f"{self.origin}: {key} is above the limit of {LIMITS[key]}")
        return value

    def number(self, key: str, default: float | None = None, above: float = -math.inf) -> float:
        value = self.get(key, default)
        if not isinstance(value, int | float) or not above < value < math.inf:
            raise self.needs(key, "a number" if above < 0 else f"a number above {above}")
        return value

    def for_each_layer(self, key: str, layers: int) -> list[Any]:
        """Empty if the key is absent. A model cut down to fewer layers may keep a longer list."""
        values = self.get(key, [])
        if not isinstance(values, list) or 0 < len(values) < layers:
            raise self.needs(key, f"a list with an entry for each of its {layers} layers")
        return values[:layers]

    def needs(self, key: str, kind: str) -> SpecserveError:
        return SpecserveError(f"{self.origin}: the config needs {key} as {kind}")


def _activation(keys: _Keys) -> str:
    key = "hidden_activation" if keys.is_gemma else "hidden_act"
    if (name := keys.get(key, "silu")) not in ACTIVATIONS:
        raise SpecserveError(f"{keys.origin}: {key} {name} is not supported")
    return str(name)


def _as_gemma(config: DecoderConfig, keys: _Keys) -> DecoderConfig:
    if keys.get("use_bidirectional_attention"):
        raise SpecserveError(
            f"{keys.origin}: a model with use_bidirectional_attention makes embeddings, not text"
        )
    cap = "final_logit_softcapping"
    return replace(
        config,
        query_scale=math.sqrt(config.head_dim / keys.number("query_pre_attn_scalar", above=0)),
        embedding_scale=math.sqrt(config.hidden_size),
        norm_offset=1.0,
        output_norms=True,
        logit_cap=keys.number(cap, above=0) if keys.get(cap) else None,
    )


def _attention(keys: _Keys, layers: int) -> tuple[AttentionConfig, ...]:
    rotates = [True] * layers
    if keys.get("model_type") == "smollm3":
        interval = keys.size("no_rope_layer_interval")
        # In spite of its name, the list has a 1 for each layer that does use RoPE.
        listed = keys.for_each_layer("no_rope_layers", layers)
        rotates = listed or [(n + 1) % interval != 0 for n in range(layers)]
    kinds = keys.for_each_layer("layer_types", layers)
    kinds = kinds or [SLIDING if _slides(keys, n, rotates[n]) else FULL for n in range(layers)]
    if others := [kind for kind in kinds if kind not in (FULL, SLIDING)]:
        raise SpecserveError(f"{keys.origin}: layers of type {others[0]} are not supported")
    window = (
        keys.size("sliding_window") if SLIDING in kinds and keys.get("sliding_window") else None
    )
    return tuple(
        AttentionConfig(_rope(keys, kind) if rotate else None, window if kind == SLIDING else None)
        for kind, rotate in zip(kinds, rotates, strict=True)
    )


def _slides(keys: _Keys, layer: int, rotates: bool) -> bool:
    """Each architecture's own rule, for a config without `layer_types`."""
    match keys.get("model_type"):
        case "mistral" | "ministral":
            return True
        case "gemma3_text":
            return (layer + 1) % keys.size("sliding_window_pattern") != 0
        case "smollm3":
            return bool(keys.get("use_sliding_window")) and not rotates
        case "qwen2" | "qwen3" | "mimo":
            return bool(keys.get("use_sliding_window")) and layer >= keys.number(
                "max_window_layers"
            )
    return False


def _rope(keys: _Keys, kind: str) -> Json:
    """transformers 5 writes `rope_parameters`; 4 wrote `rope_theta` and `rope_scaling`."""
    new, old = (section(keys.values, k, keys.origin) for k in ("rope_parameters", "rope_scaling"))
    theta = keys.get("rope_theta") or 10000.0
    if keys.is_gemma and kind == SLIDING:
        theta, old = keys.get("rope_local_base_freq"), {}
    if FULL in new or SLIDING in new:
        new = section(new, kind, keys.origin)
    rope: Json = {"rope_theta": theta, "rope_type": "default"}
    for part in (new, old):
        rope |= ({"rope_type": part["type"]} if "type" in part else {}) | part
    rope_type = str(rope["rope_type"])
    if rope_type not in ROPE_TYPES:
        raise SpecserveError(f"{keys.origin}: RoPE scaling of type {rope_type} is not supported")
    if (keys.values | rope).get("partial_rotary_factor") not in (None, 1):
        raise SpecserveError(f"{keys.origin}: models with partial_rotary_factor are not supported")
    if (key := "original_max_position_embeddings") in ROPE_TYPES[rope_type]:
        rope[key] = keys.get(key) or rope.get(key) or keys.get("max_position_embeddings")
    numbers = _Keys(rope, keys.origin)
    numbers.number("rope_theta", above=1)
    for key in (*ROPE_TYPES[rope_type], *filter(rope.get, YARN_OPTIONS)):
        numbers.number(key, above=0)
    return rope
