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
from typing import IO

from runthrough.run.spawning import Order, Stream


class SandboxedChild:
    """It is used like a `Popen`, and its `pid` is the one that the host knows."""

    def __init__(self, init: socket.socket, order: Order) -> None:
        channel, far_channel = socket.socketpair()
        with far_channel, ExitStack() as far_ends:
            reading, writing = os.pipe()
            far_ends.callback(os.close, reading)
            self.stdin: IO[bytes] | None = os.fdopen(writing, "wb", buffering=0)
            self.stdout, output = _ends_of(order.stdout, far_ends)
            self.stderr, errors = _ends_of(order.stderr, far_ends)
            descriptors = [far_channel.fileno(), reading, output, errors, *order.descriptors]
            socket.send_fds(init, [b"!"], descriptors)
        request = {
            "command": order.command,
            "folder": str(order.folder),
            "environment": dict(order.environment),
            "numbers": [0, 1, 2, *order.descriptors],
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


def _ends_of(stream: Stream, far_ends: ExitStack) -> tuple[IO[bytes] | None, int]:
    """Returns the runner's end, if the stream is to be a pipe, and the child's descriptor."""
    if not isinstance(stream, int):
        return None, stream.fileno()
    reading, writing = os.pipe()
    far_ends.callback(os.close, writing)
    return os.fdopen(reading, "rb", buffering=0), writing


def _pid_of(handle: int) -> int:
    details = Path(f"/proc/self/fdinfo/{handle}").read_text("ascii")
    os.close(handle)
    return int(re.findall(r"^Pid:\s+(\d+)", details, re.MULTILINE)[0])
