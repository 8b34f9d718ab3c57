"""Watches a page's HTTP requests from the inside: `python traffic.py REAL_CURL ARGUMENT...`
stands in front of curl, and `watch_sockets` sits in the Python session.

Both note each answer's status in requests.jsonl, and hold back a request to a port that is
marked as taken. They run in the page's processes, so use the standard library alone.
"""

from __future__ import annotations

import json
import os
import re
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

LOOPBACK_PORT = re.compile(r"(?<![\w.-])(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):(\d{1,5})\b")
STATUS_LINE = re.compile(rb"^HTTP/[\d.]+ (\d{3})", re.MULTILINE)

_LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
_REQUEST_LINE = re.compile(rb"([A-Z]+) (/\S*)")
_CURL_SENDS = re.compile(r"--(?:data|json|form|request|upload-file)|-[a-zA-Z]*[dFXT]")
_CURL_COULD_NOT_CONNECT = 7


def note(folder: Path, **request: Any) -> None:
    with (folder / "requests.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps(request) + "\n")


def taken_mark(folder: Path, port: int) -> Path:
    return folder / f"{port}.taken"


def is_held_back(folder: Path, port: int) -> bool:
    taken = taken_mark(folder, port).exists()
    if taken:
        note(folder, taken_port=port)
    return taken


def run_curl(folder: Path, curl: str, arguments: list[str]) -> int:
    address = re.compile(rf"(?:https?://|(?={LOOPBACK_PORT.pattern}))\S+")
    urls = [word for word in arguments if address.fullmatch(word)]
    for url in urls:
        local = LOOPBACK_PORT.match(url.split("://", 1)[-1])
        if local and is_held_back(folder, int(local[1])):
            return _CURL_COULD_NOT_CONNECT
    headers = folder / f"curl-{os.getpid()}.headers"
    first = 1 if arguments[:1] in (["-q"], ["--disable"]) else 0  # it works nowhere but first
    command = [curl, *arguments[:first], "--dump-header", str(headers), *arguments[first:]]
    process = subprocess.Popen(command, close_fds=False)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: process.send_signal(number))
    status = process.wait()
    answers = STATUS_LINE.findall(headers.read_bytes()) if headers.exists() else []
    headers.unlink(missing_ok=True)
    # More answers than addresses come of redirects and retries, where the last one counts.
    count = len(urls) if len(urls) == len(answers) else 1
    reads = not any(map(_CURL_SENDS.match, arguments))
    for url, answer in zip(urls[-count:], answers[-count:], strict=False):
        note(folder, url=url, status=int(answer), reads=reads, noticed=status != 0)
    return status if status >= 0 else 128 - status


def watch_sockets() -> None:
    """Sees plain HTTP on loopback below any client library: requests, httpx, urllib, aiohttp."""
    folder = Path(os.environ["RUNTHROUGH_REQUESTS"])
    peers: weakref.WeakKeyDictionary[socket.socket, str] = weakref.WeakKeyDictionary()
    waiting: weakref.WeakKeyDictionary[socket.socket, tuple[str, bool]] = (
        weakref.WeakKeyDictionary()
    )

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "socket.connect" or not isinstance(address := arguments[1], tuple):
            return
        if address[0] in _LOOPBACK and isinstance(arguments[0], socket.socket):
            if is_held_back(folder, address[1]):
                raise ConnectionRefusedError(f"port {address[1]} belongs to another program")
            peers[arguments[0]] = f"http://{address[0]}:{address[1]}"

    def sending(original: Callable[..., Any]) -> Callable[..., Any]:
        def send(self: socket.socket, data: Any, *flags: int) -> Any:
            if self in peers and (line := _REQUEST_LINE.match(bytes(data[:2000]))):
                waiting[self] = peers[self] + line[2].decode("latin-1"), line[1] == b"GET"
            return original(self, data, *flags)

        return send

    def receiving(original: Callable[..., Any]) -> Callable[..., Any]:
        def receive(self: socket.socket, first: Any, *rest: int) -> Any:
            result = original(self, first, *rest)
            if self in waiting:
                data = result if isinstance(result, bytes) else bytes(memoryview(first)[:result])
                if (line := STATUS_LINE.match(data)) and int(line[1]) >= 200:
                    url, reads = waiting.pop(self)
                    note(folder, url=url, status=int(line[1]), reads=reads)
            return result

        return receive

    sys.addaudithook(on_event)
    wrappers = {"send": sending, "sendall": sending, "recv": receiving, "recv_into": receiving}
    for name, wrap in wrappers.items():
        setattr(socket.socket, name, wrap(getattr(socket.socket, name)))


if __name__ == "__main__":
    sys.exit(run_curl(Path(os.environ["RUNTHROUGH_REQUESTS"]), sys.argv[1], sys.argv[2:]))
