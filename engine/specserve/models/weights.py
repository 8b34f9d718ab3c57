"""Turns stored tensors into the matrices and vectors that a network is built from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.errors import SpecserveError
from specserve.models import formats
from specserve.models.checkpoint import Checkpoint
from specserve.models.devices import multiplies_bf16

Linear = Callable[[Tensor], Tensor]  # [tokens, inputs] -> [tokens, outputs], both fp32
HIGH_PART_SCALE = 256  # With it, fp16 holds activations of up to 16 million.


class Weights(Protocol):
    """Training implements this too, so a head is trained by the code that serves it."""

    def __contains__(self, name: str) -> bool: ...

    def vector(self, name: str, size: int) -> Tensor: ...

    def linear(self, name: str, rows: int, columns: int) -> Linear: ...


@dataclass
class Matrix:
    """In its stored format. On a CPU, `values` is the file's own memory, and is read-only."""

    values: Tensor
    scale: Tensor | None = None  # For each row, in int8.
    bias: Tensor | None = None
    product_dtype: torch.dtype = torch.float32  # Unless a GPU multiplies `values` as they are

    def __post_init__(self) -> None:
        """A format that the GPU cannot multiply is widened here, once and exactly."""
        if self.values.is_cuda and self.values.dtype == torch.int8:
            self.values = self.values.half()
        elif self.values.is_cuda and self.values.dtype == torch.bfloat16:
            self.values = self.values if multiplies_bf16(self.device) else self.values.float()

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def device(self) -> torch.device:
        return self.values.device

    def __call__(self, x: Tensor) -> Tensor:
        if self.values.is_cuda and self.values.itemsize == 2:
            y = _split_product(x, self.values)
        else:
            y = F.linear(x.to(self.product_dtype), self._widened).float()
        y = y if self.scale is None else y * self.scale
        return y if self.bias is None else y + self.bias

    def look_up(self, rows: Tensor) -> Tensor:
        found = self.values[rows].float()
        return found if self.scale is None else found * self.scale[rows, None]

    def select(self, rows: Tensor) -> "Matrix":
        scale, bias = (None if x is None else x[rows] for x in (self.scale, self.bias))
        return replace(self, values=self.values[rows], scale=scale, bias=bias)

    def converted(self, weight_format: str, name: str) -> "Matrix":
        """One that is in int8 stays so."""
        if self.scale is not None:
            return self
        stored = formats.convert(name, self.values, weight_format)
        scale = stored.get(name + formats.SCALE_SUFFIX)
        return replace(self, values=stored[name], scale=scale)

    @cached_property
    def _widened(self) -> Tensor:
        return self.values.to(self.product_dtype)


def _split_product(x: Tensor, matrix: Tensor) -> Tensor:
    """Multiplies 32-bit activations by a 16-bit matrix, which the GPU reads once and as it is.

    Each activation becomes two 16-bit numbers: its rounded value, and what rounding lost. With the
    first alone, logits would depend on the batch and the draft from their third digit on.
    """
    high, low = parts = matrix.new_empty(2, *x.shape)
    torch.div(x, HIGH_PART_SCALE, out=high)
    torch.sub(x, high, alpha=HIGH_PART_SCALE, out=low)
    products = torch.mm(parts.flatten(0, 1), matrix.T, out_dtype=torch.float32)
    return products[len(x) :].add(products[: len(x)], alpha=HIGH_PART_SCALE)


class StoredWeights:
    def __init__(
        self, checkpoint: Checkpoint, device: torch.device, bf16_products: bool = False
    ) -> None:
        self.checkpoint = checkpoint
        self._device = device
        self._product_dtype = torch.bfloat16 if bf16_products else torch.float32

    def __contains__(self, name: str) -> bool:
        return name in self.checkpoint

    def vector(self, name: str, size: int) -> Tensor:
        return self._view(name, (size,)).to(self._device, torch.float32)

    def linear(self, name: str, rows: int, columns: int) -> Matrix:
        weight, bias = f"{name}.weight", f"{name}.bias"
        values = self._view(weight, (rows, columns))
        if values.dtype not in formats.DTYPES.values():
            raise SpecserveError(
                f"{self.checkpoint.folder}: {weight} is in {values.dtype}; "
                f"a matrix must be in one of {', '.join(formats.DTYPES)}"
            )
        is_scaled = values.dtype == torch.int8
        return Matrix(
            values.to(self._device),
            self.vector(weight + formats.SCALE_SUFFIX, rows) if is_scaled else None,
            self.vector(bias, rows) if bias in self else None,
            self._product_dtype,
        )

    def _view(self, name: str, shape: tuple[int, ...]) -> Tensor:
        tensor = self.checkpoint.view(name)
        if tensor.shape != shape:
            raise SpecserveError(
                f"{self.checkpoint.folder}: {name} has shape {list(tensor.shape)}, "
                f"but the config calls for {list(shape)}"
            )
        return tensor
