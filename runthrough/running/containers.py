"""Finding the containers that a route starts, keeping their logs, and removing them."""

import json
import os
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException

from runthrough.running.ports import listeners
from runthrough.running.workspace import Workspace, find_program
from runthrough.shells.guessing import UNIX_SHELLS

LOG_CHUNKS = 2000

# The SDK lets the errors of `requests` through, and those are OSErrors.
_DAEMON_ERRORS = (DockerException, OSError)


def connect() -> docker.APIClient | None:
    """A client of the Docker daemon, if there is one that answers."""
    if find_program("docker") is None:
        return None
    try:
        return docker.from_env(timeout=120).api
    except _DAEMON_ERRORS:
        return None


@dataclass(eq=False)
class Container:
    id: str
    name: str
    line: int  # of the command that created it
    binds: dict[str, Path]  # folders of the host, by where they appear inside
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
    def crashed(self) -> bool:
        """Whether it failed by itself, with no `docker run` in the foreground to say so."""
        return bool(self.exit_status) and not self.was_stopped and not self.attached

    def log(self) -> str:
        if self.exit_status is not None and self.follower:
            self.follower.join(timeout=2)
        return b"".join(self.chunks.copy()).decode(errors="replace")

    def empty_binds(self) -> dict[str, Path]:
        """Docker makes a missing source as an empty folder, so these are likely mistakes."""
        return {
            inside: source
            for inside, source in self.binds.items()
            if os.access(source, os.R_OK) and source.is_dir() and not any(source.iterdir())
        }


class Containers:
    """The route's containers.

    The page's commands are not rewritten to add a label. Instead the route's Docker client is
    configured with a `noProxy` entry that no real host has, and the client copies that into the
    environment of every container that it, or Compose, creates. A page may set that variable
    itself, so `ftpProxy` carries the mark too, unless the page uses FTP.
    """

    def __init__(self, workspace: Workspace, uses_ftp: bool) -> None:
        self.line, self.page = 0, ""  # of the command now running
        self._known: dict[str, Container] = {}
        self._lock = threading.Lock()
        self._mark = _mark_of(workspace.id)
        self._ports_before = set(listeners())
        self._api = connect()
        if self._api:
            folder = workspace.private / "docker"
            _write_client_config(folder, self._mark, uses_ftp)
            workspace.environment["DOCKER_CONFIG"] = str(folder)
            self._events = self._api.events(decode=True, filters={"type": "container"})
            threading.Thread(target=self._watch, daemon=True).start()

    def all(self) -> list[Container]:
        with self._lock:
            return list(self._known.values())

    def running(self) -> list[Container]:
        with suppress(*_DAEMON_ERRORS):
            summaries = self._api.containers() if self._api else []
            return list(filter(None, (self._adopt(summary["Id"]) for summary in summaries)))
        return []

    def refresh(self) -> None:
        """Waits for the news of those that have just ended, which comes by another connection."""
        running, deadline = self.running(), time.monotonic() + 5
        for container in self.all():
            is_due = container.follower and container not in running
            while is_due and container.exit_status is None and time.monotonic() < deadline:
                time.sleep(0.02)

    def published_ports(self) -> dict[int, Container]:
        published: dict[int, Container] = {}
        with suppress(*_DAEMON_ERRORS):
            for summary in self._api.containers() if self._api else []:
                if container := self._adopt(summary["Id"]):
                    published |= dict.fromkeys(self._host_ports(summary), container)
        return published

    def close(self) -> None:
        if self._api is None:
            return
        with suppress(*_DAEMON_ERRORS):
            self._events.close()
        with suppress(*_DAEMON_ERRORS):
            for summary in self._api.containers(all=True):
                if container := self._adopt(summary["Id"]):
                    self.remove(container)
        self._api.close()

    def remove(self, container: Container) -> None:
        assert self._api
        container.was_stopped = True
        with suppress(*_DAEMON_ERRORS):
            self._api.remove_container(container.id, force=True, v=True)
        # Under `--rm` the daemon may be removing it already, which refuses us but takes a moment.
        deadline = time.monotonic() + 30
        while self._inspect(container.id) and time.monotonic() < deadline:
            time.sleep(0.1)

    def _host_ports(self, summary: dict[str, Any]) -> list[int]:
        assert self._api
        if summary["HostConfig"]["NetworkMode"] != "host":
            mappings = (port for port in summary["Ports"] or [] if port["Type"] == "tcp")
            return [port["PublicPort"] for port in mappings if "PublicPort" in port]
        table = self._api.top(summary["Id"])
        pids = {int(row[table["Titles"].index("PID")]) for row in table["Processes"]}
        # Only root learns whose a socket is. For others, a new port of no known owner is taken.
        return [
            port
            for port, pid in listeners().items()
            if pid in pids or (pid is None and port not in self._ports_before)
        ]

    def _watch(self) -> None:
        with suppress(*_DAEMON_ERRORS):
            for event in self._events:
                action, actor = event["Action"], event["Actor"]
                if action not in ("create", "attach", "start", "kill", "die"):
                    continue
                if (container := self._adopt(actor["ID"])) is None:
                    continue
                if action == "attach":
                    container.attached = True
                elif action == "start" and not container.crashed:  # else `--restart` hides it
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
        assert self._api
        container.chunks.clear()
        with suppress(*_DAEMON_ERRORS):
            for chunk in self._api.logs(container.id, stream=True, follow=True):
                container.chunks.append(chunk)

    def _adopt(self, container_id: str) -> Container | None:
        with self._lock:
            if container_id not in self._known:
                details = self._inspect(container_id)
                if not details or not _has_mark(details, self._mark):
                    return None
                binds = [mount for mount in details["Mounts"] if mount["Type"] == "bind"]
                self._known[container_id] = Container(
                    container_id,
                    details["Name"].lstrip("/"),
                    self.line,
                    binds={mount["Destination"]: Path(mount["Source"]) for mount in binds},
                    page=self.page,
                    is_at_prompt=_is_at_prompt(details),
                )
            return self._known[container_id]

    def _inspect(self, container_id: str) -> dict[str, Any] | None:
        assert self._api
        try:
            details: dict[str, Any] = self._api.inspect_container(container_id)
        except _DAEMON_ERRORS:
            return None
        return details


def remove_marked(route_id: str) -> None:
    if api := connect():
        with api:
            for summary in api.containers(all=True):
                with suppress(*_DAEMON_ERRORS):
                    if _has_mark(api.inspect_container(summary["Id"]), _mark_of(route_id)):
                        api.remove_container(summary["Id"], force=True, v=True)


def _mark_of(route_id: str) -> str:
    return f"runthrough-{route_id}.invalid"


def _has_mark(details: dict[str, Any], mark: str) -> bool:
    return any(mark in variable for variable in details["Config"]["Env"] or [])


def _is_at_prompt(details: dict[str, Any]) -> bool:
    is_shell = details["Path"].rpartition("/")[2] in UNIX_SHELLS
    has_script = not set(details["Args"]) <= {"-l", "-i", "--login"}
    return is_shell and not has_script and details["Config"]["AttachStdin"]


def _write_client_config(folder: Path, mark: str, uses_ftp: bool) -> None:
    """The tester's own client settings (contexts, plugins, proxies), with the mark added."""
    original = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    folder.mkdir(mode=0o700)
    config: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        config = json.loads((original / "config.json").read_bytes())
    for name in ("contexts", "cli-plugins", "buildx"):
        if (original / name).is_dir():
            with suppress(OSError):  # Windows lets few users make links
                (folder / name).symlink_to(original / name, target_is_directory=True)
    proxies = config.setdefault("proxies", {})
    proxies.setdefault("default", {})
    for settings in proxies.values():
        settings["noProxy"] = ",".join(filter(None, [settings.get("noProxy"), mark]))
        if not uses_ftp:
            settings.setdefault("ftpProxy", f"http://{mark}")
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
