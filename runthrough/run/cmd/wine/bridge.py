"""The Linux end of bridge.c: runs the program that a Windows command named."""

import secrets
import socket
import struct
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import IO

from runthrough.run.isolation.spawning import Child
from runthrough.run.processes import end, family_of

_HEADER = struct.Struct("<cI")
_CHUNK = 65536
_LONGEST_FRAME = 1 << 20
_CANNOT_RUN = 127


@dataclass(frozen=True, slots=True)
class Call:
    """A program's start, as cmd and the C runtime parsed it."""

    program: str
    folder: str
    arguments: list[str]
    variables: dict[str, str]


class Bridge:
    """Listens on loopback. Only a caller that knows the route's password is served."""

    def __init__(self, start: Callable[[Call], Child]) -> None:
        self.exits: list[tuple[Call, int]] = []
        self._start = start
        self._password = secrets.token_hex(16)
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.variables = {
            "RUNTHROUGH_BRIDGE_PORT": str(self._socket.getsockname()[1]),
            "RUNTHROUGH_BRIDGE_PASS": self._password,
        }
        _in_background(self._accept)

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                _in_background(self._serve, _Connection(self._socket.accept()[0]))

    def _serve(self, caller: "_Connection") -> None:
        with caller.socket, suppress(OSError):
            if not secrets.compare_digest(caller.receive()[1], self._password.encode("utf-16-le")):
                return
            call = caller.receive_call()
            try:
                process = self._start(call)
            except OSError as error:
                caller.send(b"E", f"{call.program}: {error}\n".encode())
                caller.send(b"X", bytes([_CANNOT_RUN]))
                return
            listener = _in_background(_relay_input, caller, process)
            relays = [
                _in_background(_relay_output, caller, b"O", process.stdout),
                _in_background(_relay_output, caller, b"E", process.stderr),
            ]
            status = process.wait()
            for relay in relays:  # a child that it left behind may hold the pipes for ever
                relay.join(timeout=2)
            if status >= 0:
                self.exits.append((call, status))
            caller.send(b"X", bytes([status if status >= 0 else 128 - status]))
            listener.join()


class _Connection:
    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self._sending = threading.Lock()

    def send(self, kind: bytes, data: bytes) -> None:
        with self._sending:
            self.socket.sendall(_HEADER.pack(kind, len(data)) + data)

    def receive(self) -> tuple[bytes, bytes]:
        kind, size = _HEADER.unpack(self._receive_exactly(_HEADER.size))
        return kind, self._receive_exactly(size)

    def receive_call(self) -> Call:
        texts = defaultdict(list)
        while (frame := self.receive())[0] != b"G":
            texts[frame[0]].append(frame[1].decode("utf-16-le", "replace"))
        pairs = (variable.partition("=") for variable in texts[b"V"])
        variables = {name: value for name, _, value in pairs if name}
        return Call(PureWindowsPath(texts[b"P"][0]).stem, texts[b"D"][0], texts[b"A"], variables)

    def _receive_exactly(self, size: int) -> bytes:
        data = self.socket.recv(size, socket.MSG_WAITALL) if 0 < size <= _LONGEST_FRAME else b""
        if len(data) < size:
            raise ConnectionError("the caller has gone")
        return data


def _relay_input(caller: _Connection, process: Child) -> None:
    assert process.stdin
    with process.stdin, suppress(OSError):
        while True:
            data = caller.receive()[1]
            with suppress(BrokenPipeError, ValueError):
                process.stdin.write(data) if data else process.stdin.close()
    if process.poll() is None:  # `taskkill` has ended its stand-in
        end(family_of(process.pid))


def _relay_output(caller: _Connection, kind: bytes, pipe: IO[bytes]) -> None:
    with pipe, suppress(OSError):
        while data := pipe.read(_CHUNK):
            caller.send(kind, data)


def _in_background(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
