"""Which architectures are supported, and what a config of each leaves unsaid."""

import re

from specserve.errors import SpecserveError
from specserve.files import Json

_QWEN = {"sliding_window": 4096, "max_window_layers": 28}
_MISTRAL = {"sliding_window": 4096, "num_key_value_heads": 8, "max_position_embeddings": 131072}
# By model_type, the values that transformers gives to the keys that a config omits.
DEFAULTS: dict[str, Json] = {
    "llama": {},
    "qwen2": _QWEN,
    "qwen3": _QWEN,
    "mimo": _QWEN,  # Qwen2 with an MTP layer
    "mistral": _MISTRAL,
    "ministral": _MISTRAL,
    "smollm3": {
        "num_key_value_heads": 4,
        "max_position_embeddings": 32768,
        "rope_theta": 2_000_000.0,
        "no_rope_layer_interval": 4,
        "tie_word_embeddings": True,
    },
    # The multimodal checkpoints state only what differs from these.
    "gemma3_text": {
        "vocab_size": 262208,
        "hidden_size": 2304,
        "intermediate_size": 9216,
        "num_hidden_layers": 26,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "hidden_activation": "gelu_pytorch_tanh",
        "max_position_embeddings": 131072,
        "rope_theta": 1_000_000.0,
        "rope_local_base_freq": 10_000.0,
        "query_pre_attn_scalar": 256,
        "sliding_window": 4096,
        "sliding_window_pattern": 6,
        "tie_word_embeddings": True,
    },
}
ARCHITECTURES = (*DEFAULTS, "gemma3")
EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
# Drafts for other methods, by what their configs call them. The first three build on DFlash.
OTHER_METHODS = {
    "DSpark": "dspark",
    "Domino": "domino",
    "DFlash 2": "dflash2",
    "P-EAGLE": r"\bpeagle",
    "EAGLE-1": r"\beagle(speculator|\w+forcausallm)?\b|forcausallmeagle\b",
    "Medusa": "medusa",
}


def decoder_settings(raw: Json, origin: object) -> Json:
    """The keys of the text decoder or head that `raw` describes, with the omitted ones added."""
    names = _names(raw)
    is_eagle3 = "eagle3" in names
    for method, pattern in OTHER_METHODS.items():
        if not is_eagle3 and re.search(pattern, names):
            raise unsupported_method(method, origin)
    # Heads in the speculators layout nest their layer's config, as multimodal models do.
    settings = section(raw, "transformer_layer_config", origin) or raw
    text = section(raw, "text_config", origin)
    if any(isinstance(n := (settings | text).get(key), int) and n > 1 for key in EXPERT_COUNTS):
        raise SpecserveError(
            f"{origin}: {_describe(raw)} is a mixture of experts, which is not supported"
        )
    if raw.get("quantization_config"):
        raise SpecserveError(
            f"{origin}: models with quantization_config are not supported; "
            "export the original model with --weight-format int8"
        )
    if raw.get("model_type") == "gemma3":
        tied = {key: raw[key] for key in ("tie_word_embeddings",) if raw.get(key) is not None}
        settings = text | tied | {"model_type": "gemma3_text"}
    elif is_eagle3 and settings.get("model_type") not in ("qwen2", "qwen3"):
        settings = settings | {"model_type": "llama"}  # Some name their target's type instead.
    if settings.get("model_type") not in ARCHITECTURES[:-1]:
        raise SpecserveError(
            f"{origin}: {_describe(settings)} is not supported; "
            f"these are: {', '.join(ARCHITECTURES)}"
        )
    return DEFAULTS[settings["model_type"]] | settings


def section(raw: Json, key: str, origin: object) -> Json:
    value = raw.get(key) or {}
    if not isinstance(value, dict):
        raise SpecserveError(f"{origin}: the config needs {key} as an object")
    return value


def unsupported_method(method: str, origin: object) -> SpecserveError:
    return SpecserveError(
        f"{origin} is a draft for {method}, which is not supported; "
        "use an EAGLE3, MTP or DFlash head, or a small model with the same tokenizer"
    )


def _names(raw: Json) -> str:
    """All that a config calls itself, in lower case."""
    names = [raw.get(key) for key in ("architectures", "model_type", "speculators_model_type")]
    return str([*names, *raw.keys() & {"medusa_num_heads"}]).lower()


def _describe(raw: Json) -> str:
    names, model_type = raw.get("architectures"), raw.get("model_type")
    name = names[0] if names and isinstance(names, list) else model_type
    return f"the architecture {name} (model_type {model_type})"
