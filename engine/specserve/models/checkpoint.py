"""Tensors on disk, mapped into memory. Only safetensors: no pickle is ever opened."""

import json
import math
import mmap
import warnings
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from specserve.errors import SpecserveError
from specserve.files import Json, read_json

if TYPE_CHECKING:  # A repeated export reads only headers, and is quicker without torch.
    from torch import Tensor

WEIGHTS_FILE = "model.safetensors"
MTP_FILE = "mtp.safetensors"
PICKLES = ("*.bin", "*.pt", "*.pth", "*.ckpt")
WEIGHT_FORMATS = {"F32": "fp32", "F16": "fp16", "BF16": "bf16", "I8": "int8"}
TORCH_NAMES = {"F16": "float16", "BF16": "bfloat16", "F32": "float32", "F64": "float64"}
TORCH_NAMES |= {f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
TORCH_NAMES |= {"U8": "uint8", "BOOL": "bool"}


class _File:
    """A length in 8 bytes, a header in JSON, and the tensors' bytes.

    The library would map the file anew for each tensor, copy-on-write, and Windows charges for
    every such map. So it only validates the file, which is mapped here once, read-only.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with safe_open(path, "numpy"), path.open("rb") as opened:
                length = int.from_bytes(opened.read(8), "little")
                self.entries: dict[str, Json] = json.loads(opened.read(length))
        except (SafetensorError, OSError) as error:
            raise SpecserveError(f"cannot read the weights in {path}: {error}") from error
        self.metadata: dict[str, str] = self.entries.pop("__metadata__", None) or {}
        self._data_start = 8 + length

    def view(self, name: str) -> "Tensor":
        import torch

        entry = self.entries[name]
        if entry["dtype"] not in TORCH_NAMES:
            raise SpecserveError(f"{self._path}: {name} is in {entry['dtype']}, which is not read")
        dtype = getattr(torch, TORCH_NAMES[entry["dtype"]])
        start, end = (self._data_start + offset for offset in entry["data_offsets"])
        if end > len(self._map):
            raise SpecserveError(f"{self._path} was cut short while it was being read")
        if start == end:
            return torch.empty(entry["shape"], dtype=dtype)
        data = memoryview(self._map)[start:end]
        with warnings.catch_warnings(action="ignore"):  # That torch cannot mark it read-only.
            aligned = bytearray(data) if start % dtype.itemsize else data
            return torch.frombuffer(aligned, dtype=dtype).view(entry["shape"])

    @cached_property
    def _map(self) -> mmap.mmap:
        with self._path.open("rb") as opened:
            return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)


class Checkpoint:
    def __init__(self, files: Iterable[Path]) -> None:
        self.files = list(files)
        self.folder = self.files[0].parent
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.metadata: dict[str, str] = {}
        self._file_of: dict[str, _File] = {}
        for file in map(_File, self.files):
            self.metadata |= file.metadata
            for name, entry in file.entries.items():
                self.shapes[name], self._file_of[name] = tuple(entry["shape"]), file

    @classmethod
    def in_folder(cls, folder: Path) -> "Checkpoint":
        index = folder / f"{WEIGHTS_FILE}.index.json"
        if (folder / WEIGHTS_FILE).exists():
            return cls([folder / WEIGHTS_FILE])
        if index.exists() and (shards := read_json(index).get("weight_map")):
            return cls(folder / Path(name).name for name in sorted(set(shards.values())))
        if files := sorted(set(folder.glob("*.safetensors")) - {folder / MTP_FILE}):
            return cls(files)
        pickled = any(any(folder.glob(pattern)) for pattern in PICKLES)
        reason = "; its pickled weights could run code, so convert them first" if pickled else ""
        raise SpecserveError(f"{folder} has no {WEIGHTS_FILE}{reason}")

    @property
    def exported_format(self) -> str | None:
        return self.metadata.get("weight_format")

    @cached_property
    def weight_format(self) -> str:
        """The one that most of its weights are in."""
        sizes: Counter[str] = Counter(fp32=0)
        for name, file in self._file_of.items():
            stored = WEIGHT_FORMATS.get(file.entries[name]["dtype"], "fp32")
            sizes[stored] += math.prod(self.shapes[name])
        return sizes.most_common(1)[0][0]

    def __contains__(self, name: str) -> bool:
        return name in self.shapes

    def read(self, name: str) -> "Tensor":
        return self.view(name).clone()

    def view(self, name: str) -> "Tensor":
        """The tensor where it lies, which must not be written to. It keeps the file mapped."""
        if name not in self:
            raise SpecserveError(f"the weights in {self.folder} have no tensor {name}")
        return self._file_of[name].view(name)
