"""The fresh folders and the environment in which a route runs."""

import itertools
import json
import os
import shutil
import stat
import sys
import sysconfig
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from runthrough.run.isolation.variables import inherited_by
from runthrough.run.isolation.view import View

ROUTE_VARIABLE = "RUNTHROUGH_ROUTE"
PREFIX = "runthrough-"
LEDGER, DISCARDED = "ledger.jsonl", ".runthrough-discarded"  # for leftovers.py
SCRIPTS = "Scripts" if os.name == "nt" else "bin"

_WINDOWS_FOLDERS = {
    "SystemDrive": "",
    "SystemRoot": "windows",
    "windir": "windows",
    "ProgramData": "ProgramData",
    "ALLUSERSPROFILE": "ProgramData",
    "ProgramFiles": "Program Files",
    "ProgramFiles(x86)": "Program Files (x86)",
    "CommonProgramFiles": "Program Files/Common Files",
    "PUBLIC": "users/Public",
}

# With these, programs print plain text as it comes, and no pager waits for a key.
_PLAIN_OUTPUT = {
    "PYTHON_BASIC_REPL": "1",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "LESS": "--dumb --QUIT-AT-EOF --no-init",
    "MORE": "-e",
    **({} if os.name == "nt" else {"PAGER": "cat", "GIT_PAGER": "cat"}),
}


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def active_python() -> Path:
    """Returns the Python of the active environment, or else the tester's. conda's base is none."""
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    prefix = os.environ.get("VIRTUAL_ENV") or (not is_base and os.environ.get("CONDA_PREFIX"))
    path = os.pathsep.join([str(Path(prefix, SCRIPTS)), prefix]) if prefix else ""
    return Path(shutil.which("python", path=path) or sys.executable)


def search_path() -> str:
    """Returns `PATH`, after the commands of the active environment and of the tester's."""
    first = dict.fromkeys([str(active_python().parent), sysconfig.get_path("scripts")])
    return os.pathsep.join([*first, os.environ.get("PATH", os.defpath)])


def find_program(name: str) -> str | None:
    return shutil.which(name, path=search_path())


class Workspace:
    """One temporary folder, laid out as a drive: `work/walkthrough` beside `users/reader`."""

    def __init__(
        self, keep: bool = False, root: Path | None = None, route_id: str = "", page_text: str = ""
    ) -> None:
        """With a `root`, it is the one that the route of that id has kept."""
        self.id = route_id or uuid.uuid4().hex
        self.root = root or Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
        self.keep = keep
        self._lock = FileLock((self.root / LEDGER).with_suffix(".lock"), thread_local=False)
        self._lock.acquire()
        self.record({"route": self.id, "keep": keep})
        self.temporary = self.root / "tmp"
        self.drive = self.root / "c"
        self.folder = self.drive / "work" / "walkthrough"
        self.home = self.drive / "users" / "reader"
        self.cache = self.home / ".cache"
        self.private = self.root / "runner"  # out of the page's sight
        self.shims = self.private / "shims"
        for stale in [self.root / "wine", *self.private.glob("*")] if root else ():
            if stale.name != "jobs":
                remove_tree(stale)
        for folder in (self.folder, self.home, self.shims, self.temporary):
            folder.mkdir(parents=True, exist_ok=True)
        if not (settings := self.home / ".gitconfig").exists():  # A reader has told Git their name.
            settings.write_text("[user]\nname = Reader\nemail = reader@example.com\n", "ascii")
        self.view = View(self.root)
        # Given an address and an interface of the host, it says what a container gets besides.
        self.container_variables: Callable[[str, str], dict[str, str]] | None = None
        self.search_path = search_path()  # behind the shims
        self.windows_programs: set[str] = set()  # that cmd can start, beyond the usual ones
        done = (int(path.stem) for path in self.private.glob("jobs/[0-9]*"))
        self.job_numbers = itertools.count(
            max(done, default=0) + 1
        )  # shared by the route's terminals
        self.environment = inherited_by(page_text, self.root / "named") | self._own_variables()

    def put_first_on_path(self, folder: Path) -> None:
        self.search_path = os.pathsep.join([str(folder), self.search_path])
        self.environment["PATH"] = os.pathsep.join([str(self.shims), self.search_path])

    def add_shim(self, name: str, script: str) -> None:
        """Puts a shell script in front of the program of that name."""
        (self.shims / name).write_text(f"#!/bin/sh\n{script}\n", "utf-8")
        (self.shims / name).chmod(0o755)

    def windows_profile(self) -> dict[str, str]:
        """Makes a Windows user's folders, and returns their variables. Unset, one names `/`."""
        drive = self.home.drive or str(self.drive)
        home = str(self.home).removeprefix(drive)
        folders = {
            "USERPROFILE": self.home,
            "APPDATA": self.home / "AppData" / "Roaming",
            "LOCALAPPDATA": self.home / "AppData" / "Local",
            "TEMP": self.temporary,
            "TMP": self.temporary,
        }
        if os.name != "nt":
            folders |= {name: self.drive / folder for name, folder in _WINDOWS_FOLDERS.items()}
        for folder in folders.values():
            folder.mkdir(parents=True, exist_ok=True)
        return {"HOMEDRIVE": drive, "HOMEPATH": home} | {n: str(f) for n, f in folders.items()}

    def _own_variables(self) -> dict[str, str]:
        return {
            **(self.windows_profile() if os.name == "nt" else {"HOME": str(self.home)}),
            "PATH": os.pathsep.join([str(self.shims), self.search_path]),
            "TMPDIR": str(self.temporary),
            "PWD": str(self.folder),
            "GIT_CEILING_DIRECTORIES": str(self.root),  # the temporary folder may be in a checkout
            **_PLAIN_OUTPUT,
            ROUTE_VARIABLE: self.id,
        }

    def record(self, entry: object) -> None:
        with suppress(OSError), (self.root / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(json.dumps(entry) + "\n")

    def close(self) -> None:
        (self.root / LEDGER).unlink(missing_ok=True)
        self._lock.release()
        if not self.keep:
            discard(self.root)


def discard(root: Path) -> None:
    """Windows does not delete a file that is in use, so what stays is marked for a later run."""
    remove_tree(root)
    with suppress(OSError):
        (root / DISCARDED).touch()


def remove_tree(root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    if root.exists():
        _make_writable(root)
        shutil.rmtree(root, ignore_errors=True)


def _make_writable(root: Path) -> None:
    """Git and Go leave read-only files and folders, which would stop their removal."""
    for folder, folders, files in os.walk(root):
        for name in folders + files if os.name == "nt" else folders:
            path = Path(folder, name)
            if not path.is_symlink() and (os.name == "nt" or path.stat().st_uid == os.getuid()):
                path.chmod(stat.S_IRWXU)
