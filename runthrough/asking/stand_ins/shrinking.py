"""Shrinks any decoder, given its config and the shapes of its tensors.

Each side of a tensor is a size of the config, or a simple formula of such sizes. Two formulas often
have the same value, as `hidden_size` and `heads * head_dim` do, and a shape does not say which is
meant. So the small sizes are chosen to keep each such equality, and then it does not matter.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from runthrough.models.drafts import tapped_layers
from runthrough.models.files import Json, NotAsked, number

Shape = tuple[int, ...]
Sizes = dict[str, int]

LAYERS = 12  # Some servers take an EAGLE3 head only for a target with 10 or more.
EXPERTS = 4
# A side that no formula explains may be this long, like a convolution's kernel.
_FIXED_SIDE = 16
_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_AT_MOST = dict.fromkeys(_EXPERT_COUNTS, EXPERTS) | {
    "num_hidden_layers": LAYERS,
    "num_target_layers": LAYERS,
    "num_experts_per_tok": 2,
    "moe_k": 2,
    "n_group": 1,
    "topk_group": 1,
}
_LAYER = re.compile(r"\b((?:layers|blk)\.)(\d+)\b")
_EXPERT = re.compile(r"\bexperts\.(\d+)\b")
# The first side of these counts the experts: a router's tensors, and the experts' own if stacked.
_FOR_EACH_EXPERT = re.compile(r"\b(?:gate|router)\.|\.experts\.\D|_exps\.|gate_inp\.|exp_probs")


@dataclass(frozen=True, slots=True)
class Shrunk:
    sizes: Sizes  # These are the config's values that change.
    real_layers: int
    shapes: dict[str, Shape]  # The keys are the tensors' new names.
    real_names: dict[str, str]

    def config(self, real: Json) -> Json:
        """Returns a config with the small sizes, in its nested sections too."""
        return {key: self._value(key, value) for key, value in real.items()}

    def _value(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return self.config(value)
        if isinstance(value, list) and key.endswith("layer_ids"):  # A head reads these layers.
            return [2 + n * (LAYERS - 5) // max(len(value) - 1, 1) for n in range(len(value))]
        if isinstance(value, list) and len(value) >= self.real_layers > LAYERS:
            return value[:LAYERS] + value[self.real_layers :]
        if value and key == "final_logit_softcapping":  # The real cap would even out the logits.
            return 10_000.0
        return self.sizes.get(key, value) if value else value


def shrink(config: Json, shapes: Mapping[str, Shape], width: int) -> Shrunk:
    """`width` is the new hidden size. Raises NotAsked for an architecture that is out of reach."""
    real = {key: size for key in config if (size := number(config, key))}
    for key in ("hidden_size", "num_attention_heads", "num_hidden_layers", "vocab_size"):
        if key not in real:
            raise NotAsked(f"its config has no `{key}`, so it is no text decoder of a known kind")
    layers, experts = real["num_hidden_layers"], number(config, *_EXPERT_COUNTS)
    names = {new: name for name in shapes if (new := _new_name(name, layers))}
    leads: dict[str, Shape] = {}
    rest: dict[str, Shape] = {}
    for new, name in names.items():
        shape = shapes[name]
        is_stacked = shape[:1] == (experts,) and _FOR_EACH_EXPERT.search(name)
        leads[new] = (min(shape[0], EXPERTS),) if is_stacked else ()
        rest[new] = shape[len(leads[new]) :]
    taps = len(tapped_layers(config))
    real_sides = _sides(real, taps)
    for new, shape in rest.items():
        if odd := [side for side in shape if side > _FIXED_SIDE and side not in real_sides]:
            raise NotAsked(f"its config does not explain the size {odd[0]} of `{names[new]}`")
    used = {side for shape in rest.values() for side in shape}
    for sizes in _candidates(real, width, taps):
        both = zip(real_sides, _sides(real | sizes, taps), strict=True)
        pairs = {(old, new) for old, new in both if old in used}
        if len(small := dict(pairs)) == len(pairs):
            new_shapes = {
                name: (*leads[name], *(small.get(side, side) for side in shape))
                for name, shape in rest.items()
            }
            return Shrunk(sizes, layers, new_shapes, names)
    raise NotAsked("no small sizes keep the proportions of its tensors")


def _new_name(name: str, layers: int) -> str | None:
    """Returns None for a tensor that is left out. An MTP layer after the last one moves up."""
    if (expert := _EXPERT.search(name)) and int(expert[1]) >= EXPERTS:
        return None
    if not (layer := _LAYER.search(name)) or (index := int(layer[2])) < LAYERS:
        return name
    if index < layers:
        return None
    return name.replace(layer[0], f"{layer[1]}{index - max(layers - LAYERS, 0)}", 1)


def _sides(sizes: Sizes, taps: int) -> list[int]:
    """Returns each length that a tensor's side may have, always in the same order."""

    def size(key: str) -> int:
        return sizes.get(key, 0)

    hidden, heads = size("hidden_size"), size("num_attention_heads")
    head_dim = size("head_dim") or hidden // heads
    queries, keys = heads * head_dim, (size("num_key_value_heads") or heads) * head_dim
    sides = [size("vocab_size"), size("draft_vocab_size"), head_dim, head_dim // 2]
    # A head reads several states side by side. Queries may have a gate, or be fused with the rest.
    sides += [n * each for n in (1, 2, 3, taps) for each in (hidden, size("target_hidden_size"))]
    sides += [queries, 2 * queries, keys, queries + 2 * keys]
    sides += [n * sizes[key] for key in _inner_sizes(sizes) for n in (1, 2)]
    sides += [size("n_shared_experts") * size("moe_intermediate_size")]
    # Multi-head latent attention
    latent, value = size("kv_lora_rank"), size("v_head_dim")
    plain, rotated = size("qk_nope_head_dim"), size("qk_rope_head_dim")
    sides += [latent, latent + rotated, heads * (plain + rotated), heads * (plain + value)]
    sides += [heads * value]
    # Linear attention
    value_heads, value = size("linear_num_value_heads"), size("linear_value_head_dim")
    keys, values = size("linear_num_key_heads") * size("linear_key_head_dim"), value_heads * value
    sides += [value_heads, 2 * value_heads, value, values, 2 * keys + values, 2 * (keys + values)]
    return sides


def _inner_sizes(sizes: Sizes) -> list[str]:
    return [key for key in sizes if "intermediate_size" in key or key == "q_lora_rank"]


def _candidates(real: Sizes, width: int, taps: int) -> Iterator[Sizes]:
    """Yields small sizes, the best first. Kernels and RoPE settings prefer the real `head_dim`."""
    fixed = {key: min(real[key], most) for key, most in _AT_MOST.items() if key in real}
    fixed |= {key: width for key in ("hidden_size", "target_hidden_size") if key in real}
    multiples = [n * width for n in range(1, max(3, taps) + 1)]
    options = {key: [*multiples, real[key]] for key in _inner_sizes(real)}
    if "linear_num_value_heads" in real:
        options |= {"linear_num_key_heads": [1, 2], "linear_num_value_heads": [2, 4]}
    real_dim = real.get("head_dim") or real["hidden_size"] // real["num_attention_heads"]
    for head_dim, heads in itertools.product(dict.fromkeys([real_dim, 128, 64, 32]), range(1, 9)):
        if "head_dim" not in real and heads * head_dim != width:
            continue
        divisors = [n for n in range(1, heads + 1) if heads % n == 0]
        options["num_key_value_heads"] = divisors if "num_key_value_heads" in real else [heads]
        attention = {"num_attention_heads": heads, "head_dim": head_dim}
        for chosen in itertools.product(*options.values()):
            yield fixed | attention | dict(zip(options, chosen, strict=True))
