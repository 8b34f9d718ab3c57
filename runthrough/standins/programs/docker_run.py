"""The stand-in for `docker run`, for images whose program is described."""

import os
import posixpath
import re
import shlex
import time
from contextlib import suppress
from pathlib import Path

from runthrough.programs.effects import StartContainer, Volume
from runthrough.standins.notes import STATE_DIR, settings
from runthrough.standins.programs.containers import Container, Mount, all_containers
from runthrough.standins.programs.described import run_command
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.machines import Host

DAEMON_ERROR = 125


def start_container(start: StartContainer) -> None:
    if not start.is_described:
        raise CannotRun(f"the image {start.image.text} has no stand-in")
    container = Container(start, start.name.text if start.name else "", start.folder or "/")
    container.name = container.name or f"stand-in-{container.id[:6]}"
    _refuse_clashes(container)
    container.mounts = list(map(_mount, start.volumes))
    if start.detached and (pid := os.fork()):
        _wait_for_start(container, pid)
        return
    container.pid = os.getpid()
    container.save()
    if start.detached:
        _detach(container)
    run_in(container, [argument.text for argument in start.command])


def run_in(container: Container, words: list[str]) -> None:
    """Runs a command that names its program."""
    if not words:
        raise CannotRun(f"the default command of {container.start.image.text} has no stand-in")
    name = posixpath.basename(words[0])
    if name in ("sh", "bash") and len(words) == 3 and not re.search(r"[;&|<>$`]", words[2]):
        run_in(container, shlex.split(words[2].replace("\\\n", " ")))
    elif name.startswith("python") and words[1:2] == ["-m"]:
        run_in(container, words[2:])
    elif name in settings().catalog.programs:
        run_command([name, *words[1:]], container)
    else:
        raise CannotRun(f"`{name}` has no stand-in in a container")


def _refuse_clashes(container: Container) -> None:
    for other in all_containers():
        if other.name == container.name:
            raise Refusal(f"the container name `{other.name}` is already in use", DAEMON_ERROR)
        for port in other.published.keys() & container.published.keys() if other.is_running else ():
            message = f"port {port} is already allocated, to an earlier container"
            raise Refusal(message, DAEMON_ERROR)


def _mount(volume: Volume) -> Mount:
    path = STATE_DIR / "volumes" / volume.source if volume.is_named else Host().find(volume.source)
    is_roots = not (volume.is_named or path.exists() or settings().drives)
    with suppress(OSError):  # it exists, or is among the host's own folders
        path.mkdir(parents=True)
    return Mount(path, volume.target, volume.read_only, is_roots)


def _detach(container: Container) -> None:
    os.setsid()
    with container.log.open("ab") as log, Path(os.devnull).open("rb") as nothing:
        for descriptor, file in enumerate([nothing, log, log]):
            os.dup2(file.fileno(), descriptor)


def _wait_for_start(container: Container, pid: int) -> None:
    """Docker would return at once. Waiting puts a failure on the line that caused it."""
    while not any(each.id == container.id and each.listening for each in all_containers()):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended and status:
            cause = container.log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise SystemExit(f"the container exited: {cause.partition(': ')[2]}")
        if ended:
            break
        time.sleep(0.02)
    print(container.id)
