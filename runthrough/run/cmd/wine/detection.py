"""Whether the runner is itself a Windows program that Wine runs."""

import ctypes
import os
import sys
from contextlib import suppress

# Whoever has filled the prefix names here the programs in it that are not Windows builds.
BRIDGED_VARIABLE = "RUNTHROUGH_BRIDGED"


def surrounding_wine() -> str | None:
    """Its version, such as `wine-8.0`. None on Windows itself, and on other systems."""
    if sys.platform == "win32":
        with suppress(AttributeError):  # only Wine's ntdll has this function
            version = ctypes.CDLL("ntdll").wine_get_version
            version.restype = ctypes.c_char_p
            return f"wine-{version().decode()}"
    return None


def with_windows_builds() -> str:
    """For a report, after the name of a shell that runs under the surrounding Wine."""
    bridged = ", ".join(os.environ.get(BRIDGED_VARIABLE, "").split())
    exceptions = f" except {bridged}" if bridged else ""
    return (
        f"({surrounding_wine()}), not on Windows, with Windows builds of all programs{exceptions}"
    )
