"""What a request asks of decoding, and what a deployment fixes."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from specserve.drafters.plan import Plan
from specserve.sampling.settings import Sampling

if TYPE_CHECKING:
    from specserve.decoding.grammar import Grammar


class Thinking(Enum):
    """Says whether a reply is inside a thought."""

    POSSIBLE = auto()  # The reply may start with one.
    OPEN = auto()
    OVER = auto()  # The rest is the answer. A model that cannot think starts here.


@dataclass(frozen=True)
class Request:
    prompt: list[int]
    max_tokens: int
    sampling: Sampling = field(default_factory=Sampling)
    plan: Plan = field(default_factory=Plan)
    end_tokens: frozenset[int] = frozenset()
    stop: tuple[str, ...] = ()
    thinking: Thinking = Thinking.OVER
    top_logprobs: int | None = None  # None asks for no log probabilities at all.
    record_steps: bool = False
    grammar: "Grammar | None" = None
    shown_tokens: frozenset[int] = frozenset()  # The special tokens that count as text.
    prediction: list[int] = field(default_factory=list)
    prediction_plan: Plan = field(default_factory=Plan)


@dataclass(frozen=True)
class Limits:
    cache_bytes: int = 4 * 10**9
    max_running: int = 64
    max_waiting: int = 256
    prefill_tokens: int = 256  # In one step, over all prompts.
    prefix_caching: bool = True
