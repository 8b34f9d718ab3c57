"""How fast all cores together can read memory.

torch and NumPy read one stream on each core. Some CPUs fetch several streams faster, so a few
lines of C try that too.
"""

import ctypes
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch

from specserve.native.build import ZIG, run_compiler

STREAMS = (1, 4, 8, 16)
SOURCE = """
long long read_streams(const long long *words, long long count, int streams) {
    long long sum = 0, length = count / streams;
    for (long long at = 0; at < length; at += 8) // One word of each cache line
        for (int stream = 0; stream < streams; stream++) {
            __builtin_prefetch(words + stream * length + at + 128, 0, 2);
            sum += words[stream * length + at];
        }
    return sum;
}
"""


class Memory:
    def __init__(self) -> None:
        self._block = np.ones(2**27, np.int64)  # NumPy asks for huge pages.
        with tempfile.TemporaryDirectory() as scratch:
            source, library = Path(scratch, "read.c"), Path(scratch, "read.so")
            source.write_text(SOURCE)
            run_compiler([*ZIG, "-O2", "-shared", "-fPIC", source, "-o", library])
            self._read = ctypes.CDLL(str(library)).read_streams
        self._read.argtypes = ctypes.c_void_p, ctypes.c_longlong, ctypes.c_int

    def bytes_per_second(self) -> float:
        """By the quickest way of reading."""
        tensor = torch.from_numpy(self._block).view(torch.int32)
        reads = [tensor.amax, *(partial(self._read_streams, count) for count in STREAMS)]
        return max(map(self._speed, reads))

    def _speed(self, read) -> float:
        started = time.perf_counter()
        for _ in range(3):
            read()
        return 3 * self._block.nbytes / (time.perf_counter() - started)

    def _read_streams(self, streams: int) -> None:
        parts = np.array_split(self._block, torch.get_num_threads())
        with ThreadPoolExecutor(len(parts)) as pool:
            list(pool.map(lambda part: self._read(part.ctypes.data, len(part), streams), parts))
