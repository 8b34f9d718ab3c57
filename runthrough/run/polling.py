"""Polling for something that may take a millisecond or an hour."""

import math
import time
from collections.abc import Iterator


def ticks(seconds: float = math.inf, longest_pause: float = 0.02) -> Iterator[float]:
    """Yields the time elapsed, at once and then after ever longer pauses, until `seconds` pass."""
    started = time.monotonic()
    while (elapsed := time.monotonic() - started) < seconds:
        yield elapsed
        time.sleep(min(0.001 + elapsed / 10, longest_pause))
