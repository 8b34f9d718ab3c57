"""The GPU's attention, run on a CPU against the reference."""

import math

import pytest
import torch

from specserve.backends.base import Pass, Segment
from specserve.backends.cuda import CudaModel
from specserve.backends.reference import TorchModel
from tests.engine.backends import scenarios
from tests.engine.backends.scenarios import SHAPES, network


@pytest.mark.parametrize(("shape", "head"), [*((each, None) for each in SHAPES), ("odd", "mimo")])
def test_it_matches_the_reference(shape, head):
    scenarios.assert_matches_torch(CudaModel(network(shape, "fp32", head), capture=False))


@pytest.mark.parametrize("shape", ["many heads", "gemma"])
def test_segments_of_very_different_sizes_match_the_reference(shape):
    decoder = network(shape, "fp32")
    found, expected = map(scenarios.mix_sizes, (CudaModel(decoder, False), TorchModel(decoder)))
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=2e-5)


def test_a_nan_in_one_sequence_stays_there():
    model = CudaModel(network("odd", "fp32", "mimo"), capture=False)
    states = torch.ones(4, 37)
    states[1:3] = math.nan
    segments = [Segment(model.new_cache(), count) for count in (1, 2, 1)]
    logits = model.forward(Pass([1, 2, 3, 4], segments, states=states)).logits
    assert logits.isnan().any(1).tolist() == [False, True, False]
