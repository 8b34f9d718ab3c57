"""Lets a command clean up when it is told to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """Treats SIGTERM as Ctrl+C. Python would exit at once, and leave servers and partial files."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # No other gets signals.
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, previous)
        yield
