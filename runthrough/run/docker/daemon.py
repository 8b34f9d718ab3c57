"""Reaching the user's Docker daemon, wherever their settings and current context say it is."""

import socket
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import docker
from docker.errors import DockerException

from runthrough.run.isolation.workspace import find_program

# The SDK lets the errors of `requests` through, and those are OSErrors.
DAEMON_ERRORS = (DockerException, OSError)


class Stream(Protocol):
    """The part of a socket that the filter uses."""

    def recv(self, size: int, /) -> bytes: ...
    def sendall(self, data: bytes, /) -> None: ...
    def shutdown(self, how: int, /) -> None: ...
    def close(self) -> None: ...


def connect() -> docker.APIClient | None:
    """Returns a client of the daemon, if there is one that answers."""
    try:
        return docker.from_env(timeout=120).api
    except DAEMON_ERRORS:
        return None


def inspect_image(api: docker.APIClient, image: str) -> dict[str, Any]:
    return dict(api.inspect_image(image))  # type: ignore[no-untyped-call]


def socket_of(api: docker.APIClient) -> Path | None:
    """Returns None for a daemon that is reached by TCP, SSH or a named pipe."""
    path = getattr(api.get_adapter(api.base_url), "socket_path", None)
    return Path(path).resolve() if path else None


class Daemon:
    def __init__(self, api: docker.APIClient) -> None:
        self.api = api
        self.socket = socket_of(api)

    @cached_property
    def info(self) -> dict[str, Any]:
        return dict(self.api.info())

    @property
    def shares_our_kernel(self) -> bool:
        """Returns whether it runs on this Linux, and not in a virtual machine or elsewhere."""
        is_local = sys.platform == "linux" and self.socket is not None
        return is_local and self.info["OperatingSystem"] != "Docker Desktop"

    def dial(self) -> Stream:
        """Opens a connection that carries plain HTTP."""
        if self.socket is None:
            return _Tunnel()
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(self.socket))
        except OSError:
            connection.close()
            raise
        return connection


class _Tunnel:
    """A connection made by Docker's own client, which knows TLS, SSH and named pipes."""

    def __init__(self) -> None:
        command = [find_program("docker") or "docker", "system", "dial-stdio"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._input: Any = self._process.stdin
        self._output: Any = self._process.stdout

    def recv(self, size: int, /) -> bytes:
        return bytes(self._output.read1(size))

    def sendall(self, data: bytes, /) -> None:
        self._input.write(data)
        self._input.flush()

    def shutdown(self, how: int, /) -> None:
        if how == socket.SHUT_RDWR:
            self._process.kill()
        self._input.close()

    def close(self) -> None:
        with suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)
        self._process.wait()
        self._output.close()
