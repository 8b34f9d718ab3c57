import numpy as np
import pytest
import torch

from specserve.sampling.noise import gumbel, parallel_random

CPU = torch.device("cpu")


@pytest.mark.parametrize("size", [1, 5000])
def test_the_parallel_generator_gives_numpys_numbers(size):
    seeds = [0, 1, 2**127 + 5]
    found = parallel_random([np.random.PCG64(seed) for seed in seeds], size, CPU)
    assert found.tolist() == [np.random.default_rng(seed).random(size).tolist() for seed in seeds]


def test_a_seed_keeps_its_noise_from_one_release_to_the_next():
    assert gumbel([(7, 3)], 3, CPU)[0].tolist() == pytest.approx([-0.8597, 0.605, 1.5217], abs=1e-4)
