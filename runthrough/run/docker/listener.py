"""The address at which a route's Docker clients connect, and a thread for each connection."""

import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from runthrough.run.docker.relay import Gate, Relay
from runthrough.run.isolation.workspace import PREFIX, ROUTE_VARIABLE
from runthrough.run.processes import variable_of

HAS_UNIX_SOCKETS = os.name != "nt"
MAX_SOCKET_PATH_BYTES = 103  # on macOS; Linux allows 107
LAST_CALLS_SECONDS = 30.0


def shortcut_of(route_id: str) -> Path:
    """Returns the place of a link to the socket's folder, for when that has too long a path."""
    return Path("/tmp", f"{PREFIX}{route_id}")


class Listener:
    def __init__(self, path: Path, route_id: str, gate: Gate) -> None:
        self._route_id, self._gate = route_id, gate
        self._relays: dict[Relay, threading.Thread] = {}
        self._is_closing = False
        if HAS_UNIX_SOCKETS:
            path.unlink(missing_ok=True)  # of a kept route
            if len(os.fsencode(path)) > MAX_SOCKET_PATH_BYTES:
                shortcut_of(route_id).symlink_to(path.parent)
                path = shortcut_of(route_id) / path.name
            self._server = socket.create_server(str(path), family=socket.AF_UNIX)
            path.chmod(0o666)  # for any user in a container; on the host, its folder is private
            self.address = f"unix://{path}"
        else:
            self._server = socket.create_server(("127.0.0.1", 0))
            self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        """Returns once no call is under way, so that nothing is made after the clean-up."""
        self._is_closing = True
        # A connection is the one thing that wakes `accept` on every system.
        with suppress(OSError), socket.socket(self._server.family) as waker:
            waker.connect(self._server.getsockname())
            self._acceptor.join()
        self._server.close()
        relays, deadline = self._relays.copy(), time.monotonic() + LAST_CALLS_SECONDS
        for relay, thread in relays.items():
            while thread.is_alive() and time.monotonic() < deadline:
                relay.cancel()
                thread.join(0.1)

    def _accept(self) -> None:
        while not self._is_closing:
            with suppress(ConnectionError):
                client, _ = self._server.accept()
                relay = Relay(client, self._gate)
                thread = threading.Thread(target=self._serve, args=(client, relay), daemon=True)
                self._relays[relay] = thread
                thread.start()

    def _serve(self, client: socket.socket, relay: Relay) -> None:
        try:
            with client:
                if HAS_UNIX_SOCKETS or self._is_from_route(client):
                    relay.serve()
        finally:
            del self._relays[relay]

    def _is_from_route(self, client: socket.socket) -> bool:
        """Any user or web page can reach a port, so the process at the other end is checked."""
        with suppress(psutil.Error, OSError):
            ends = (client.getpeername(), client.getsockname())
            for each in psutil.net_connections("tcp4"):
                if (each.laddr, each.raddr) == ends and each.pid:
                    return variable_of(psutil.Process(each.pid), ROUTE_VARIABLE) == self._route_id
        return False
