"""The ports that a page uses, and who listens on them."""

import errno
import http.client
import os
import re
import socket
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from runthrough.plan.steps import Step
from runthrough.run.cmd.wine import sockets as wine_sockets
from runthrough.run.cmd.wine.detection import surrounding_wine
from runthrough.run.results import Failure
from runthrough.run.traffic.watch import LOOPBACK_PORT

PROBE_SECONDS = 5.0
NOT_HTTP = 0  # in place of a status
RESERVED_VARIABLE = "RUNTHROUGH_RESERVED_PORTS"
# A server says this when it cannot have its port.
IS_TAKEN = re.compile(r"already in use|is in use|EADDRINUSE|Only one usage of each", re.IGNORECASE)

_LOOPBACK_HOSTS = ("127.0.0.1", "::1")
_LISTENING = "0A"  # a socket's state in /proc/net/tcp
_HANG_UP_SECONDS = 0.2
_PUBLISHED = re.compile(r"(?<!\S)(?:-p|--publish)[ =]\"?(?:[\d.]+:)?(\d{2,5}):\d")
_SETTING = re.compile(
    r"(?:--|\b)(?:rest[_-]|http[_-])?port(?: ?= ?| )\"?(\d{2,5})\b", re.IGNORECASE
)


def ports_in(steps: Iterable[Step], fill: Callable[[str], str] = str) -> dict[int, int]:
    """Returns the ports that the steps use, each with the first line that names it."""
    first_lines: dict[int, int] = {}
    for step in steps:
        if (step.is_run or step.writes_file) and not step.block.directive("skip"):
            for port in ports_named(fill(step.script)):
                line = next(line for line in step.lines if str(port) in fill(line.text))
                first_lines.setdefault(port, line.number)
        for wait in () if step.block.directive("skip") else step.waits:
            for port in {wait.port} - {0} | loopback_ports(fill(wait.url)):
                first_lines.setdefault(port, wait.line)
    return first_lines


def ports_named(text: str) -> set[int]:
    """Returns the host's ports that commands ask or listen on, but none inside a container."""
    in_container = re.search(r"\b(?:docker|podman)\b", text)
    found = LOOPBACK_PORT.findall(text) + (_PUBLISHED if in_container else _SETTING).findall(text)
    return {port for port in map(int, found) if 0 < port < 65536}


def loopback_ports(text: str) -> set[int]:
    """Returns the ports of the addresses in the text that are on this machine."""
    return set(map(int, LOOPBACK_PORT.findall(text)))


def proxy_ports() -> set[int]:
    """A proxy on loopback is someone else's server that the route is meant to use."""
    proxies = (value for name, value in os.environ.items() if name.lower().endswith("_proxy"))
    return loopback_ports(" ".join(proxies))


def listening_ports() -> set[int]:
    """On Linux this is far quicker than `listeners`, which looks into every process."""
    return set(_listening_sockets().values() if sys.platform == "linux" else listeners())


def _listening_sockets() -> dict[str, int]:
    """Returns the port of each, by the target of its links in /proc/PID/fd."""
    found = {}
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError), Path("/proc/net", table).open(encoding="ascii") as rows:
            for _, address, _, state, _, _, _, _, _, inode, *_ in map(str.split, rows):
                if state == _LISTENING:
                    found[f"socket:[{inode}]"] = int(address.rpartition(":")[2], 16)
    return found


def _sockets_of(process: psutil.Process) -> set[str]:
    targets = set()
    with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as links:
        for link in links:
            with suppress(OSError):  # It has just been closed.
                targets.add(str(Path(link).readlink()))
    return {target for target in targets if target.startswith("socket:")}


def listeners() -> dict[int, int | None]:
    """Returns the ports that something listens on, each with its process's id if known."""
    try:
        sockets = psutil.net_connections("tcp")
    except psutil.AccessDenied:  # macOS lists the whole machine's only for root
        return {port: each.pid for each in psutil.process_iter() for port in ports_of(each)}
    return {s.laddr.port: s.pid for s in sockets if s.status == psutil.CONN_LISTEN and s.laddr}


def ports_by_process(processes: Collection[psutil.Process]) -> dict[psutil.Process, set[int]]:
    if sys.platform == "linux":  # psutil would read the kernel's tables, 10 ms, for each process.
        held = {process: _sockets_of(process) for process in processes}
        port_of = _listening_sockets() if any(held.values()) else {}
        return {p: {port_of[each] for each in held[p] & port_of.keys()} for p in processes}
    if sys.platform != "win32":
        return {process: ports_of(process) for process in processes}
    if surrounding_wine():
        bound = wine_sockets.bound_ports({process.pid for process in processes})
        listening = set(listeners()) if any(bound.values()) else set()
        return {process: bound[process.pid] & listening for process in processes}
    # Windows lists the whole machine's sockets, even when asked for one process's.
    sockets = [s for s in psutil.net_connections("tcp") if s.status == psutil.CONN_LISTEN]
    return {p: {s.laddr.port for s in sockets if s.laddr and s.pid == p.pid} for p in processes}


def ports_of(process: psutil.Process) -> set[int]:
    try:
        sockets = process.net_connections("tcp")
    except (psutil.Error, OSError):
        return set()
    return {s.laddr.port for s in sockets if s.status == psutil.CONN_LISTEN}


def is_free(port: int) -> bool:
    """Finds out by binding, so that nothing reaches whoever has it."""
    # Each address in turn: macOS and Windows lend 127.0.0.1 while another program has 0.0.0.0.
    return not any(_is_taken(host, port) for host in ("127.0.0.1", "0.0.0.0", "::1", "::"))


def _is_taken(host: str, port: int) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            if os.name != "nt":  # or a connection that has just closed would count
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:  # else IPv6 is off, or it is a low port, which Docker could publish
        return error.errno == errno.EADDRINUSE
    return False


def holder_of(port: int) -> str:
    with suppress(psutil.Error):
        if pid := listeners().get(port):
            return f"{psutil.Process(pid).name()} (process {pid})"
    return "another program"


def port_in_use(port: int, line: int) -> Failure:
    return Failure(
        "port-in-use",
        line,
        f"port {port} is already in use by {holder_of(port)}, so no request was sent; "
        f"stop that program, or pass --share-port {port} if the page is meant to talk to it",
    )


@contextmanager
def reserved(ports: Iterable[int], on_wait: Callable[[int], None]) -> Iterator[dict[str, str]]:
    """Makes routes that need the same port take turns, even those of other processes.

    Yields variables for the route: a runner that its page starts must not wait for its own turn.
    """
    held = set(map(int, re.findall(r"\d+", os.environ.get(RESERVED_VARIABLE, ""))))
    with ExitStack() as locks:
        for port in sorted(set(ports) - held):  # one order for all, so no two wait for each other
            lock = FileLock(Path(tempfile.gettempdir(), f"runthrough-port-{port}.lock"), mode=0o666)
            with suppress(PermissionError):  # another user's file: the port check will have to do
                try:
                    locks.enter_context(lock.acquire(timeout=0))
                except Timeout:
                    on_wait(port)
                    locks.enter_context(lock.acquire())
            held.add(port)
        yield {RESERVED_VARIABLE: " ".join(map(str, held))}


def get(port: int, path: str) -> tuple[int, str]:
    """Asks a server of the route's own, with no proxy in between."""
    for host in _LOOPBACK_HOSTS:
        connection = http.client.HTTPConnection(host, port, timeout=PROBE_SECONDS)
        try:
            connection.connect()
        except OSError:
            continue
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read(4_000_000).decode(errors="replace")
        finally:
            connection.close()
    raise ConnectionRefusedError(f"nothing listens on port {port}")


def status_of(port: int, path: str) -> int | None:
    """Returns None if no server is there yet, and NOT_HTTP for one that speaks something else."""
    try:
        return get(port, path)[0]
    except ConnectionError:
        return NOT_HTTP if accepts_connections(port) else None
    except (http.client.HTTPException, TimeoutError):
        return NOT_HTTP


def accepts_connections(port: int) -> bool:
    """An open port is not enough: Docker's accepts, and then hangs up, until the server listens."""
    for host in _LOOPBACK_HOSTS:
        with suppress(OSError), socket.create_connection((host, port), _HANG_UP_SECONDS) as peer:
            try:
                return bool(peer.recv(1))
            except TimeoutError:
                return True
    return False
