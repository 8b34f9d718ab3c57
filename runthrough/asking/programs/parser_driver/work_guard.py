"""Stopping a program that starts to work before it has parsed its words."""

from __future__ import annotations

import os
import sys
import threading
from pathlib import Path
from typing import Any

from .attempt import Attempt, is_importing

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Python's audit events.
_CHANGE_FILES = {
    *("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.truncate", "os.link", "os.symlink"),
    *("os.chmod", "os.chown", "os.utime", "shutil.rmtree", "sqlite3.connect"),
}
_START_PROGRAMS = {
    *("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile"),
    *("os.fork", "os.forkpty", "_winapi.CreateProcess"),
}
_USE_NETWORK = {
    *("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"),
    *("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"),
}
_SEND_SIGNALS = {"os.kill", "os.killpg"}
_WATCHED = _CHANGE_FILES | _START_PROGRAMS | _USE_NETWORK | _SEND_SIGNALS | {"open"}


def install(attempt: Attempt, is_sandboxed: bool) -> None:
    # Logs and caches go there, and are thrown away.
    scratch = [Path(os.path.realpath(each)) for each in (Path.home(), os.environ["TMPDIR"])]

    def is_scratch(path: Any) -> bool:
        if not isinstance(path, (str, bytes, os.PathLike)) or path in (os.devnull, ":memory:"):
            return True
        real = Path(os.path.realpath(os.fsdecode(path)))
        return any(folder in (real, *real.parents) for folder in scratch)

    def work_in(event: str, details: tuple[Any, ...]) -> str:
        if event in _CHANGE_FILES or (event == "open" and details[2] & _WRITING):
            paths = details[: 1 if event == "open" else 2]
            return "" if all(map(is_scratch, paths)) else "changes files"
        if event in _START_PROGRAMS:
            return "starts another program"
        if event in _SEND_SIGNALS:
            return "signals a process"
        return "uses the network" if event in _USE_NETWORK else ""

    def audit(event: str, details: tuple[Any, ...]) -> None:
        if event not in _WATCHED:  # Most are not, and each call of `id` is an event.
            return
        if not (work := work_in(event, details)):
            return
        if threading.current_thread() is threading.main_thread() and not is_importing():
            attempt.give_up(f"it {work} before it parses its words")
        # Libraries probe the machine as they are imported, and expect that this may fail.
        if not is_sandboxed:
            raise PermissionError(f"an import that {work} needs the sandbox")

    sys.addaudithook(audit)
