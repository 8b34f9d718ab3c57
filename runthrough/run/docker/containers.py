"""Following the containers that a route starts: their ports, their logs and how they end."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runthrough.run.docker.calls import Refusal
from runthrough.run.docker.daemon import DAEMON_ERRORS
from runthrough.run.docker.filter import Filter
from runthrough.run.docker.scope import Scope
from runthrough.run.isolation.workspace import Workspace, find_program
from runthrough.run.polling import ticks
from runthrough.run.results import NeedsMachineNetwork
from runthrough.run.servers.ports import listeners
from runthrough.syntax.guessing import UNIX_SHELLS

LOG_CHUNKS = 2000


@dataclass(eq=False)
class Container:
    id: str
    name: str
    line: int  # of the command that created it
    binds: dict[str, Path]  # folders of the host, by where they appear inside
    locate: Callable[[Path], Path]  # says where the runner can read such a folder
    page: str = ""
    started: float = field(default_factory=time.monotonic)
    is_at_prompt: bool = False  # its own command is a shell that reads the terminal
    # A client has attached to it. Its settings say so even after `create` or `compose up -d`.
    attached: bool = False
    was_stopped: bool = False
    exit_status: int | None = None
    chunks: deque[bytes] = field(default_factory=lambda: deque(maxlen=LOG_CHUNKS))
    follower: threading.Thread | None = None

    @property
    def has_crashed(self) -> bool:
        """Returns whether it failed by itself, with no attached `docker run` to report that."""
        return bool(self.exit_status) and not self.was_stopped and not self.attached

    def log(self) -> str:
        if self.exit_status is not None and self.follower:
            self.follower.join(timeout=2)
        return b"".join(self.chunks.copy()).decode(errors="replace")

    def empty_binds(self) -> dict[str, Path]:
        """Docker makes a missing source as an empty folder, so these are likely mistakes."""
        return {inside: path for inside, path in self.binds.items() if _is_empty(self.locate(path))}


class Containers:
    """The route's containers, which are those that were made through its filter."""

    def __init__(self, workspace: Workspace, has_own_network: bool) -> None:
        self.line, self.page = 0, ""  # of the command now running
        self._has_own_network, self._was_refused = has_own_network, False
        self._known: dict[str, Container] = {}
        self._lock = threading.Lock()
        self._view = workspace.view
        self._scope: Scope | None = None  # until the page first uses Docker
        # On Windows the filter takes a port, which is not worth opening without Docker.
        is_needed = os.name != "nt" or find_program("docker") is not None
        self._filter = Filter(workspace, self._start_watching) if is_needed else None

    def check_network(self) -> None:
        if self._was_refused:
            raise NeedsMachineNetwork  # That is where the daemon publishes its ports.

    def all(self) -> list[Container]:
        with self._lock:
            return list(self._known.values())

    def running(self) -> list[Container]:
        return [container for container, _ in self._summaries()]

    def refresh(self) -> None:
        """Waits for the news of those that have just ended, which comes by another connection."""
        running = self.running()
        for container in self.all():
            is_due = container.follower and container not in running
            for _ in ticks(5 if is_due else 0):
                if container.exit_status is not None:
                    break

    def published_ports(self) -> dict[int, Container]:
        self._await_starts()
        published: dict[int, Container] = {}
        for container, summary in self._summaries():
            with suppress(*DAEMON_ERRORS):
                published |= dict.fromkeys(self._host_ports(summary), container)
        return published

    def close(self) -> None:
        if self._scope:
            with suppress(*DAEMON_ERRORS):
                self._events.close()
        if self._filter:
            self._filter.close()

    def remove(self, container: Container) -> None:
        assert self._scope
        container.was_stopped = True
        self._scope.remove_container(container.id)

    def _start_watching(self, scope: Scope) -> None:
        if self._has_own_network:  # The route has not waited for its turn at the machine's ports.
            self._was_refused = True
            raise Refusal("The route starts again on the machine's network", 503)
        self._ports_before = set(listeners())
        filters = {"type": "container", "label": scope.label_filter}
        self._events = scope.api.events(decode=True, filters=filters)
        self._scope = scope
        threading.Thread(target=self._watch, daemon=True).start()

    def _await_starts(self) -> None:
        """The daemon opens a container's ports before it lists it as running."""
        for container in self.all():
            if self._scope and not container.follower:
                with suppress(*DAEMON_ERRORS):
                    self._scope.api.inspect_container(container.id)  # answered after the start

    def _summaries(self) -> list[tuple[Container, dict[str, Any]]]:
        """Returns each running container, with what the daemon lists about it."""
        with suppress(*DAEMON_ERRORS):
            summaries = self._scope.own("container", running=True) if self._scope else []
            return [(known, each) for each in summaries if (known := self._adopt(each["Id"]))]
        return []

    def _host_ports(self, summary: dict[str, Any]) -> list[int]:
        assert self._scope
        if summary["HostConfig"]["NetworkMode"] != "host":
            mappings = (port for port in summary["Ports"] or [] if port["Type"] == "tcp")
            return [port["PublicPort"] for port in mappings if "PublicPort" in port]
        table = self._scope.api.top(summary["Id"])
        rows = table["Processes"] or []  # null while the container starts or ends
        pids = {int(row[table["Titles"].index("PID")]) for row in rows}
        # Only root learns whose a socket is. For others, a new port of no known owner is taken.
        return [
            port
            for port, pid in listeners().items()
            if pid in pids or (pid is None and port not in self._ports_before)
        ]

    def _watch(self) -> None:
        with suppress(*DAEMON_ERRORS):
            for event in self._events:
                action, actor = event["Action"], event["Actor"]
                if action not in ("create", "attach", "start", "kill", "die"):
                    continue
                if (container := self._adopt(actor["ID"])) is None:
                    continue
                if action == "attach":
                    container.attached = True
                elif action == "start" and not container.has_crashed:  # else `--restart` hides it
                    container.exit_status, container.was_stopped = None, False
                    container.follower = threading.Thread(
                        target=self._follow_log, args=(container,), daemon=True
                    )
                    container.follower.start()
                elif action == "kill":
                    container.was_stopped = True
                elif action == "die":
                    container.exit_status = int(actor["Attributes"].get("exitCode", 1))

    def _follow_log(self, container: Container) -> None:
        """Keeps the log as it is written, since `--rm` takes it away with the container."""
        assert self._scope
        container.chunks.clear()
        with suppress(*DAEMON_ERRORS):
            for chunk in self._scope.api.logs(container.id, stream=True, follow=True):
                container.chunks.append(chunk)

    def _adopt(self, container_id: str) -> Container | None:
        assert self._scope
        with self._lock, suppress(*DAEMON_ERRORS):
            if container_id not in self._known:
                assert self._filter
                details = self._filter.present(self._scope.api.inspect_container(container_id))
                binds = [mount for mount in details["Mounts"] if mount["Type"] == "bind"]
                self._known[container_id] = Container(
                    container_id,
                    details["Name"].lstrip("/"),
                    self.line,
                    binds={mount["Destination"]: Path(mount["Source"]) for mount in binds},
                    locate=self._view.locate,
                    page=self.page,
                    is_at_prompt=_is_at_prompt(details),
                )
        return self._known.get(container_id)


def _is_empty(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and folder.is_dir() and not any(folder.iterdir())


def _is_at_prompt(details: dict[str, Any]) -> bool:
    is_shell = details["Path"].rpartition("/")[2] in UNIX_SHELLS
    has_script = not set(details["Args"]) <= {"-l", "-i", "--login"}
    return is_shell and not has_script and details["Config"]["AttachStdin"]
