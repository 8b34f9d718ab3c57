"""Tensors on disk, read one at a time. Only safetensors: no pickle is ever opened."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from specserve.errors import SpecserveError
from specserve.files import read_json

if TYPE_CHECKING:  # A repeated export reads only headers, and is quicker without torch.
    from torch import Tensor

WEIGHTS_FILE = "model.safetensors"
MTP_FILE = "mtp.safetensors"
DEFAULT_WEIGHT_FORMAT = "fp16"
PICKLES = ("*.bin", "*.pt", "*.pth", "*.ckpt")


class Checkpoint:
    def __init__(self, files: Iterable[Path]) -> None:
        self.files = list(files)
        self.folder = self.files[0].parent
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.metadata: dict[str, str] = {}
        self._file_of: dict[str, Path] = {}
        for file in self.files:
            try:
                with safe_open(file, "numpy") as opened:
                    self.metadata |= opened.metadata() or {}
                    for name in opened.keys():  # noqa: SIM118
                        self.shapes[name] = tuple(opened.get_slice(name).get_shape())
                        self._file_of[name] = file
            except (SafetensorError, OSError) as error:
                raise SpecserveError(f"cannot read the weights in {file}: {error}") from error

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
    def weight_format(self) -> str:
        """What export chose. Weights that were never exported are converted as they load."""
        return self.metadata.get("weight_format", DEFAULT_WEIGHT_FORMAT)

    def __contains__(self, name: str) -> bool:
        return name in self.shapes

    def read(self, name: str) -> "Tensor":
        return self.view(name).clone()

    def view(self, name: str) -> "Tensor":
        """The tensor where it lies. The file stays mapped, and in memory, while this is held."""
        if name not in self:
            raise SpecserveError(f"the weights in {self.folder} have no tensor {name}")
        with safe_open(self._file_of[name], "pt") as opened:
            tensor: Tensor = opened.get_tensor(name)
        return tensor
