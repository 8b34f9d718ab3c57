"""Starting a page's programs on this machine. The sandbox starts them in its own way."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple, Protocol

import psutil

_PR_SET_CHILD_SUBREAPER = 36

Stream = IO[bytes] | int  # a file, or `subprocess.PIPE`


class Order(NamedTuple):
    """A program to start. Its standard input is always a pipe."""

    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    stdout: Stream
    stderr: Stream
    descriptors: Sequence[int] = ()  # that it inherits


class Child(Protocol):
    """The part of a `Popen` that the runner uses."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None
    stderr: IO[bytes] | None

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...


class Spawner:
    def spawn(self, order: Order) -> Child:
        """Starts it apart from the tester's terminal, so that Ctrl-C reaches the runner alone."""
        return subprocess.Popen(
            order.command,
            cwd=order.folder,
            env=order.environment,
            stdin=subprocess.PIPE,
            stdout=order.stdout,
            stderr=order.stderr,
            bufsize=0,
            pass_fds=order.descriptors,
            start_new_session=True,
            preexec_fn=_preparation(),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def adopts(self, process: psutil.Process) -> bool:
        """Returns whether the process is the route's for certain, whoever started it."""
        return False

    def pid_exists(self, pid: int) -> bool:
        """Takes an id as the page's shell gave it."""
        return psutil.pid_exists(pid)


def _preparation() -> Callable[[], None] | None:
    """Returns what a child does before it becomes its program."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

    def prepare() -> None:
        # A runner started with `&` ignores SIGINT, and its children would too.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if prctl:  # a daemon that leaves its parent then stays a descendant of this process
            prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    return None if sys.platform == "win32" else prepare
