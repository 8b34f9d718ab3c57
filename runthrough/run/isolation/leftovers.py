"""Clearing away after a runner that was killed, which had no chance to do so itself.

Each workspace has a ledger, locked for as long as its runner lives. Only what a ledger proves to be
its route's is removed: processes by id and start time or by the route's mark, Docker's by label.
"""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from runthrough.run.docker.filter import clear_away
from runthrough.run.isolation.workspace import DISCARDED, LEDGER, PREFIX, ROUTE_VARIABLE, discard
from runthrough.run.processes import end, family_of, variable_of


def sweep() -> None:
    for root in _workspaces_with(DISCARDED):
        with suppress(OSError):
            discard(root)
    for root in _workspaces_with(LEDGER):
        ledger = root / LEDGER
        with suppress(OSError, ValueError, KeyError):  # among them, a lock that is still held
            with FileLock(ledger.with_suffix(".lock"), timeout=0):
                head, *rows = map(json.loads, ledger.read_text("utf-8").split("\n")[:-1])
                _end_processes(head["route"], {(pid, started) for pid, started in rows})
                clear_away(root, head["route"], head["keep"])
                ledger.unlink()
            if not head["keep"]:
                discard(root)


def _workspaces_with(name: str) -> list[Path]:
    """Returns this user's workspaces that hold a file of that name."""
    found = []
    for path in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{name}"):
        root = path.parent
        with suppress(OSError):
            if not root.is_symlink() and (os.name == "nt" or root.stat().st_uid == os.getuid()):
                found.append(root)
    return found


def _end_processes(route_id: str, recorded: set[tuple[int, float]]) -> None:
    found: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_recorded = (process.pid, process.create_time()) in recorded
            if is_recorded or variable_of(process, ROUTE_VARIABLE) == route_id:
                found |= family_of(process.pid)
    end(found - {psutil.Process()})
