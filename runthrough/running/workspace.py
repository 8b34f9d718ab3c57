"""The fresh folders and the environment in which a route runs."""

import itertools
import json
import os
import shutil
import stat
import subprocess
import sysconfig
import tempfile
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from runthrough.pages.gitignore import GitIgnore
from runthrough.running.view import View

ROUTE_VARIABLE = "RUNTHROUGH_ROUTE"
PREFIX = "runthrough-"
LEDGER, DISCARDED = "ledger.jsonl", ".runthrough-discarded"  # for leftovers.py

# These point back into the tester's own home, or describe its terminal and its callers.
_NOT_INHERITED = (
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "BASH_ENV", "OLDPWD"),
    *("VIRTUAL_ENV", "FORCE_COLOR", "CLICOLOR_FORCE", "MAKEFLAGS", "MAKELEVEL", "MFLAGS"),
    *("HOME", "PSMODULEPATH", "PYTEST_CURRENT_TEST", "PYTEST_ADDOPTS"),
)


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def search_path() -> str:
    """`PATH` with the runner's own Python environment first, activated or not."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


def find_program(name: str) -> str | None:
    return shutil.which(name, path=search_path())


class Workspace:
    """One temporary folder, laid out as a drive: `work/walkthrough` beside `users/reader`."""

    def __init__(self, keep: bool = False, root: Path | None = None, route_id: str = "") -> None:
        """With a `root`, it is the one that the route of that id has kept."""
        self.id = route_id or uuid.uuid4().hex
        self.root = root or Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
        self._keep = keep
        self._lock = FileLock((self.root / LEDGER).with_suffix(".lock"), thread_local=False)
        self._lock.acquire()
        self.record({"route": self.id, "keep": keep})
        self.temporary = self.root / "tmp"
        self.drive = self.root / "c"
        self.folder = self.drive / "work" / "walkthrough"
        self.home = self.drive / "users" / "reader"
        self.private = self.root / "runner"  # out of the page's sight
        self.shims = self.private / "shims"
        for stale in [self.root / "wine", *self.private.glob("*")] if root else ():
            if stale.name != "jobs":
                remove_tree(stale)
        for folder in (self.folder, self.home, self.shims, self.temporary):
            folder.mkdir(parents=True, exist_ok=True)
        self.view = View(self.root)
        self.drives = {"c:": self.drive}
        self.search_path = search_path()  # behind the shims
        self.windows_programs: set[str] = set()  # that cmd can start, beyond the usual ones
        done = (int(path.stem) for path in self.private.glob("jobs/[0-9]*"))
        self.job_numbers = itertools.count(
            max(done, default=0) + 1
        )  # shared by the route's terminals
        self.environment = self._fresh_environment()

    def put_first_on_path(self, folder: Path) -> None:
        self.search_path = os.pathsep.join([str(folder), self.search_path])
        self.environment["PATH"] = os.pathsep.join([str(self.shims), self.search_path])

    def _fresh_environment(self) -> dict[str, str]:
        inherited = {name: text for name, text in os.environ.items() if name not in _NOT_INHERITED}
        home = {"HOME": str(self.home)}
        if os.name == "nt":
            drive, path = os.path.splitdrive(self.home)
            home = {"USERPROFILE": str(self.home), "HOMEDRIVE": drive, "HOMEPATH": path}
            home |= dict.fromkeys(["TEMP", "TMP"], str(self.temporary))
        return {
            **inherited,
            **home,
            "PATH": os.pathsep.join([str(self.shims), self.search_path]),
            "TMPDIR": str(self.temporary),
            "PWD": str(self.folder),
            "XDG_CACHE_HOME": str(user_cache()),
            # Output goes to files, where Python would not otherwise write as to a terminal.
            "PYTHONUNBUFFERED": "1",
            "PYTHONIOENCODING": "utf-8",
            "NO_COLOR": "1",
            ROUTE_VARIABLE: self.id,
        }

    def record(self, entry: object) -> None:
        with suppress(OSError), (self.root / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(json.dumps(entry) + "\n")

    def close(self) -> None:
        (self.root / LEDGER).unlink(missing_ok=True)
        self._lock.release()
        if not self._keep:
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


def copy_checkout(source: Path, destination: Path) -> None:
    """Copies what a clone of `source` would hold. Without Git's help, `.gitignore` decides."""
    names = _files_not_ignored(source)
    if not names:
        ignore = partial(_ignored_among, GitIgnore(source))
        shutil.copytree(source, destination, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    for name in names:
        original, copy = source / name, destination / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if original.is_symlink() or original.is_file():
            copy.unlink(missing_ok=True)
            shutil.copy2(original, copy, follow_symlinks=False)
        elif original.is_dir():  # a submodule
            copy_checkout(original, copy)


def _ignored_among(rules: GitIgnore, folder: str, names: list[str]) -> list[str]:
    paths = (Path(folder, name) for name in names)
    return [path.name for path in paths if path.name == ".git" or rules.covers(path, path.is_dir())]


def _files_not_ignored(folder: Path) -> list[str]:
    if shutil.which("git") is None:
        return []
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout
    return [name for name in os.fsdecode(listing).split("\0") if name not in ("", "./")]
