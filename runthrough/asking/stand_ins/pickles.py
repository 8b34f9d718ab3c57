"""PyTorch's own format of weights, in which many EAGLE3 heads are published, without torch."""

import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from runthrough.asking.stand_ins.shrinking import Shape
from runthrough.asking.stand_ins.wiring import Array
from runthrough.models.files import NotAsked

_STORAGES = {"float16": "HalfStorage", "int64": "LongStorage", "bool": "BoolStorage"}


class _ShapeReader(pickle.Unpickler):
    """Imports nothing that the file names, and gives each tensor's shape in its place."""

    def find_class(self, module: str, name: str) -> Any:
        if name.startswith("_rebuild_tensor"):
            return lambda storage, offset, shape, *rest: tuple(shape)
        if name == "_rebuild_parameter":
            return lambda shape, *rest: shape
        return OrderedDict if name == "OrderedDict" else None

    def persistent_load(self, storage: Any) -> None:
        return None


def read_shapes(file: IO[bytes]) -> dict[str, Shape]:
    """The file is a zip archive whose first entry, which is not compressed, lists the tensors."""
    try:
        name_length, extra_length = struct.unpack("<26xHH", file.read(30))
        file.read(name_length + extra_length)
        return {str(name): tuple(shape) for name, shape in _ShapeReader(file).load().items()}
    except NotAsked:
        raise
    except Exception as error:  # A pickle of anything else can fail in any way.
        raise NotAsked("its pickled weights are not a plain table of tensors") from error


def write(path: Path, tensors: Mapping[str, Array]) -> None:
    items = (_plain(name) + _tensor(str(n), tensors[name]) for n, name in enumerate(tensors))
    table = pickle.EMPTY_DICT + pickle.MARK + b"".join(items) + pickle.SETITEMS
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.PROTO + b"\x02" + table + pickle.STOP)
        archive.writestr("archive/version", "3\n")
        for n, tensor in enumerate(tensors.values()):
            archive.writestr(f"archive/data/{n}", tensor.tobytes())


def _tensor(key: str, tensor: Array) -> bytes:
    kind = _global("torch", _STORAGES[tensor.dtype.name])
    storage = _tuple(_plain("storage"), kind, *map(_plain, (key, "cpu", tensor.size)))
    strides = tuple(stride // tensor.itemsize for stride in tensor.strides)
    layout = map(_plain, (0, tensor.shape, strides, False))
    hooks = _global("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE
    arguments = _tuple(storage + pickle.BINPERSID, *layout, hooks)
    return _global("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE


def _plain(value: object) -> bytes:
    return pickle.dumps(value, protocol=2)[2:-1]


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE
