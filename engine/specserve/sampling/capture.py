"""Records a tensor function once for each shape, and replays it without running its Python."""

from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[..., Tensor]


class Captured:
    def __init__(self, step: Step) -> None:
        self._step = step
        self.replays: dict[tuple[torch.Size, ...], Step] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        key = tuple(each.shape for each in inputs)
        if key not in self.replays:
            record = _cuda_graph if inputs[0].is_cuda else _trace
            self.replays[key] = record(self._step, inputs)
        return self.replays[key](*inputs)


def _trace(step: Step, inputs: tuple[Tensor, ...]) -> Step:
    """The tracer sees no values, so a branch on one fails here instead of being frozen in."""
    graph = torch.fx.Graph()
    tracer = torch.fx.proxy.GraphAppendingTracer(graph)
    symbols = [torch.fx.Proxy(graph.placeholder(f"x{i}"), tracer) for i in range(len(inputs))]
    graph.output(tracer.create_arg(step(*symbols)))
    replay: Step = torch.fx.GraphModule(torch.nn.Module(), graph).forward
    return replay


def _cuda_graph(step: Step, inputs: tuple[Tensor, ...]) -> Step:
    buffers = [each.clone() for each in inputs]
    # The device must be named: a capture otherwise uses the current one, or the stream that the
    # first capture of the process made.
    with torch.cuda.device(inputs[0].device):
        step(*buffers)  # Kernels load on first use, which a capture does not allow.
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream(inputs[0].device)  # type: ignore[no-untyped-call]
        with torch.cuda.graph(graph, stream=stream):
            output = step(*buffers)

    def replay(*values: Tensor) -> Tensor:
        for buffer, value in zip(buffers, values, strict=True):
            buffer.copy_(value)
        with torch.cuda.device(output.device):
            graph.replay()
        return output.clone()

    return replay
