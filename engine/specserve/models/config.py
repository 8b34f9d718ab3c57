"""The shape of a decoder, from a config with Hugging Face's keys."""

from dataclasses import dataclass

from specserve.errors import SpecserveError
from specserve.files import Json

# MiMo is Qwen2 with an MTP layer.
ARCHITECTURES = ("llama", "qwen2", "qwen3", "mimo")
ROPE_TYPES = ("default", "linear", "llama3")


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
    rope: Json
    tied_embeddings: bool

    @classmethod
    def parse(cls, raw: Json, origin: object) -> "DecoderConfig":
        """`origin` says where `raw` came from, for errors."""
        _refuse_unsupported(raw, origin)

        def size(key: str, default: int | None = None) -> int:
            value = default if raw.get(key) is None else raw[key]
            if not isinstance(value, int) or value < 1:
                raise SpecserveError(f"{origin}: the config needs {key} as a positive integer")
            return value

        hidden_size, heads = size("hidden_size"), size("num_attention_heads")
        kv_heads = size("num_key_value_heads", heads)
        head_dim, norm_eps = size("head_dim", hidden_size // heads), raw.get("rms_norm_eps", 1e-6)
        if heads % kv_heads:
            raise SpecserveError(f"{origin}: num_key_value_heads must divide num_attention_heads")
        if head_dim % 2:
            raise SpecserveError(f"{origin}: RoPE needs an even head_dim, not {head_dim}")
        if not isinstance(norm_eps, int | float):
            raise SpecserveError(f"{origin}: the config needs rms_norm_eps as a number")
        return cls(
            vocab_size=size("vocab_size"),
            hidden_size=hidden_size,
            intermediate_size=size("intermediate_size"),
            layers=size("num_hidden_layers"),
            heads=heads,
            kv_heads=kv_heads,
            head_dim=head_dim,
            context=size("max_position_embeddings", 2048),
            norm_eps=norm_eps,
            rope=_rope(raw, origin),
            tied_embeddings=bool(raw.get("tie_word_embeddings")),
        )


def _refuse_unsupported(raw: Json, origin: object) -> None:
    if raw.get("model_type") not in ARCHITECTURES:
        name = (raw.get("architectures") or [raw.get("model_type")])[0]
        raise SpecserveError(
            f"{origin}: the architecture {name} (model_type {raw.get('model_type')}) "
            f"is not supported; these are: {', '.join(ARCHITECTURES)}"
        )
    for key in ("use_sliding_window", "quantization_config"):
        if raw.get(key):
            raise SpecserveError(f"{origin}: models with {key} are not supported")
    if raw.get("hidden_act", "silu") != "silu":
        raise SpecserveError(f"{origin}: hidden_act {raw['hidden_act']} is not supported")


def _rope(raw: Json, origin: object) -> Json:
    rope = {"rope_theta": raw.get("rope_theta") or 10000.0}
    rope |= raw.get("rope_parameters") or raw.get("rope_scaling") or {}
    kind = rope.setdefault("rope_type", rope.get("type", "default"))
    if kind not in ROPE_TYPES:
        raise SpecserveError(f"{origin}: RoPE scaling of type {kind} is not supported")
    return rope
