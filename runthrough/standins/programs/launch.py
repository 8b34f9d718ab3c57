"""The way into every stand-in. Its first argument is the name that the page called it by."""

import ctypes
import signal
import sys
from importlib import import_module

from runthrough.programs.description import Catalog
from runthrough.standins.notes import Kind, note
from runthrough.standins.programs.errors import CannotRun, Refusal

_PR_SET_NAME = 15

# Each names a function of this package. Only the one called is imported, since pages call many.
_EVERYWHERE: dict[str, str] = {
    "curl": "fetching.fetch",
    "wget": "fetching.fetch",
    "git": "repositories.git",
    "docker": "docker.docker",
    "podman": "docker.docker",
    "uv": "python.uv",
    "virtualenv": "python.virtualenv",
    "nvidia-smi": "system.list_devices",
    **dict.fromkeys(["python", "python3"], "python.python"),
    **dict.fromkeys(["pip", "pip3"], "installs.pip"),
    **dict.fromkeys(["conda", "mamba", "micromamba", "pipx"], "installs.package_manager"),
}
_ON_LINUX: dict[str, str] = {
    "sudo": "system.sudo",
    "sleep": "system.sleep",
    **dict.fromkeys(["rocm-smi", "amd-smi", "xpu-smi"], "system.list_devices"),
    **dict.fromkeys([f"python3.{minor}" for minor in range(9, 16)], "python.python"),
    **dict.fromkeys(["apt", "apt-get", "dnf", "yum", "brew"], "installs.package_manager"),
}
_ON_WINDOWS: dict[str, str] = {
    "py": "python.python",
    **dict.fromkeys(["winget", "choco"], "installs.package_manager"),
}


def names_in(catalog: Catalog, is_windows: bool) -> set[str]:
    """The commands that have a stand-in. A script has one only once the page has fetched it."""
    programs = {name for name in catalog.programs if not name.endswith(".py") and "/" not in name}
    return {*programs, *_EVERYWHERE, *(_ON_WINDOWS if is_windows else _ON_LINUX)}


def main() -> None:
    name, *arguments = sys.argv[1:]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)  # for `pkill NAME`
    stand_in = (_EVERYWHERE | _ON_LINUX | _ON_WINDOWS).get(name, "described.program")
    module, _, function = stand_in.partition(".")
    try:
        getattr(import_module(f"{__package__}.{module}"), function)(name, arguments)
    except (Refusal, OSError) as refusal:
        note(Kind.REFUSED, f"{name}: {refusal}")
        print(f"{name}: {refusal}", file=sys.stderr)
        sys.exit(getattr(refusal, "status", 1))
    except CannotRun as reason:
        note(Kind.CANNOT_RUN, str(reason))
        sys.exit(f"{name}: {reason}")
    except KeyboardInterrupt:
        sys.exit(130)
