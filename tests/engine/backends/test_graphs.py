"""The capture and replay of a pass, on a CPU with a stand-in for CUDA graphs."""

from unittest.mock import MagicMock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from specserve.backends import graphs
from specserve.backends.cuda import CudaBackend
from specserve.backends.reference import TorchModel
from specserve.decoding.settings import Request
from specserve.sampling.settings import Sampling
from tests.engine.backends import scenarios
from tests.engine.backends.scenarios import network
from tests.engine.driving import LEARNED, TREE, engine_for, outputs, prompt


class RecordedGraph(TorchDispatchMode):
    """Like a CUDA graph, it repeats its operators on the same memory, and runs no other Python."""

    def capture_begin(self, *_, **__):
        self._calls = []
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        self._calls.append((operator, args, kwargs or {}, result))
        return result

    def replay(self):
        for operator, args, kwargs, result in self._calls:
            if (new := operator(*args, **kwargs)).data_ptr() != result.data_ptr():
                result.copy_(new)


@pytest.fixture
def backend(monkeypatch):
    for name in ("device", "stream", "current_stream", "graph_pool_handle", "get_device_name"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(graphs, "_capture_stream", MagicMock())
    return CudaBackend(torch.device("cpu"), capture=True)


@pytest.mark.parametrize("head", [None, "eagle3", "mimo"])
def test_a_replayed_pass_matches_the_reference(backend, head):
    model = backend.load(network("gemma", "fp32", head))
    for _ in range(2):
        scenarios.assert_matches_torch(model)


def test_passes_of_all_sizes_match_the_reference(backend):
    decoder = network("odd", "fp32")
    found, expected = map(scenarios.mix_sizes, (backend.load(decoder), TorchModel(decoder)))
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=2e-5)


@pytest.mark.parametrize("method", LEARNED)
def test_each_drafter_gives_the_native_tokens(models, backend, method):
    requests = [Request(prompt(n, 5 + 9 * n), 12, Sampling(n / 2, seed=n), TREE) for n in range(3)]
    found = outputs(engine_for(models, method, backend=backend), *requests)
    assert found == outputs(engine_for(models), *requests)
