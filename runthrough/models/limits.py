"""The longest context, and the parallel sizes, that a model's config allows."""

from collections.abc import Iterator

from runthrough.models.files import Json, number

# Servers differ in which of these they prefer.
_CONTEXT_KEYS = (
    *("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "model_max_length"),
    *("max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"),
)


def longest_context(config: Json) -> int | None:
    """Returns the most that any server derives from the config. Some derive less."""
    stated = max(filter(None, (number(config, key) for key in _CONTEXT_KEYS)), default=None)
    if stated is None:
        return None
    longest = stated
    for rope in _ropes(config):
        factor, kind = rope.get("factor"), rope.get("rope_type") or rope.get("type")
        # Llama 3's factor changes frequencies, and says nothing of the length.
        if isinstance(factor, int | float) and 1 < factor < 1e9 and kind != "llama3":
            original = number(rope, "original_max_position_embeddings") or stated
            longest = max(longest, int(original * factor))
    return longest


def _ropes(config: Json) -> Iterator[Json]:
    """Yields the settings of RoPE, of which each type of layer may have its own."""
    for key in ("rope_scaling", "rope_parameters", "yarn"):
        if isinstance(rope := config.get(key), dict):
            yield from (each for each in (rope, *rope.values()) if isinstance(each, dict))


def undivided_heads(config: Json, size: int) -> str | None:
    """Returns the heads that cannot be shared among `size` devices, in words."""
    heads = number(config, "num_attention_heads", "n_head")
    if heads and heads % size:
        return f"{heads} attention heads"
    kv_heads = number(config, "num_key_value_heads")
    # With more devices than KV heads, each head is copied to the same number of them.
    if kv_heads and kv_heads % size and size % kv_heads:
        return f"{kv_heads} KV heads"
    return None
