"""Watches a page's HTTP requests from the inside: `python watch.py CURL ARGUMENT...` stands in
front of curl, and `watch_sockets` sits in the page's own Python programs.

Both note each answer's status in requests.jsonl, and hold back a request to a port that is
marked as taken. They run in the page's processes, so use the standard library alone.
"""

from __future__ import annotations

import json
import linecache
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

LOOPBACK_PORT = re.compile(r"(?<![\w.-])(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):(\d{1,5})\b")
STATUS_LINE = re.compile(rb"^HTTP/[\d.]+ (\d{3})", re.MULTILINE)

_LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
_REQUEST_LINE = re.compile(rb"([A-Z]+) (/\S*)")
_CURL_SENDS = re.compile(r"--(?:data|json|form|request|upload-file)|-[a-zA-Z]*[dFXT]")
_CURL_DUMPS = re.compile(r"--dump-header$|-[#fgGiIkLNOsSv46]*D(.*)")
_CURL_TELLS_STATUS = re.compile(
    r"%\{(?:http|response)_code\}|^(?:-[a-zA-Z]*[iI]|--head|--include)$"
)
_CURL_COULD_NOT_CONNECT = 7
_CURL_FAILED_ON_STATUS = 22
_STREAMS = {"-": "stdout", "/dev/stdout": "stdout", "/dev/stderr": "stderr", "%": "stderr"}

_RAISING_CLIENTS = ("urllib.request", "openai.", "anthropic.")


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


def hub_ports(environment: Mapping[str, str]) -> set[int]:
    """A hub on loopback is meant to be used, and its clients probe it for files that it lacks."""
    return set(map(int, LOOPBACK_PORT.findall(environment.get("HF_ENDPOINT", ""))))


def run_curl(folder: Path, curl: str, arguments: list[str]) -> int:
    address = re.compile(rf"(?:https?://|(?={LOOPBACK_PORT.pattern}))\S+")
    urls = [word for word in arguments if address.fullmatch(word)]
    for url in urls:
        local = LOOPBACK_PORT.match(url.split("://", 1)[-1])
        if local and is_held_back(folder, int(local[1])):
            return _CURL_COULD_NOT_CONNECT
    status, answers = _curl_with_answers(folder, curl, arguments)
    # More answers than addresses come of redirects and retries, where the last one counts.
    count = len(urls) if len(urls) == len(answers) else 1
    is_piped = stat.S_ISFIFO(os.fstat(1).st_mode)
    details = {
        "reads": not any(map(_CURL_SENDS.match, arguments)),
        "noticed": status == _CURL_FAILED_ON_STATUS,
        "hands_on_status": is_piped and any(map(_CURL_TELLS_STATUS.search, arguments)),
    }
    named = urls[-count:] or ["curl's address"]
    for url, answer in zip(named, answers[-count:]):  # noqa: B905 (the page's Python may be old)
        note(folder, url=url, status=int(answer), **details)
    return status if status >= 0 else 128 - status


def _curl_with_answers(folder: Path, curl: str, arguments: list[str]) -> tuple[int, list[bytes]]:
    """curl writes headers to one place only, so where the page names one they are read there."""
    own, target = folder / f"curl-{os.getpid()}.headers", os.devnull
    for word, following in zip(arguments, arguments[1:] + [""]):  # noqa: B905, RUF005
        if dump := _CURL_DUMPS.match(word):
            target = dump[1] or following
    if target == os.devnull:
        target = str(own)
        end = arguments.index("--") if "--" in arguments else len(arguments)
        end = min([end, *(n for n, word in enumerate(arguments) if word in ("--next", "-:"))])
        first = end if os.devnull in arguments else int(arguments[:1] in (["-q"], ["--disable"]))
        arguments = [*arguments[:first], "--dump-header", target, *arguments[first:]]
    stream = _STREAMS.get(target)
    pipes: dict[str, Any] = {stream: subprocess.PIPE} if stream else {}
    process = subprocess.Popen([curl, *arguments], close_fds=False, bufsize=0, **pipes)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: process.send_signal(number))
    answers = []
    if stream:
        with getattr(process, stream) as pipe, suppress(BrokenPipeError):
            while chunk := pipe.read(65536):
                answers += STATUS_LINE.findall(chunk)
                with open(getattr(sys, stream).fileno(), "wb", closefd=False) as onward:
                    onward.write(chunk)
    status = process.wait()
    if not stream and Path(target).is_file():
        answers = STATUS_LINE.findall(Path(target).read_bytes())
    own.unlink(missing_ok=True)
    return status, answers


def _real_curl(folder: Path, usual: str) -> str:
    """Returns the curl that the page's PATH leads to, past any route's shim for it."""
    entries = os.environ.get("PATH", "").split(os.pathsep)
    path = os.pathsep.join(each for each in entries if not each.endswith("/runner/shims"))
    if os.environ.get("CURL_HOME") == str(folder):
        del os.environ["CURL_HOME"]  # those settings are for a curl that comes past this script
    return os.environ.pop("RUNTHROUGH_CURL", "") or shutil.which("curl", path=path) or usual


def watch_sockets() -> None:
    """Sees plain HTTP on loopback below any client library: requests, httpx, urllib, aiohttp."""
    folder = Path(os.environ["RUNTHROUGH_REQUESTS"])
    peers: weakref.WeakKeyDictionary[socket.socket, str] = weakref.WeakKeyDictionary()
    waiting: weakref.WeakKeyDictionary[socket.socket, dict[str, Any]] = weakref.WeakKeyDictionary()

    def connecting(original: Callable[..., Any]) -> Callable[..., Any]:
        def connect(self: socket.socket, address: Any) -> Any:
            is_local = isinstance(address, tuple) and address[0] in _LOOPBACK
            if is_local and address[1] not in hub_ports(os.environ) and _callers()[0]:
                if is_held_back(folder, address[1]):
                    raise ConnectionRefusedError(f"port {address[1]} belongs to another program")
                peers[self] = f"http://{address[0]}:{address[1]}"
            return original(self, address)

        return connect

    def sending(original: Callable[..., Any]) -> Callable[..., Any]:
        def send(self: socket.socket, data: Any, *flags: int) -> Any:
            if self in peers and (line := _REQUEST_LINE.match(bytes(data[:2000]))):
                own, raises = _callers()
                waiting[self] = {
                    "url": peers[self] + line[2].decode("latin-1"),
                    "reads": line[1] == b"GET",
                    "noticed": raises,
                    "source": "".join(row for name in own for row in linecache.getlines(name)),
                }
            return original(self, data, *flags)

        return send

    def receiving(original: Callable[..., Any]) -> Callable[..., Any]:
        def receive(self: socket.socket, first: Any, *rest: int) -> Any:
            result = original(self, first, *rest)
            if self in waiting:
                data = result if isinstance(result, bytes) else bytes(memoryview(first)[:result])
                if (line := STATUS_LINE.match(data)) and int(line[1]) >= 200:
                    request, status = waiting.pop(self), int(line[1])
                    if status < 400:  # The source is of use only in judging an error.
                        del request["source"]
                    note(folder, status=status, **request)
            return result

        return receive

    wrappers = {"connect": connecting, "send": sending, "sendall": sending}
    for name, wrap in {**wrappers, "recv": receiving, "recv_into": receiving}.items():
        setattr(socket.socket, name, wrap(getattr(socket.socket, name)))


def _callers() -> tuple[set[str], bool]:
    """Returns the page's own files on the stack, and whether a client that raises is there too.

    With no such file, the request is an installed program's, which judges its own answers.
    """
    root = str(Path(os.environ["RUNTHROUGH_REQUESTS"]).parent.parent)
    own, raises = set(), False
    frame: FrameType | None = sys._getframe()
    while frame:
        name, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        is_pages = name.startswith(root) and "-packages" not in name
        if is_pages or (module == "__main__" and sys.argv[0] != "-m" and not _is_installed(name)):
            own.add(name)
        raises |= module.startswith(_RAISING_CLIENTS)
        frame = frame.f_back
    return own, raises


def _is_installed(name: str) -> bool:
    return "-packages" in name or name.startswith((sys.base_prefix + os.sep + "lib", _HERE))


_HERE = str(Path(__file__).parent)


if __name__ == "__main__":
    requests = Path(os.environ["RUNTHROUGH_REQUESTS"])
    sys.exit(run_curl(requests, _real_curl(requests, sys.argv[1]), sys.argv[2:]))
