"""What the rounds show of each candidate, and which one to use."""

from dataclasses import dataclass

from specserve.bench.rounds import (
    Rounds,
    accepted_by_position,
    speed_up,
    tokens_per_second,
    tokens_per_step,
)
from specserve.bench.verdict import Ratio
from specserve.tuning.candidates import NONE, Candidate
from specserve.tuning.race import LEAST_GAIN


@dataclass
class Outcome:
    name: str
    candidate: Candidate
    speed_up: Ratio
    tokens_per_second: float
    tokens_per_step: float
    by_position: list[float]
    rounds: int
    dropped: str | None  # The reason.


def rank(candidates: dict[str, Candidate], seen: Rounds, dropped: dict[str, str]) -> list[Outcome]:
    """Those that ran to the end come first, then the fastest."""
    outcomes = [
        Outcome(
            name=name,
            candidate=candidates[name],
            speed_up=speed_up(seen[NONE], rounds),
            tokens_per_second=tokens_per_second(rounds),
            tokens_per_step=tokens_per_step(rounds),
            by_position=accepted_by_position(rounds),
            rounds=len(rounds),
            dropped=dropped.get(name),
        )
        for name, rounds in seen.items()
    ]
    return sorted(outcomes, key=lambda each: (bool(each.dropped), -each.speed_up.value))


def choose(ranked: list[Outcome]) -> Outcome:
    """The fastest with a gain beyond the noise, or else no drafter."""
    gaining = (
        each
        for each in ranked
        if not each.dropped and each.speed_up.low > 1 and each.speed_up.value >= LEAST_GAIN
    )
    return next(gaining, None) or next(each for each in ranked if each.name == NONE)
