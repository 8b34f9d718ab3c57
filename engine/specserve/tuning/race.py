"""Decides after each round which candidates are worth another, from the measurements alone.

So a run that resumes from stored rounds decides as the first one did.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from specserve.bench.prompt_files import Prompt
from specserve.bench.rounds import Rounds, speed_up
from specserve.tuning.candidates import NONE

log = logging.getLogger(__name__)
ROUNDS_TO_RANK = 2
ROUNDS_TO_CONCLUDE = 4
FINALISTS = 2
OVERTIME = 1.5  # The time limit stretches by this while the answer is in doubt.
LEAST_GAIN = 1.05  # Two servers of one model differ by about this much for no reason.
CLEAR_LOSS = 0.9  # A smaller loss may be made up on the requests still to come.
# A chain also gains on kinds of request that have not come up yet, so it is the last to go.
CHAIN_BONUS = 1.1


@dataclass
class Race:
    rounds: int
    seconds: float
    chains: Collection[str] = ()
    dropped: dict[str, str] = field(default_factory=dict)  # Each with the reason.

    def __call__(self, seen: Rounds) -> list[str]:
        """The keys that go on. No drafter is among them, unless the race is over."""
        done = len(seen[NONE])
        if ROUNDS_TO_RANK <= done < self.rounds:
            self._drop_clear_losers(seen)
            self._drop_for_time(seen, done)
            if self._is_over(seen, done):
                log.info("Stopped after %d of %d rounds", done, self.rounds)
                return []
        return [NONE, *self._rivals(seen)]

    def _drop_clear_losers(self, seen: Rounds) -> None:
        running = [NONE, *self._rivals(seen)]
        leader = max(running, key=lambda key: speed_up(seen[NONE], seen[key]).value)
        for key in self._rivals(seen):
            behind = speed_up(seen[leader], seen[key])
            if behind.high < 1 and behind.value < CLEAR_LOSS:
                self._drop(key, f"slower than {leader}")

    def _drop_for_time(self, seen: Rounds, done: int) -> None:
        def promise(key: str) -> float:
            bonus = CHAIN_BONUS if key in self.chains else 1
            return speed_up(seen[NONE], seen[key]).value * bonus

        finalists = FINALISTS if done < ROUNDS_TO_CONCLUDE else 1
        for key in sorted(self._rivals(seen), key=promise)[:-finalists]:
            if self._seconds_after(seen, self.rounds - done) > self.seconds:
                self._drop(key, "time was short")

    def _is_over(self, seen: Rounds, done: int) -> bool:
        ratios = [speed_up(seen[NONE], seen[key]) for key in self._rivals(seen)]
        clear = any(each.low > 1 for each in ratios) or all(e.high < LEAST_GAIN for e in ratios)
        limit = self.seconds * (1 if clear else OVERTIME)
        return not ratios or (done >= ROUNDS_TO_CONCLUDE and self._seconds_after(seen, 1) > limit)

    def _seconds_after(self, seen: Rounds, more_rounds: int) -> float:
        spent = {key: sum(each.seconds for each in seen[key]) for key in seen}
        one_round = sum(spent[key] for key in [NONE, *self._rivals(seen)]) / len(seen[NONE])
        return sum(spent.values()) + more_rounds * one_round

    def _rivals(self, seen: Rounds) -> list[str]:
        return [key for key in seen if key != NONE and key not in self.dropped]

    def _drop(self, key: str, reason: str) -> None:
        self.dropped[key] = reason
        log.info("Dropped %s: %s", key, reason)


def spread_out(prompts: Sequence[Prompt]) -> list[Prompt]:
    """In an order of which any start spans their lengths: a file is often sorted by kind."""
    ranked = sorted(prompts, key=lambda each: len(str(each.body)))
    # Multiples of the golden ratio fill the range from 0 to 1 evenly.
    places = [(0.2 + turn * 0.618034) % 1 for turn in range(len(ranked))]
    turns = sorted(range(len(ranked)), key=places.__getitem__)
    return [prompt for _, prompt in sorted(zip(turns, ranked, strict=True))]
