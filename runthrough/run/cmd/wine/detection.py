"""Whether the runner is itself a Windows program that Wine runs."""

import ctypes
import os
import sys
from contextlib import suppress

# Whoever has filled the prefix names here the programs in it that are not Windows builds.
BRIDGED_VARIABLE = "RUNTHROUGH_BRIDGED"


def surrounding_wine() -> str | None:
    """Returns its version, such as `wine-8.0`, or None if this Python does not run under Wine."""
    if sys.platform == "win32":
        with suppress(AttributeError):  # only Wine's ntdll has this function
            version = ctypes.CDLL("ntdll").wine_get_version
            version.restype = ctypes.c_char_p
            return f"wine-{version().decode()}"
    return None


def with_windows_builds() -> str:
    """Returns the words that follow a shell's name in a report, if the tester runs under Wine."""
    bridged = ", ".join(os.environ.get(BRIDGED_VARIABLE, "").split())
    exceptions = f" except {bridged}" if bridged else ""
    return (
        f"({surrounding_wine()}), not on Windows, with Windows builds of all programs{exceptions}"
    )
