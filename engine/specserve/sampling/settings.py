"""How a request samples, and which filters a deployment has."""

from dataclasses import dataclass, field
from enum import StrEnum


class SamplingMode(StrEnum):
    """Which filters a deployment has. Each that it drops saves work on every sampled token."""

    FULL = "FULL"
    NO_TOPK = "NO_TOPK"
    NO_TOPP = "NO_TOPP"
    NO_TOPK_NO_TOPP = "NO_TOPK_NO_TOPP"

    @property
    def has_top_k(self) -> bool:
        return "NO_TOPK" not in self

    @property
    def has_top_p(self) -> bool:
        return "NO_TOPP" not in self


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    top_k: int = 0  # 0 is off.
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int = 0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    logit_bias: dict[int, float] = field(default_factory=dict)

    @property
    def greedy(self) -> bool:
        return self.temperature < 1e-5  # Dividing by less would overflow.
