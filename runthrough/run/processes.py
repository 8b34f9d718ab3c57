"""Starting a route's processes, knowing them from everyone else's, and ending them."""

import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

import psutil

from runthrough.run.isolation.spawning import Child, Order, Spawner
from runthrough.run.isolation.workspace import ROUTE_VARIABLE, Workspace
from runthrough.run.polling import ticks

JOB_VARIABLE = "RUNTHROUGH_JOB"
GRACE_SECONDS = 5.0


class Processes:
    """A process is the route's if it descends from one that is, or carries the route's mark."""

    def __init__(self, workspace: Workspace, spawner: Spawner) -> None:
        self.pid_exists = spawner.pid_exists
        self._workspace = workspace
        self.spawner = spawner
        self._owned: set[psutil.Process] = set()  # compared by id and start time
        self._others = set(psutil.process_iter())
        self._lock = threading.Lock()
        self._closed = False

    def start(self, order: Order) -> Child:
        with self._lock:
            if self._closed:
                raise OSError("the route has ended")
            child = self.spawner.spawn(order)
            with suppress(psutil.Error):
                self._own(psutil.Process(child.pid))
        return child

    def alive(self) -> set[psutil.Process]:
        with self._lock:
            self._owned = set(filter(is_alive, self._owned))
            newcomers = set(psutil.process_iter()) - self._others - self._owned
            for process in newcomers:
                (self._own if self._is_ours(process) else self._others.add)(process)
            return set(filter(is_alive, self._owned))

    def _own(self, process: psutil.Process) -> None:
        self._owned.add(process)
        with suppress(psutil.Error):
            self._workspace.record([process.pid, process.create_time()])

    def _is_ours(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            ancestor = process.parent()
            while ancestor and ancestor not in self._owned and ancestor not in self._others:
                ancestor = ancestor.parent()
            if ancestor in self._owned or (ancestor and ancestor == self.spawner.init):
                return True
        return variable_of(process, ROUTE_VARIABLE) == self._workspace.id

    def close(self) -> None:
        with self._lock:
            self._closed = True
        end(self.alive())
        # Whatever those started while they were ending gets no grace.
        for _ in range(10):
            if not (late := self.alive()):
                return
            _kill(late)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def variable_of(process: psutil.Process, name: str) -> str | None:
    try:
        return process.environ().get(name)
    except (psutil.Error, OSError):
        return None


def name_of(process: psutil.Process) -> str:
    try:
        return process.name()
    except (psutil.Error, OSError):  # the second under Wine
        return ""


def family_of(pid: int) -> set[psutil.Process]:
    try:
        process = psutil.Process(pid)
        return {process, *process.children(recursive=True)}
    except psutil.Error:
        return set()


def interrupt(processes: Iterable[psutil.Process]) -> None:
    """Sends the signal of Ctrl-C, and then ends the processes that survive it."""
    processes = set(processes)
    if sys.platform != "win32":  # there, Ctrl-C goes to a whole console and not to a process
        processes = _signal_and_wait(processes, signal.SIGINT, 2 * GRACE_SECONDS)
    end(processes)


def end(processes: Iterable[psutil.Process]) -> None:
    _kill(_signal_and_wait(set(processes), signal.SIGTERM, GRACE_SECONDS))


def _kill(processes: set[psutil.Process]) -> None:
    _signal_and_wait(processes, getattr(signal, "SIGKILL", signal.SIGTERM), GRACE_SECONDS)


def _signal_and_wait(
    processes: set[psutil.Process], number: int, seconds: float
) -> set[psutil.Process]:
    """Returns the survivors. It reaps none, so that each `Popen` still learns its status."""
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
    for _ in ticks(seconds):
        processes = set(filter(is_alive, processes))
        if not processes:
            break
    return processes
