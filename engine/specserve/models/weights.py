"""Turns stored tensors into the operations that a model is built from."""

import threading
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from specserve.errors import SpecserveError
from specserve.models import formats, kernels
from specserve.models.checkpoint import Checkpoint
from specserve.models.kernels import Linear

Embedding = Callable[[Tensor], Tensor]  # [tokens] ids -> [tokens, hidden]


class Weights(Protocol):
    """Training implements this too, so a head is trained by the code that serves it."""

    def __contains__(self, name: str) -> bool: ...

    def vector(self, name: str, size: int) -> Tensor: ...

    def linear(self, outputs: dict[str, int], inputs: int) -> Linear:
        """One product for all the named matrices, with their outputs side by side."""


class _Scratch(threading.local):
    """fp16 is packed from fp32. Fresh memory for each matrix would cost as much as the packing."""

    def __init__(self) -> None:
        self._buffer = torch.empty(0)

    def widen(self, parts: list[Tensor]) -> Tensor:
        """The parts as one matrix, which lasts until this thread's next call."""
        size = sum(part.numel() for part in parts)
        if size > len(self._buffer):
            self._buffer = torch.empty(size)
        matrix = self._buffer[:size].view(-1, parts[0].shape[1])
        places = matrix.split_with_sizes([len(part) for part in parts])
        for place, part in zip(places, parts, strict=True):
            place.copy_(part)
        return matrix


class StoredWeights:
    def __init__(
        self, checkpoint: Checkpoint, device: torch.device, weight_format: str = ""
    ) -> None:
        self.checkpoint = checkpoint
        self.weight_format = weight_format or checkpoint.weight_format
        self.device = device
        self._scratch = _Scratch()
        # Probing silences warnings, which is not safe once the loading threads run.
        for is_small in (False, True):
            kernels.choose(formats.DTYPES[self.weight_format], device.type, is_small)

    def __contains__(self, name: str) -> bool:
        return name in self.checkpoint

    def vector(self, name: str, size: int) -> Tensor:
        return self._view(name, (size,)).to(self.device, torch.float32, copy=True)

    def linear(self, outputs: dict[str, int], inputs: int) -> Linear:
        product = self._product(*self._parts(outputs, inputs))
        if f"{next(iter(outputs))}.bias" not in self:
            return product
        bias = torch.cat([self.vector(f"{name}.bias", size) for name, size in outputs.items()])
        return lambda x: product(x) + bias

    def chosen_rows(self, name: str, rows: int, inputs: int, chosen: Tensor) -> Linear:
        (matrix,), scale = self._parts({name: rows}, inputs)
        return self._product([matrix[chosen]], None if scale is None else scale[chosen])

    def embedding(self, name: str, rows: int, size: int) -> Embedding:
        (stored,), scale = self._parts({name: rows}, size)
        table = stored.to(self.device, copy=True)
        if scale is None:
            return lambda ids: table[ids].float()
        return lambda ids: table[ids] * scale[ids, None]

    def _product(self, parts: list[Tensor], scale: Tensor | None) -> Linear:
        is_small = sum(part.numel() for part in parts) < kernels.SMALL_MATRIX
        kernel = kernels.choose(parts[0].dtype, self.device.type, is_small)
        if kernel is kernels.fbgemm_fp16:
            return kernel(self._scratch.widen(parts))
        return kernels.scaled(kernel, torch.cat(parts).to(self.device), scale)

    def _parts(self, outputs: dict[str, int], inputs: int) -> tuple[list[Tensor], Tensor | None]:
        """The matrices may still lie in their file, so only copies of them are to be kept."""
        matrices, scales = [], []
        for module, rows in outputs.items():
            name = f"{module}.weight"
            scale = name + formats.SCALE_SUFFIX
            stored = formats.convert(name, self._view(name, (rows, inputs)), self.weight_format)
            matrices.append(stored[name])
            if stored[name].dtype == torch.int8:
                scales.append(stored[scale] if scale in stored else self._view(scale, (rows,)))
        return matrices, torch.cat(scales).to(self.device) if scales else None

    def _view(self, name: str, shape: tuple[int, ...]) -> Tensor:
        tensor = self.checkpoint.view(name)
        if tensor.shape != shape:
            raise SpecserveError(
                f"{self.checkpoint.folder}: {name} has shape {list(tensor.shape)}, "
                f"but the config calls for {list(shape)}"
            )
        return tensor
