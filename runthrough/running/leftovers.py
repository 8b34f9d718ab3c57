"""Clearing away after a runner that was killed, which had no chance to do so itself.

Each workspace has a ledger, locked for as long as its runner lives. Only what a ledger proves to be
its route's is removed: processes by id and start time or by the route's mark, containers by mark.
"""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from runthrough.running import containers
from runthrough.running.processes import end, family_of, variable_of
from runthrough.running.workspace import LEDGER, PREFIX, ROUTE_VARIABLE, remove_tree


def sweep() -> None:
    for ledger in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{LEDGER}"):
        root = ledger.parent
        with suppress(OSError, ValueError, KeyError):  # among them, a lock that is still held
            if root.is_symlink() or (os.name != "nt" and root.stat().st_uid != os.getuid()):
                continue
            with FileLock(ledger.with_suffix(".lock"), timeout=0):
                head, *rows = map(json.loads, ledger.read_text("utf-8").split("\n")[:-1])
                _end_processes(head["route"], {(pid, started) for pid, started in rows})
                containers.remove_marked(head["route"])
                ledger.unlink()
            if not head["keep"]:
                remove_tree(root)


def _end_processes(route_id: str, recorded: set[tuple[int, float]]) -> None:
    found: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_recorded = (process.pid, process.create_time()) in recorded
            if is_recorded or variable_of(process, ROUTE_VARIABLE) == route_id:
                found |= family_of(process.pid)
    end(found - {psutil.Process()})
