"""Compiles a new grammar in a process of its own first.

A few bytes of schema can make the compiler run for minutes, fill the memory or overflow its stack.
None of that can be stopped in a thread of the server. This file is also that process's program.
"""

import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache

CPU_SECONDS = 3
WALL_SECONDS = 20  # A busy machine is no fault of the schema. On Windows this is the only limit.
MEMORY_BYTES = 2**29
STACK_BYTES = 2**20  # Less than the server's threads have, on any system.


class TooComplexError(Exception):
    """Raised and not returned, so that a timeout on a busy machine is not remembered."""


@lru_cache(maxsize=256)
def problem_with(source: str) -> str:
    """The compiler's complaint, or nothing."""
    command = [sys.executable, "-P", __file__]
    try:
        done = subprocess.run(
            command, input=source.encode(), capture_output=True, timeout=WALL_SECONDS, check=True
        )
    except subprocess.SubprocessError as error:
        raise TooComplexError from error
    return done.stdout.decode()


def _compile_standard_input() -> None:
    from concurrent.futures import ThreadPoolExecutor

    from llguidance import LLMatcher, LLTokenizer

    def complaint() -> str:
        matcher = LLMatcher(LLTokenizer("byte"), sys.stdin.buffer.read().decode(), log_level=0)
        matcher.compute_bitmask()
        return matcher.get_error()

    if sys.platform != "win32":
        import resource

        for kind, limit in (
            (resource.RLIMIT_CPU, CPU_SECONDS),
            (resource.RLIMIT_DATA, MEMORY_BYTES),
            (resource.RLIMIT_CORE, 0),
        ):
            with suppress(ValueError):  # The limit is lower already.
                resource.setrlimit(kind, (limit, limit))
    threading.stack_size(STACK_BYTES)
    sys.stdout.buffer.write(ThreadPoolExecutor().submit(complaint).result().encode())


if __name__ == "__main__":
    _compile_standard_input()
