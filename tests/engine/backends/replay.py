"""Stands in for the library, and sends each pass to a program built from replay.c."""

import ctypes
import io
import struct
import subprocess

import torch

from specserve.native.interface import Pointers


class Replay:
    def __init__(self, command, monkeypatch):
        self._command, self._values = command, {}
        to = Pointers.to

        def recorded(pointers, value):
            address = to(pointers, value)
            self._values[address] = value
            return address

        monkeypatch.setattr(Pointers, "to", recorded)

    def forward(self, model, one_pass):
        addresses, pointers = [model, one_pass], []
        for block, address in enumerate(addresses):  # It grows as pointers are found.
            for offset in pointer_offsets(type(self._values[address])):
                if target := ctypes.c_void_p.from_address(address + offset).value:
                    addresses += [] if target in addresses else [target]
                    pointers += [block, offset, addresses.index(target)]
        blocks = [ctypes.string_at(at, self.size_of(self._values[at])) for at in addresses]
        data = [numbers(len(blocks)), *(numbers(len(block)) + block for block in blocks)]
        data.append(numbers(len(pointers) // 3, *pointers, 0, 1))
        done = subprocess.run(self._command, input=b"".join(data), capture_output=True)
        assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()
        output = io.BytesIO(done.stdout)
        for address, before in zip(addresses, blocks, strict=True):
            after = output.read(len(before))
            if isinstance(self._values[address], torch.Tensor):
                ctypes.memmove(address, after, len(after))

    def size_of(self, value):
        return value.nbytes if isinstance(value, torch.Tensor) else ctypes.sizeof(value)


def numbers(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def pointer_offsets(kind, start=0):
    if kind is ctypes.c_void_p:
        yield start
    elif issubclass(kind, ctypes.Structure):
        for name, field in kind._fields_:
            yield from pointer_offsets(field, start + getattr(kind, name).offset)
    elif issubclass(kind, ctypes.Array):
        for index in range(kind._length_):
            yield from pointer_offsets(kind._type_, start + index * ctypes.sizeof(kind._type_))
