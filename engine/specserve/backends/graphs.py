"""Replays the torch forward pass from CUDA graphs, since a GPU otherwise waits for Python.

Attention reads caches that grow and move, so it cannot be captured. A pass is therefore one graph
from each layer's attention to the next, and attention runs as usual between them.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from specserve.backends.reference import AttendInLayer, Inputs

Compute = Callable[[Inputs, AttendInLayer], tuple[Tensor, Tensor]]


class CapturedPass:
    """It always computes `size` rows. Only attention mixes rows, and it never sees the padding."""

    def __init__(self, compute: Compute, example: Inputs, size: int) -> None:
        self._inputs = Inputs(*(x.new_zeros(size, *x.shape[1:]) for x in example))
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: list[torch.cuda.CUDAGraph] = []
        self._attentions: list[tuple[int, int | None]] = []  # The layer and window of each
        stream = _capture_stream(example.tokens.device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            # Kernels load on first use, which a capture does not allow.
            compute(self._inputs, self._make_buffers)
            stream.synchronize()
            self._begin_graph()
            try:
                self._outputs = compute(self._inputs, self._split_graph)
            finally:
                self._graphs[-1].capture_end()

    def replay(self, inputs: Inputs, attend: AttendInLayer) -> tuple[Tensor, Tensor]:
        count = len(inputs.tokens)
        for buffer, values in zip(self._inputs, inputs, strict=True):
            buffer[:count] = values
        qkv, attended = self._qkv[:count].split_with_sizes(self._heads, 1), self._attended[:count]
        self._graphs[0].replay()
        for (layer, window), graph in zip(self._attentions, self._graphs[1:], strict=True):
            attended.copy_(attend(layer, window, *qkv))
            graph.replay()
        final, states = (output[:count].clone() for output in self._outputs)
        return final, states

    def _make_buffers(self, layer: int, window: int | None, *qkv: Tensor) -> Tensor:
        """All layers pass attention's inputs and outputs through the same two buffers."""
        self._heads = [x.shape[1] for x in qkv]
        self._qkv = torch.cat(qkv, 1)  # [size, query heads + 2 * key heads, head_dim]
        self._attended = torch.zeros_like(qkv[0].flatten(1))  # [size, query heads * head_dim]
        return self._attended

    def _split_graph(self, layer: int, window: int | None, *qkv: Tensor) -> Tensor:
        torch.cat(qkv, 1, out=self._qkv)
        self._graphs[-1].capture_end()
        self._attentions.append((layer, window))
        self._begin_graph()
        return self._attended

    def _begin_graph(self) -> None:
        self._graphs.append(torch.cuda.CUDAGraph())
        # The strict modes fail if Python's garbage collector frees another graph meanwhile.
        self._graphs[-1].capture_begin(self._pool, capture_error_mode="relaxed")


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """All captures share one, because cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
