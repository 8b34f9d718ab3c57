"""A Python prompt that a page has opened, as `python manage.py shell` does, becomes its session."""

import os
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from runthrough.run.isolation.spawning import Child
from runthrough.run.polling import ticks

if TYPE_CHECKING:
    from runthrough.run.console import Console

_STARTUP_SECONDS = 30


class OpenPrompt:
    """It is used like the `Popen` of a driver. Its shell exits when the interpreter does."""

    def __init__(self, pid: int, shell: Child) -> None:
        self.pid = pid
        self.stdin: IO[bytes] | None = None
        self.stdout: IO[bytes] | None = None
        self.stderr: IO[bytes] | None = None
        self.poll, self.wait = shell.poll, shell.wait

    def start_driver(self, console: "Console", driver: Path, pipe: Path) -> None:
        """Types the line that runs the driver there, which then takes its jobs from `pipe`."""
        os.mkfifo(pipe)
        serve = f"__import__('runpy').run_path({str(driver)!a})['serve']"
        console.type(f"{serve}(open({str(pipe)!a}, 'rb'), {str(pipe.parent)!a}, globals())")
        for _ in ticks(_STARTUP_SECONDS):
            with suppress(OSError):  # This fails until the driver has opened its end.
                descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
                os.set_blocking(descriptor, True)
                self.stdin = os.fdopen(descriptor, "wb", buffering=0)
                return
        raise OSError("the Python prompt that the page opened does not answer")
