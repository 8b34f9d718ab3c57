"""Rotary position embeddings (RoPE), and the ways to stretch them over a longer context."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from specserve.files import Json

Rotate = Callable[[Tensor], Tensor]


class Rope:
    def __init__(self, head_dim: int, settings: Json | None) -> None:
        """With no settings, nothing rotates: the layer does not encode positions."""
        self.frequencies: Tensor = torch.zeros(head_dim // 2)
        self.score_scale = 1.0  # What attention scores are multiplied by
        if settings is None:
            return
        self.frequencies = 1.0 / settings["rope_theta"] ** (torch.arange(0, head_dim, 2) / head_dim)
        if (kind := settings["rope_type"]) != "default":
            # Each frequency lies between its old value and that value slowed by `factor`.
            kept = _KEPT[kind](self.frequencies, settings)
            self.frequencies *= kept + (1 - kept) / settings["factor"]
        if kind == "yarn":
            self.score_scale = _yarn_scale(settings) ** 2  # Once for queries and once for keys

    def at(self, positions: Tensor) -> Rotate:
        signed = torch.cat([-self.frequencies, self.frequencies]).to(positions.device)
        angles = positions[:, None, None] * signed
        cos, sin, half = angles.cos(), angles.sin(), angles.shape[-1] // 2
        return lambda x: torch.addcmul(x * cos, x.roll(half, -1), sin)


def _kept_by_llama3(frequencies: Tensor, settings: Json) -> Tensor:
    rotations: Tensor = settings["original_max_position_embeddings"] * frequencies / (2 * math.pi)
    low: float = settings["low_freq_factor"]
    high: float = settings["high_freq_factor"]
    return ((rotations - low) / (high - low)).clamp(0, 1)


def _kept_by_yarn(frequencies: Tensor, settings: Json) -> Tensor:
    """Returns a ramp from the channels that rotate often in the original context to slow ones."""
    pairs = len(frequencies)

    def pair_that_rotates(times: float) -> float:
        wavelength = settings["original_max_position_embeddings"] / times
        return pairs * math.log(wavelength / (2 * math.pi), settings["rope_theta"])

    fast = pair_that_rotates(settings.get("beta_fast") or 32)
    slow = pair_that_rotates(settings.get("beta_slow") or 1)
    if settings.get("truncate", True):
        fast, slow = math.floor(fast), math.ceil(slow)
    fast, slow = max(fast, 0), min(slow, 2 * pairs - 1)
    return 1 - ((torch.arange(pairs) - fast) / (slow - fast or 0.001)).clamp(0, 1)


def _yarn_scale(settings: Json) -> float:
    def scale(weight: float) -> float:
        return 1 + 0.1 * weight * math.log(max(settings["factor"], 1))

    if settings.get("attention_factor"):
        return float(settings["attention_factor"])
    if settings.get("mscale") and settings.get("mscale_all_dim"):
        return scale(settings["mscale"]) / scale(settings["mscale_all_dim"])
    return scale(1)


_KEPT: dict[str, Callable[[Tensor, Json], Tensor]] = {
    "linear": lambda frequencies, _: torch.zeros_like(frequencies),
    "llama3": _kept_by_llama3,
    "yarn": _kept_by_yarn,
}
