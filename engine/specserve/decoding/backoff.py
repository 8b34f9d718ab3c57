"""Rests the drafter on text that it keeps getting wrong."""

TOLERATED_MISSES = 4  # Misses in a row that a good drafter has now and then.
LONGEST_REST = 16


class Backoff:
    def __init__(self) -> None:
        self._misses = 0
        self._rest = 0

    @property
    def resting(self) -> bool:
        return self._rest > 0

    def note_step(self, accepted: bool) -> None:
        if self.resting:
            self._rest -= 1
            return
        self._misses = 0 if accepted else self._misses + 1
        if self._misses > TOLERATED_MISSES:
            self._rest = min(2 ** (self._misses - TOLERATED_MISSES - 1), LONGEST_REST)
