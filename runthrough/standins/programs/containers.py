"""A stand-in for a container: no isolation, but its own view of paths, variables and ports."""

import os
import pickle
import posixpath
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from runthrough.programs.effects import StartContainer
from runthrough.standins.notes import STATE_DIR
from runthrough.standins.programs.errors import Refusal
from runthrough.standins.programs.machines import Host

CONTAINERS = STATE_DIR / "containers"


class Mount(NamedTuple):
    source: Path
    target: str
    read_only: bool = False
    is_roots: bool = False  # the source was missing, so Docker made it


@dataclass
class Container(Host):
    start: StartContainer
    name: str
    folder: str
    id: str = field(default_factory=lambda: secrets.token_hex(32))
    mounts: list[Mount] = field(default_factory=list)
    pid: int = 0
    listening: dict[int, int] = field(default_factory=dict)

    @property
    def published(self) -> dict[int, int]:
        """Its own ports, by the host's."""
        ports = () if self.start.shares_network else self.start.published
        return {host: inside for host, inside, _ in ports if host and inside}

    @property
    def log(self) -> Path:
        return CONTAINERS / f"{self.id}.log"

    @property
    def is_running(self) -> bool:
        with suppress(psutil.Error):
            return psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE
        return False

    def save(self) -> None:
        CONTAINERS.mkdir(exist_ok=True)
        draft = CONTAINERS / f"{self.id}.{os.getpid()}"
        draft.write_bytes(pickle.dumps(self))
        draft.replace(CONTAINERS / f"{self.id}.pickle")

    def remove(self) -> None:
        (CONTAINERS / f"{self.id}.pickle").unlink(missing_ok=True)

    def absolute(self, written: str, start: str = "") -> str:
        return "/" + posixpath.normpath(posixpath.join(start or self.folder, written)).lstrip("/")

    def find(self, written: str) -> Path:
        path = self.absolute(written)
        mount = self._mount_of(path) or Mount(CONTAINERS / self.id, "/")
        return mount.source / posixpath.relpath(path, mount.target)

    def writable(self, written: str) -> Path:
        mount = self._mount_of(self.absolute(written))
        if mount and mount.read_only:
            raise Refusal(f"cannot write {written}: {mount.target} is mounted read-only")
        if mount and mount.is_roots and not self.start.is_root:
            raise Refusal(
                f"cannot write {written}: {mount.source} did not exist, so Docker made it, and "
                "it belongs to root and not to the container's user"
            )
        return self.find(written)

    def variable(self, name: str) -> str | None:
        return self.start.variables.get(name) or None

    def about(self, written: str) -> str:
        if self._mount_of(self.absolute(written)):
            return f"{written} (on the host, {self.find(written)})"
        targets = ", ".join(mount.target for mount in self.mounts) or "none"
        return f"{written} (outside the container's mounts: {targets})"

    def ports_for(self, port: int, address: str | None) -> list[int]:
        if self.start.shares_network:
            return [port]
        is_private = address in ("localhost", "127.0.0.1")  # the container's own loopback
        hosts = [host for host, inner in self.published.items() if inner == port]
        return [0] if is_private or not hosts else hosts

    def port_reached(self, port: int) -> int:
        if not self.start.shares_network and port not in self.listening:
            raise Refusal(f"nothing listens on port {port} inside the container")
        return self.listening.get(port, port)

    def check_device(self, device: str) -> None:
        if file := self.start.lacks_device(device):
            raise Refusal(f"the container was given no {device}; it needs {file}")

    def is_listening(self, ports: dict[int, int]) -> None:
        self.listening |= ports
        self.save()

    def _mount_of(self, path: str) -> Mount | None:
        around = (m for m in self.mounts if PurePosixPath(path).is_relative_to(m.target))
        return max(around, key=lambda mount: len(mount.target), default=None)


def all_containers() -> list[Container]:
    """The newest first."""
    found: list[Container] = []
    for path in CONTAINERS.glob("*.pickle"):
        with suppress(FileNotFoundError):
            found.append(pickle.loads(path.read_bytes()))
    kept = (each for each in found if each.is_running or not each.start.removes_itself)
    return sorted(kept, key=lambda container: -container.pid)


def container_named(word: str) -> Container:
    for container in all_containers():
        if word and (container.name == word or container.id.startswith(word)):
            return container
    raise Refusal(f"No such container: {word}")
