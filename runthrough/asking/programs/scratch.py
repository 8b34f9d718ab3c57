"""A throwaway place in which a program is asked: a sandbox with no network, or a bare folder."""

import os
import queue
import subprocess
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from runthrough.run.isolation.spawning import Child, Order, Spawner, Stream
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.processes import Processes
from runthrough.run.sandbox.start import sandboxed

_MOST_OUTPUT_BYTES = 1 << 20


class Scratch(ExitStack):
    """Closing it ends every process that was started in it."""

    def __init__(self, on_host: bool, needed: Iterable[Path] = ()) -> None:
        super().__init__()
        with ExitStack() as stack:
            self._workspace = workspace = stack.enter_context(closing(Workspace()))
            self.environment = workspace.environment
            self.environment |= {"PYTHONDONTWRITEBYTECODE": "1", "DO_NOT_TRACK": "1"}
            self._spawn = (
                stack.enter_context(closing(Processes(workspace, Spawner()))).start
                if on_host
                else stack.enter_context(sandboxed(workspace, needed=needed, offline=True)).spawn
            )
            self.push(stack.pop_all())

    def start(self, command: Sequence[str], output: Stream) -> Child:
        return self._spawn(Order(command, self._workspace.folder, self.environment, output, output))

    def run(self, command: Sequence[str], seconds: float) -> tuple[int, str]:
        """Returns the exit status and the output. Raises TimeoutError, and leaves it running."""
        reading, writing = os.pipe()
        with os.fdopen(writing, "wb") as output:
            child = self.start(command, output)
        assert child.stdin
        child.stdin.close()
        printed: queue.SimpleQueue[bytes] = queue.SimpleQueue()

        def read() -> None:
            with os.fdopen(reading, "rb") as pipe:
                printed.put(pipe.read(_MOST_OUTPUT_BYTES))

        threading.Thread(target=read, daemon=True).start()
        try:
            return child.wait(seconds), printed.get(timeout=seconds).decode(errors="replace")
        except (subprocess.TimeoutExpired, queue.Empty) as error:
            raise TimeoutError from error
