"""A route is cleared away however it is stopped."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


@contextmanager
def cleaning_up() -> Iterator[ExitStack]:
    """Yields a stack that closes on any request to stop, and that a second one cannot cut short."""
    requests: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        requests.append(number)
        if len(requests) == 1 and not is_closing:
            raise KeyboardInterrupt

    is_closing = False
    with _handling_stop_signals(stop), ExitStack() as stack:
        try:
            yield stack
        finally:
            is_closing = True
    if requests:
        raise KeyboardInterrupt


@contextmanager
def _handling_stop_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    can_handle = threading.current_thread() is threading.main_thread()
    # `nohup` asks, by ignoring SIGHUP, that the run outlive its terminal.
    numbers = [n for n in _STOP_SIGNALS if can_handle and signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
