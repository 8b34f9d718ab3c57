"""Usage: python init.py DESCRIPTOR

The sandbox's first process. It starts programs as the runner asks on that socket, and reports how
each ends. No signal from inside can end it, so a page's `pkill python` is safe. When the runner
goes, so does this process, and the kernel then ends every other in the sandbox.
It imports only the standard library, so that it starts quickly.
"""

import fcntl
import json
import os
import select
import shutil
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

_MOST_DESCRIPTORS = 16


def _spawn(order: dict[str, Any], descriptors: list[int]) -> int:
    """Starts the program with each descriptor under the number that the order gives it."""
    command, environment, numbers = order["command"], order["environment"], order["numbers"]
    os.chdir(order["folder"])
    program = shutil.which(command[0], path=environment.get("PATH")) or command[0]
    # Above all those numbers, so that moving one into place overwrites no other.
    copies = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, max(numbers) + 1) for each in descriptors]
    moves = [(os.POSIX_SPAWN_DUP2, *pair) for pair in zip(copies, numbers, strict=True)]
    defaults = (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ)
    try:
        return os.posix_spawn(
            program, command, environment, file_actions=moves, setsid=True, setsigdef=defaults
        )
    finally:
        for each in copies:
            os.close(each)


def _start(channel: socket.socket, descriptors: list[int]) -> int | None:
    """Answers the order on `channel` with a handle on the new process, or with the error."""
    try:
        pid = _spawn(json.loads(channel.makefile("rb").readline()), descriptors)
    except (OSError, ValueError) as error:
        channel.send(str(error).encode())
        return None
    finally:
        for each in descriptors:
            os.close(each)
    handle = os.pidfd_open(pid)
    socket.send_fds(channel, [b"started"], [handle])
    os.close(handle)
    channel.recv(1)  # the handle tells the runner the process's id only until it is reaped
    return pid


def _reap(channels: dict[int, socket.socket]) -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if channel := channels.pop(ended[0], None):
                with channel, suppress(OSError):
                    channel.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))


def main(descriptor: str) -> None:
    runner = socket.socket(fileno=int(descriptor))
    runner.set_inheritable(False)
    with open("/proc/self/comm", "wb") as name:  # noqa: PTH123 (pathlib is slow to import)
        name.write(b"init")  # or a page would find it with `pgrep python`
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    child_ended, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    channels: dict[int, socket.socket] = {}
    runner.send(b"ready")
    while True:
        if child_ended in select.select([runner.fileno(), child_ended], [], [])[0]:
            os.read(child_ended, 4096)
            _reap(channels)
            continue
        if not (received := socket.recv_fds(runner, 1, _MOST_DESCRIPTORS)[1]):
            return
        for each in received:
            os.set_inheritable(each, False)
        channel = socket.socket(fileno=received[0])
        if pid := _start(channel, received[1:]):
            channels[pid] = channel


if __name__ == "__main__":
    main(*sys.argv[1:])
