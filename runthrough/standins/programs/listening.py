"""A stand-in for a server takes its ports on loopback, and answers until it is ended."""

import errno
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from http.server import ThreadingHTTPServer

from runthrough.standins.programs.api import Api, Handler, Served
from runthrough.standins.programs.disk import Disk
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.flags import USAGE_ERROR, Flags


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


def listen(flags: Flags, disk: Disk, models: Callable[[], dict[str, Served]]) -> None:
    http, other = (_port(flags.role_or_default(role)) for role in ("port", "other_port"))
    if http == other:
        raise Refusal(f"port {http} cannot serve two protocols", USAGE_ERROR)
    api = Api(flags.description, models, flags.role_values("api_key"))
    reachable = {}
    for port, speaks in ((http, api), (other, None)):
        for host_port in disk.ports_for(port, flags.role_or_default("bind")) if port else ():
            server = _bind(host_port, speaks)
            reachable[port] = server.server_port
            threading.Thread(target=server.serve_forever, daemon=True).start()
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # a client may leave in mid-answer
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    names = ", ".join(models()) or "no model"
    print(f"A stand-in for {flags.description.name} serves {names} on port {http or other}.")
    sys.stdout.flush()
    disk.is_listening(reachable)
    threading.Event().wait()


def _port(text: str | None) -> int:
    if text and not (text.isdigit() and int(text) < 65536):
        raise Refusal(f"`{text}` is not a port", USAGE_ERROR)
    return int(text or 0)


def _bind(port: int, api: Api | None) -> _Server:
    try:
        return _Server(("127.0.0.1", port), partial(Handler, api))
    except PermissionError as error:
        raise CannotRun(f"port {port} is below 1024, which the sandbox does not allow") from error
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        raise Refusal(
            f"port {port} is already in use by an earlier server; the page must stop that one, "
            "or mark with `stop-servers` where the reader presses Ctrl+C"
        ) from error
