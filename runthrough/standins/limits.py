"""Keeps a sandbox within its memory and its number of processes.

A control group would need rights that most users lack, and the kernel's own limits hold for one
process at a time and not at all for root. So the sandbox is measured from outside.
"""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from runthrough.running.processes import family_of

MAX_MEMORY_BYTES = 4 << 30
MAX_PROCESSES = 512
LOOK_EVERY_SECONDS = 0.25


@dataclass
class Excess:
    message: str = ""


@contextmanager
def enforced(pid: int) -> Iterator[Excess]:
    """Ends the sandbox, whose first process is `pid`, if it goes over, and says why."""
    excess, done, top = Excess(), threading.Event(), psutil.Process(pid)

    def watch() -> None:
        while not excess.message and not done.wait(LOOK_EVERY_SECONDS):
            excess.message = _excess_of(family_of(pid))
        if excess.message:
            with suppress(psutil.Error):
                top.kill()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield excess
    finally:
        done.set()
        watcher.join()


def _excess_of(processes: set[psutil.Process]) -> str:
    if len(processes) > MAX_PROCESSES:
        return f"the page started more than the sandbox's limit of {MAX_PROCESSES} processes"
    used, files = 0, {}
    for process in processes:
        with suppress(psutil.Error, OSError):
            memory = process.memory_info()
            used += memory.rss - memory.shared
            for folder in ("", "/dev"):
                inside = Path(f"/proc/{process.pid}/root{folder}")
                # Only the sandbox's own file systems, which are held in memory, differ from ours.
                if (device := inside.stat().st_dev) != Path(folder or "/").stat().st_dev:
                    files[device] = shutil.disk_usage(inside).used
    if used + sum(files.values()) > MAX_MEMORY_BYTES:
        return f"the page used more than the sandbox's limit of {MAX_MEMORY_BYTES >> 20} MB"
    return ""
