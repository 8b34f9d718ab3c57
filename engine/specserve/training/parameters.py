"""Trainable tensors, each created and initialised when a head first asks for it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.errors import SpecserveError
from specserve.models.checkpoint import Checkpoint
from specserve.models.weights import Linear

# These write into the residual stream, and start small so that the layer starts near identity.
OUTPUT_PROJECTIONS = ("o_proj", "down_proj")


class TrainableWeights:
    def __init__(self, device: torch.device, seed: int) -> None:
        self.tensors: dict[str, Tensor] = {}
        # Channels of the target's states differ a hundredfold. Their scales are evened out
        # before the named matrix in training, and folded into it afterwards.
        self.input_scales: dict[str, Tensor] = {}
        self.optional: tuple[str, ...] = ()  # The endings of the optional tensors that it has.
        self._device = device
        self._generator = torch.Generator().manual_seed(seed)

    def __contains__(self, name: str) -> bool:
        return name.endswith(self.optional)

    def vector(self, name: str, size: int) -> Tensor:
        return self._add(name, torch.ones(size))

    def linear(self, name: str, rows: int, columns: int) -> Linear:
        spread = columns**-0.5 * (0.3 if name.endswith(OUTPUT_PROJECTIONS) else 1.0)
        key = f"{name}.weight"
        matrix = self._add(key, torch.randn(rows, columns, generator=self._generator) * spread)

        bias = self._add(f"{name}.bias", torch.zeros(rows)) if f"{name}.bias" in self else None

        def product(x: Tensor) -> Tensor:
            x = x * self.input_scales[key] if key in self.input_scales else x
            return F.linear(x, matrix, bias).float()

        return product

    def folded(self) -> dict[str, Tensor]:
        return {
            name: (tensor.detach() * self.input_scales.get(name, 1)).cpu()
            for name, tensor in self.tensors.items()
        }

    @torch.no_grad()
    def assign(self, name: str, folded: Tensor) -> None:
        self.tensors[name].copy_(folded.to(self._device) / self.input_scales.get(name, 1))

    def restore(self, saved: Checkpoint) -> None:
        for name, tensor in self.tensors.items():
            if saved.shapes.get(name) != tensor.shape:
                raise SpecserveError(f"the head in {saved.folder} has another shape, at {name}")
            self.assign(name, saved.read(name))

    def _add(self, name: str, values: Tensor) -> Tensor:
        self.tensors[name] = values.to(self._device).requires_grad_()
        return self.tensors[name]
