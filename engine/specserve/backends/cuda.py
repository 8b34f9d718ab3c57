"""The torch back end on a GPU, where launching a kernel costs more than running most of them."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from specserve.backends.base import Model, Segment
from specserve.backends.graphs import CapturedPass
from specserve.backends.padded import PaddedBatch
from specserve.backends.reference import AttendInLayer, Batch, Inputs, TorchModel
from specserve.models.network import Network

MAX_CAPTURED_TOKENS = 512  # A longer pass keeps the GPU busy without graphs.


class CudaBackend:
    def __init__(self, device: torch.device, capture: bool) -> None:
        self.device = device
        self._capture = capture

    def load(self, network: Network) -> Model:
        return CudaModel(network, self._capture)

    def describe(self) -> str:
        how = "with CUDA graphs" if self._capture else "eager"
        return f"torch, on {torch.cuda.get_device_name(self.device)}, {how}"


class CudaModel(TorchModel):
    def __init__(self, network: Network, capture: bool) -> None:
        super().__init__(network)
        self._capture = capture
        self._passes: dict[tuple[int, tuple[int, ...], bool], CapturedPass] = {}

    def _batch(self, segments: Sequence[Segment]) -> Batch:
        if any(segment.cache.rows != 1 for segment in segments):
            raise ValueError("this back end takes one sequence for each cache")
        return PaddedBatch(segments)

    def _compute(
        self, taps: Sequence[int], from_target: bool, inputs: Inputs, attend: AttendInLayer
    ) -> tuple[Tensor, Tensor]:
        compute = partial(super()._compute, taps, from_target)
        size = _padded_size(len(inputs.tokens))
        if not self._capture or size > MAX_CAPTURED_TOKENS:
            return compute(inputs, attend)
        key = (size, tuple(taps), from_target)
        with torch.cuda.device(self.device), torch.inference_mode():
            if key not in self._passes:
                self._passes[key] = CapturedPass(compute, inputs, size)
            return self._passes[key].replay(inputs, attend)


def _padded_size(tokens: int) -> int:
    """Passes of nearly the same size share a capture."""
    step = 8 if tokens <= 64 else 64
    return -(-tokens // step) * step
