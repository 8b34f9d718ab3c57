"""Which process holds a socket, for a runner that is a Windows program under Wine.

Wine's table of sockets names no owners, so this asks each of a process's handles for its address.
"""

import ctypes
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress

_SYSTEM_HANDLE_INFORMATION = 16
_LENGTH_MISMATCH = 0xC0000004
_COUNT = struct.Struct("<I4x")
_HANDLE = struct.Struct("<I2xH16x")  # its process, and its value there
_PORT = struct.Struct(">2xH")  # at the same place in the addresses of IPv4 and IPv6

if sys.platform == "win32":
    import _winapi

    def bound_ports(pids: Collection[int]) -> dict[int, set[int]]:
        ports: dict[int, set[int]] = {pid: set() for pid in pids}
        for pid, handle in _all_handles():
            with suppress(OSError):  # it was closed meanwhile
                if pid in ports and (port := _port_of(pid, handle)):
                    ports[pid].add(port)
        return ports

    def _all_handles() -> Iterator[tuple[int, int]]:
        query = ctypes.windll.ntdll.NtQuerySystemInformation
        query.restype = ctypes.c_uint32
        table = ctypes.create_string_buffer(1 << 17)
        while query(_SYSTEM_HANDLE_INFORMATION, table, len(table), None) == _LENGTH_MISMATCH:
            table = ctypes.create_string_buffer(2 * len(table))
        (count,) = _COUNT.unpack_from(table)
        return _HANDLE.iter_unpack(table.raw[_COUNT.size :][: count * _HANDLE.size])

    def _port_of(pid: int, handle: int) -> int:
        """Returns 0 for anything that is not a bound socket."""
        address, size = ctypes.create_string_buffer(128), ctypes.c_int(128)
        with ExitStack() as opened:
            owner = _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, pid)
            opened.callback(_winapi.CloseHandle, owner)
            copy = _winapi.DuplicateHandle(
                owner, handle, _winapi.GetCurrentProcess(), 0, False, _winapi.DUPLICATE_SAME_ACCESS
            )
            opened.callback(_winapi.CloseHandle, copy)
            ctypes.windll.ws2_32.getsockname(ctypes.c_void_p(copy), address, ctypes.byref(size))
        return int(_PORT.unpack_from(address)[0])
