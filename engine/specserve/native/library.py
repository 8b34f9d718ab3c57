"""Finds the compiled library, builds it if it can, and calls it."""

import ctypes
import itertools
import logging
import os
import threading
import weakref
from ctypes import c_char_p, c_int, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from specserve.errors import SpecserveError
from specserve.files import cache_folder
from specserve.native import build

log = logging.getLogger(__name__)
SIGNATURES = {
    "specserve_kernels": (c_void_p, [c_int]),
    "specserve_kernels_name": (c_char_p, [c_void_p]),
    "specserve_start_pool": (c_void_p, [c_int]),
    "specserve_stop_pool": (None, [c_void_p]),
    "specserve_forward": (c_int, [c_void_p] * 4),
}


class NativeUnavailable(SpecserveError):
    """The library can be neither loaded nor built."""


class Library:
    """One instruction set's kernels, and the threads that run them."""

    def __init__(self, threads: int, instruction_set: str | None = None) -> None:
        available = instruction_sets()
        self.threads = threads
        self.instruction_set = instruction_set or next(iter(available))
        if self.instruction_set not in available:
            raise SpecserveError(
                f"this CPU cannot run the instruction set {instruction_set}; "
                f"it has {', '.join(available)}"
            )
        self._kernels = available[self.instruction_set]
        self._pool = _load().specserve_start_pool(threads)
        if not self._pool:
            raise MemoryError("no memory for the native back end's threads")
        weakref.finalize(self, _load().specserve_stop_pool, self._pool).atexit = False
        self._one_at_a_time = threading.Lock()

    def forward(self, model: int, one_pass: int) -> None:
        """Takes the addresses of a Model and a Pass."""
        with self._one_at_a_time:
            if _load().specserve_forward(self._kernels, self._pool, model, one_pass):
                raise MemoryError("no memory for the forward pass")


def instruction_sets() -> dict[str, int]:
    """Those that this CPU can run, fastest first, each with the address of its kernels."""
    library = _load()
    found = itertools.takewhile(bool, map(library.specserve_kernels, itertools.count()))
    return {library.specserve_kernels_name(kernels).decode(): kernels for kernels in found}


@cache
def _load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(find_or_build()))
    except (OSError, build.BuildError) as error:
        raise NativeUnavailable(f"the native library cannot be built or loaded: {error}") from error
    for name, (result, arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def find_or_build() -> Path:
    """A wheel ships it. With a compiler, it is built anew if it is damaged or the C has changed."""
    pattern, folders = build.library_pattern(), (build.SOURCES, cache_folder() / "native")
    found = [file for folder in folders for file in folder.glob(pattern)]
    if intact := next(filter(build.is_intact, found), None):
        return intact
    if not find_spec("ziglang"):
        problem = f"{found[0]} is damaged" if found else "is not built"
        raise NativeUnavailable(f"the native library {problem}; to build it: pip install ziglang")
    folder = folders[0] if os.access(folders[0], os.W_OK) else folders[1]
    log.info("Compiling the native library, once, into %s", folder)
    return build.build(folder)
