"""Starting a page's programs on this machine. The sandbox starts them in its own way."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple, Protocol

import psutil

_PR_SET_CHILD_SUBREAPER = 36

# A stream is a file, `subprocess.PIPE`, or the path of a pseudo-terminal. The first such path
# among a program's streams becomes its controlling terminal.
Stream = IO[bytes] | int | str


class Order(NamedTuple):
    """A program to start."""

    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    stdout: Stream
    stderr: Stream
    stdin: Stream = subprocess.PIPE

    @property
    def streams(self) -> tuple[Stream, Stream, Stream]:
        return self.stdin, self.stdout, self.stderr


class Child(Protocol):
    """The part of a `Popen` that the runner uses."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None
    stderr: IO[bytes] | None

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...


class Spawner:
    init: psutil.Process | None = None  # the first process of the sandbox, if there is one

    def spawn(self, order: Order) -> Child:
        """Starts it apart from the tester's terminal, so that Ctrl-C reaches the runner alone."""
        stdin, stdout, stderr = (None if isinstance(each, str) else each for each in order.streams)
        return subprocess.Popen(
            order.command,
            cwd=order.folder,
            env=order.environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            start_new_session=True,
            preexec_fn=_preparation(order),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def open_pty(self) -> tuple[int, int, str]:
        """Returns a new pseudo-terminal's master and slave, and the path that a page can open."""
        master, slave = os.openpty()
        return master, slave, os.ttyname(slave)

    def pid_exists(self, pid: int) -> bool:
        """Takes an id as the page's shell gave it."""
        return psutil.pid_exists(pid)


def _preparation(order: Order) -> Callable[[], None] | None:
    """Returns what a child does before it becomes its program."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

    def prepare() -> None:
        # A runner started with `&` ignores SIGINT, and its children would too.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if prctl:  # a daemon that leaves its parent then stays a descendant of this process
            prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        for number, stream in enumerate(order.streams):
            if isinstance(stream, str):
                os.dup2(os.open(stream, os.O_RDWR), number)

    return None if sys.platform == "win32" else prepare
