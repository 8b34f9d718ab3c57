"""A fresh Wine prefix for each route, laid out from one that is made once and cached."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from runthrough.run.isolation.workspace import Workspace, user_cache

COMPILER = "x86_64-w64-mingw32-gcc"
BRIDGE_SOURCE = Path(__file__).with_name("bridge.c")
# Wine names the profile folder after USER. The overrides keep Mono and Gecko out, and
# Wine's own versions of the commands that the runner supplies.
WINE_VARIABLES = {
    "USER": "reader",
    "LC_ALL": "C.UTF-8",
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=;findstr.exe,timeout.exe,where.exe=n",
    "DISPLAY": "",
    "WAYLAND_DISPLAY": "",
}
_BINARIES = (".dll", ".exe", ".sys", ".drv", ".ocx", ".cpl", ".nls", ".tlb", ".acm", ".ax")


def wine_version() -> str:
    return _run(["wine", "--version"], {**os.environ, **WINE_VARIABLES}).split()[0]


def cached_template() -> Path:
    """Returns a folder with `prefix/` and `bridge.exe`, for this Wine and this bridge."""
    digest = hashlib.sha256(BRIDGE_SOURCE.read_bytes()).hexdigest()[:12]
    template = user_cache() / "runthrough" / f"{wine_version()}-{digest}"
    if template.exists():  # no lock is taken, since a sandbox sees the cache read-only
        return template
    template.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(template.parent / "wine.lock"):
        if not template.exists():
            with tempfile.TemporaryDirectory(dir=template.parent) as scratch:
                _build_template(Path(scratch, "template"))
                Path(scratch, "template").rename(template)
    return template


def lay_out(template: Path, workspace: Workspace) -> Path:
    """Makes a prefix whose `c:` is the workspace's drive, and whose `r:` is the runner's folder."""
    prefix = workspace.root / "wine"
    (prefix / "dosdevices").mkdir(parents=True)
    for entry in (template / "prefix").iterdir():
        if entry.is_file() and entry.name != "wineserver":
            shutil.copy2(entry, prefix)
    shutil.copytree(
        template / "prefix" / "drive_c", workspace.drive, copy_function=share, dirs_exist_ok=True
    )
    (prefix / "drive_c").symlink_to(workspace.drive)
    for drive, root in {"c:": workspace.drive, "r:": workspace.private}.items():
        (prefix / "dosdevices" / drive).symlink_to(root)
    return prefix


def share(source: str | Path, destination: str | Path) -> None:
    """Links Wine's 700 MB of binaries; copies what a page might write to."""
    if Path(destination).exists():  # in a folder that was kept
        return None
    if str(source).lower().endswith(_BINARIES):
        try:
            return os.link(source, destination)
        except OSError:  # another file system
            if os.statvfs(source).f_flag & os.ST_RDONLY:
                return Path(destination).symlink_to(source)
    shutil.copy2(source, destination)
    return None


def _build_template(template: Path) -> None:
    template.mkdir()
    _run(
        [
            COMPILER,
            "-municode",
            "-Os",
            "-s",
            "-o",
            f"{template}/bridge.exe",
            str(BRIDGE_SOURCE),
            "-lws2_32",
        ]
    )
    prefix = template / "prefix"
    variables = {**os.environ, **WINE_VARIABLES, "WINEPREFIX": str(prefix), "HOME": str(template)}
    variables["TMPDIR"] = str(template.parent)  # Wine leaves its server's folder there
    _run(["wine", "wineboot", "--init"], variables)
    _run(["wineserver", "--wait"], variables)
    # Documents, Desktop and the like are links out of the drive.
    for link in [path for path in (prefix / "drive_c" / "users").rglob("*") if path.is_symlink()]:
        link.unlink()
        link.mkdir()


def _run(command: list[str], environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise OSError(f"`{' '.join(command[:2])}` failed: {done.stderr.strip()}")
    return done.stdout
