"""A bubblewrap sandbox: no network, and of the host only its system and Python, read-only."""

import os
import site
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import runthrough
from runthrough.running.terminals.powershell import find_powershell
from runthrough.running.workspace import find_program, user_cache

INSTALL = "sudo apt-get install bubblewrap"
PACKAGE = Path(runthrough.__file__).resolve().parent
# Whoever tests a page, its reader is an ordinary user.
READER_ID = 1000

# Not /run, /var, /tmp or a home: a socket there, such as Docker's, works even when read-only.
_SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", str(READER_ID), "--gid", str(READER_ID)),
    *("--cap-drop", "ALL", "--new-session", "--die-with-parent"),
    *("--proc", "/proc", "--remount-ro", "/proc"),  # or root's page could set the kernel's options
    *("--dev", "/dev", "--dir", "/run", "--dir", "/var/tmp", "--dir", "/tmp"),
)
# bubblewrap lends the host's device files, whose owner could otherwise change their mode.
_WITH_READ_ONLY_DEVICES = (
    *("unshare", "--user", "--map-root-user", "--mount"),
    *("sh", "-c", 'mount -o remount,bind,ro /dev && exec "$@"', "sh"),
)
_PASSED_ON = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TERM", "TZ")


@cache
def why_unavailable() -> str | None:
    """Why there is no sandbox here, found by trying one."""
    if sys.platform != "linux":
        return "the sandbox needs Linux; on Windows, use WSL: wsl --install"
    if find_program("bwrap") is None:
        return f"bubblewrap is not installed: {INSTALL}"
    try:
        probe = subprocess.run([*command(), sys.executable, "-V"], capture_output=True, check=False)
    except OSError as error:
        return f"bubblewrap does not start: {error}"
    if probe.returncode == 0:
        return None
    cause = probe.stderr.decode(errors="replace").strip() or f"status {probe.returncode}"
    return f"bubblewrap cannot make a sandbox ({cause}); this user must be allowed user namespaces"


def command(readable: Iterable[Path] = (), kept: Path | None = None) -> list[str]:
    """What goes before a program to run it in a sandbox. `kept` alone outlives it."""
    words = [find_program("bwrap") or "bwrap", *_ISOLATION]
    if Path(os.devnull).stat().st_uid == os.getuid():
        words[:0] = _WITH_READ_ONLY_DEVICES
    for folder in [*_visible(), *readable]:
        words += ["--ro-bind", str(folder), str(folder)]
    if kept:
        words += ["--bind", str(kept), str(kept)]
    return [*words, "--chdir", "/tmp", "--"]


def environment(kept: Path | None = None) -> dict[str, str]:
    """Nothing of the tester's own but its locale: a page gets only the variables named for it."""
    visible = _visible()
    folders = map(Path, os.environ.get("PATH", os.defpath).split(os.pathsep))
    path = [str(folder) for folder in folders if any(map(folder.is_relative_to, visible))]
    inherited = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    return inherited | {
        "PATH": os.pathsep.join(path),
        "TMPDIR": str(kept or "/tmp"),
        "XDG_CACHE_HOME": str(user_cache()),
        "HOME": str(Path.home()),  # where Python looks for the user's own packages
        "USER": "reader",
        "LOGNAME": "reader",
    }


def _visible() -> list[Path]:
    python = [sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    python += [entry for entry in sys.path if entry.endswith("-packages")]
    folders = [*map(Path, [*_SYSTEM, *python]), PACKAGE, user_cache() / "runthrough"]
    for program in filter(None, [sys.executable, find_powershell()]):
        for path in (Path(program), Path(program).resolve()):
            folders.append(path.parent.parent if path.parent.name == "bin" else path.parent)
    chosen: list[Path] = []
    for folder in sorted(folders):
        is_too_wide = Path.home().is_relative_to(folder)
        if folder.is_dir() and not is_too_wide and not any(map(folder.is_relative_to, chosen)):
            chosen.append(folder)
    return chosen
