"""Usage: python init.py DESCRIPTOR

The sandbox's first process. It starts programs as the runner asks on that socket, and reports how
each ends. No signal from inside can end it, so a page's `pkill python` is safe. When the runner
goes, so does this process, and the kernel then ends every other in the sandbox.
It imports only the standard library, so that it starts quickly.
"""

import json
import os
import select
import shutil
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

_MOST_DESCRIPTORS = 4  # a channel for the answer, and three standard streams


def _spawn(order: dict[str, Any], descriptors: list[int]) -> int:
    """Starts the program. Each standard stream is a terminal, or else the next descriptor."""
    command, environment = order["command"], order["environment"]
    os.chdir(order["folder"])
    program = shutil.which(command[0], path=environment.get("PATH")) or command[0]
    given = iter(descriptors)
    actions = [
        (os.POSIX_SPAWN_OPEN, number, path, os.O_RDWR, 0)
        if path
        else (os.POSIX_SPAWN_DUP2, next(given), number)
        for number, path in enumerate(order["terminals"])
    ]
    defaults = (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ)
    return os.posix_spawn(
        program, command, environment, file_actions=actions, setsid=True, setsigdef=defaults
    )


def _send_pty(channel: socket.socket) -> None:
    with channel:
        try:
            ends = os.openpty()
        except OSError as error:
            channel.send(str(error).encode())
            return
        socket.send_fds(channel, [os.ttyname(ends[1]).encode()], ends)
    for each in ends:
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
        request, received, *_ = socket.recv_fds(runner, 16, _MOST_DESCRIPTORS)
        if not received:
            return
        for each in received:
            os.set_inheritable(each, False)
        channel = socket.socket(fileno=received[0])
        if request == b"pty":
            _send_pty(channel)
        elif pid := _start(channel, received[1:]):
            channels[pid] = channel


if __name__ == "__main__":
    main(*sys.argv[1:])
