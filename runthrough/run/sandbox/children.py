"""The runner's end of init.py: a process that was started inside the sandbox."""

import json
import os
import re
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Literal

from runthrough.run.isolation.spawning import Order, Stream


class SandboxedChild:
    """It is used like a `Popen`, and its `pid` is the one that the host knows."""

    def __init__(self, init: socket.socket, order: Order) -> None:
        channel, far_channel = socket.socketpair()
        with far_channel, ExitStack() as far_ends:
            self.stdin, stdin = _ends_of(order.stdin, "wb", far_ends)
            self.stdout, stdout = _ends_of(order.stdout, "rb", far_ends)
            self.stderr, stderr = _ends_of(order.stderr, "rb", far_ends)
            streams = [stdin, stdout, stderr]
            descriptors = [each for each in streams if isinstance(each, int)]
            socket.send_fds(init, [b"spawn"], [far_channel.fileno(), *descriptors])
        request = {
            "command": order.command,
            "folder": str(order.folder),
            "environment": dict(order.environment),
            "terminals": [each if isinstance(each, str) else None for each in streams],
        }
        channel.sendall(json.dumps(request).encode() + b"\n")
        answer, handles, *_ = socket.recv_fds(channel, 65536, 1)
        if not handles:
            channel.close()
            raise OSError(answer.decode() or "the sandbox has ended")
        self.pid = _pid_of(handles[0])
        channel.send(b"!")
        self._status: int | None = None
        self._waiter = threading.Thread(target=self._await_status, args=(channel,), daemon=True)
        self._waiter.start()

    def poll(self) -> int | None:
        return self._status

    def wait(self, timeout: float | None = None) -> int:
        self._waiter.join(timeout)
        if self._status is None:
            raise subprocess.TimeoutExpired(str(self.pid), timeout or 0)
        return self._status

    def _await_status(self, channel: socket.socket) -> None:
        status = b""
        with channel, suppress(OSError):
            status = channel.recv(16)
        self._status = int(status or -signal.SIGKILL)


def open_pty(init: socket.socket) -> tuple[int, int, str]:
    """The sandbox has pseudo-terminals of its own, so its first process must open one."""
    channel, far_channel = socket.socketpair()
    with channel:
        with far_channel:
            socket.send_fds(init, [b"pty"], [far_channel.fileno()])
        answer, descriptors, *_ = socket.recv_fds(channel, 4096, 2)
    if not descriptors:
        raise OSError(answer.decode() or "the sandbox has ended")
    for each in descriptors:
        os.set_inheritable(each, False)
    master, slave = descriptors
    return master, slave, answer.decode()


def _ends_of(
    stream: Stream, mode: Literal["rb", "wb"], far_ends: ExitStack
) -> tuple[IO[bytes] | None, int | str]:
    """Returns the runner's end, if the stream is to be a pipe, and what the child gets."""
    if isinstance(stream, str):
        return None, stream
    if not isinstance(stream, int):
        return None, stream.fileno()
    reading, writing = os.pipe()
    near, far = (reading, writing) if mode == "rb" else (writing, reading)
    far_ends.callback(os.close, far)
    return os.fdopen(near, mode, buffering=0), far


def _pid_of(handle: int) -> int:
    details = Path(f"/proc/self/fdinfo/{handle}").read_text("ascii")
    os.close(handle)
    return int(re.findall(r"^Pid:\s+(\d+)", details, re.MULTILINE)[0])
