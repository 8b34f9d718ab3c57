"""Compares servers in rounds, in each of which every side answers the same requests.

`bench --compare`, `sweep` and `tune` all take their turns and compute their figures here.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import TypeVar

from specserve.bench.measurement import Measurement
from specserve.bench.verdict import Ratio

Rounds = dict[str, list[Measurement]]  # By side, then round.
Side = TypeVar("Side")


def in_turn_order(sides: Iterable[Side], round_number: int) -> list[Side]:
    """Reverses every other round, so that a drift in the machine's speed favours no side."""
    return list(sides)[:: -1 if round_number % 2 else 1]


def throughput(measurement: Measurement) -> float:
    """Returns tokens per second, including the time to read the prompts."""
    return measurement.tokens_per_second


def decoding_speed(measurement: Measurement) -> float:
    """Returns one user's tokens per second after the first token, or 0 if all came at once."""
    gap = measurement.per_token_ms
    return 1000 / gap.mean if gap and gap.mean else 0.0


def speed_up(
    baseline: Sequence[Measurement],
    candidate: Sequence[Measurement],
    speed: Callable[[Measurement], float] = throughput,
) -> Ratio:
    """Uses only the rounds that the candidate ran, since `tune` may drop it early."""
    return Ratio.of(list(map(speed, baseline[: len(candidate)])), list(map(speed, candidate)))


def tokens_per_second(rounds: Sequence[Measurement]) -> float:
    return sum(each.output_tokens for each in rounds) / sum(each.seconds for each in rounds)


def tokens_per_step(rounds: Sequence[Measurement]) -> float:
    """Averages over all the decoding steps of several rounds."""
    accepted = steps = 0.0
    for each in rounds:
        if (found := each.acceptance) and found.accepted:
            accepted += found.accepted
            steps += found.accepted / (found.tokens_per_step - 1)
        else:
            steps += each.output_tokens - each.requests
    return 1 + accepted / steps if steps else 1.0


def accepted_by_position(rounds: Sequence[Measurement]) -> list[float]:
    """Averages over all the drafts of several rounds."""
    seen = [each.acceptance for each in rounds if each.acceptance]
    columns = zip_longest(*(each.by_position for each in seen), fillvalue=0.0)
    return [fmean(column, [each.drafts for each in seen]) for column in columns]
