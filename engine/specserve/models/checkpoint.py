"""Tensors on disk, mapped into memory: safetensors, or a pickle that holds nothing but tensors."""

import json
import math
import mmap
import pickle
import re
import threading
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from specserve.errors import SpecserveError
from specserve.files import Json, read_optional_json

if TYPE_CHECKING:  # A repeated export reads only headers, and is quicker without torch.
    from torch import Tensor

WEIGHTS_FILE = "model.safetensors"
MTP_FILE = "mtp.safetensors"
PICKLE_FILE = "pytorch_model.bin"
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

    def prefetch(self) -> None:
        import numpy as np

        # NumPy reads one byte of each page, and lets other threads run meanwhile.
        pages = np.frombuffer(self._map, np.uint8)[:: mmap.PAGESIZE]
        threading.Thread(target=pages.max, daemon=True).start()

    @cached_property
    def _map(self) -> mmap.mmap:
        with self._path.open("rb") as opened:
            return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)


class _PickledFile:
    """`weights_only` builds tensors and plain containers, and runs no code that the file names."""

    def __init__(self, path: Path) -> None:
        import torch

        problem = f"cannot read the pickled weights in {path}"
        if path.exists() and not zipfile.is_zipfile(path):
            reason = "the file is incomplete, or in the unsafe format of PyTorch before 1.6"
            raise SpecserveError(f"{problem}: {reason}")
        try:
            found = torch.load(path, "cpu", weights_only=True, mmap=True)
        except pickle.UnpicklingError as error:  # Its own message says how to turn the guard off.
            reason = "the file is damaged, or holds more than tensors and so could run code"
            raise SpecserveError(f"{problem}: {reason}") from error
        except Exception as error:  # A damaged pickle can fail in any way.
            raise SpecserveError(f"{problem}: {error}") from error
        if not isinstance(found, dict) or not all(
            isinstance(name, str) and torch.is_tensor(x) and x.is_cpu and x.layout == torch.strided
            for name, x in found.items()
        ):
            raise SpecserveError(f"{problem}: it must hold only dense tensors, by name")
        self._tensors: dict[str, Tensor] = found
        codes = {getattr(torch, name): code for code, name in TORCH_NAMES.items()}
        self.entries: dict[str, Json] = {
            name: {"shape": x.shape, "dtype": codes.get(x.dtype)} for name, x in found.items()
        }
        self.metadata: dict[str, str] = {}

    def view(self, name: str) -> "Tensor":
        return self._tensors[name].detach().contiguous()


def _usual_names(stored: Collection[str]) -> dict[str, str]:
    """The stored name for each usual one. A multimodal model's vision tensors are left out."""
    # Some EAGLE3 heads put their tensors under `model.`, as a whole model does.
    prefix = "model." if "model.fc.weight" in stored else ""
    names = {}
    for name in stored:
        usual = re.sub(r"^(model\.)?language_model\.(model\.)?", "model.", name)
        usual = usual.replace("model.lm_head.", "lm_head.").removeprefix(prefix)
        if not re.match(r"(model\.)?(vision_tower|multi_modal_projector)\.", name):
            names[usual] = name
    return names


class Checkpoint:
    def __init__(self, files: Iterable[Path]) -> None:
        self.files = list(files)
        self.folder = self.files[0].parent
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.metadata: dict[str, str] = {}
        self._stored: dict[str, tuple[_File | _PickledFile, str]] = {}
        for path in self.files:
            file = _PickledFile(path) if path.suffix == ".bin" else _File(path)
            self.metadata |= file.metadata
            for name, stored in _usual_names(file.entries).items():
                self.shapes[name] = tuple(file.entries[stored]["shape"])
                self._stored[name] = file, stored

    @classmethod
    def in_folder(cls, folder: Path) -> "Checkpoint":
        others = sorted(set(folder.glob("*.safetensors")) - {folder / MTP_FILE})
        if files := _whole_or_shards(folder / WEIGHTS_FILE) or others:
            return cls(files)
        if files := _whole_or_shards(folder / PICKLE_FILE):
            return cls(files)
        raise SpecserveError(f"{folder} has no {WEIGHTS_FILE} or {PICKLE_FILE}")

    @property
    def exported_format(self) -> str | None:
        return self.metadata.get("weight_format")

    @cached_property
    def weight_format(self) -> str:
        """The one that most of its weights are in."""
        sizes: Counter[str] = Counter(fp32=0)
        for name, (file, stored) in self._stored.items():
            weight_format = WEIGHT_FORMATS.get(file.entries[stored]["dtype"], "fp32")
            sizes[weight_format] += math.prod(self.shapes[name])
        return sizes.most_common(1)[0][0]

    def __contains__(self, name: str) -> bool:
        return name in self.shapes

    def prefetch(self) -> None:
        """Starts to bring the weights into memory, in the background."""
        for file in {file for file, _ in self._stored.values() if isinstance(file, _File)}:
            file.prefetch()

    def read(self, name: str) -> "Tensor":
        return self.view(name).clone()

    def view(self, name: str) -> "Tensor":
        """The tensor where it lies, which must not be written to. It keeps the file mapped."""
        if name not in self:
            raise SpecserveError(f"the weights in {self.folder} have no tensor {name}")
        file, stored = self._stored[name]
        return file.view(stored)


def _whole_or_shards(file: Path) -> list[Path]:
    if file.exists():
        return [file]
    index = file.with_name(f"{file.name}.index.json")
    shards = read_optional_json(index).get("weight_map") or {}
    if not isinstance(shards, dict) or not all(
        isinstance(name, str) and Path(name).name for name in shards.values()
    ):
        raise SpecserveError(f"{index}: weight_map must give a file's name for each tensor")
    return [file.with_name(Path(name).name) for name in sorted(set(shards.values()))]
