from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from specserve.decoding.penalties import penalise
from specserve.decoding.settings import Request
from specserve.sampling.capture import Captured, _cuda_graph
from specserve.sampling.sampler import Draw, Sampler
from specserve.sampling.settings import Sampling, SamplingMode
from tests.engine.driving import CHAIN, TREE, engine_for, outputs, prompt, run

ODDS = torch.tensor([0.05, 0.4, 0.1, 0.25, 0.2])


def kept(mode=SamplingMode.FULL, **sampling):
    scores = Sampler(mode, 5).scores(ODDS.log()[None], [Draw(Sampling(**sampling), 0)])
    return scores[0].isfinite().nonzero()[:, 0].tolist()


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"top_k": 2}, [1, 3]),
        ({"top_k": 99}, [0, 1, 2, 3, 4]),
        ({"top_p": 0.7}, [1, 3, 4]),
        ({"top_p": 0.0}, [1]),
        ({"top_k": 3, "top_p": 0.7}, [1, 3]),
        ({"min_p": 0.2}, [1, 2, 3, 4]),
        ({"min_p": 1.0}, [1]),
        ({"temperature": 0.5, "top_p": 0.7}, [1, 3]),
    ],
)
def test_filters(sampling, expected):
    assert kept(**{"temperature": 1} | sampling) == expected


@pytest.mark.parametrize("mode", SamplingMode)
def test_a_mode_leaves_out_its_filters_and_no_others(mode):
    assert (len(kept(mode, temperature=1, top_k=2)) == 2) == mode.has_top_k
    assert (len(kept(mode, temperature=1, top_p=0.7)) == 3) == mode.has_top_p


def test_draws_follow_the_temperature():
    draws = [Draw(Sampling(temperature=2, seed=1), position) for position in range(4000)]
    tokens = Sampler(SamplingMode.FULL, 5).sample(ODDS.log().expand(len(draws), 5), draws)
    expected = (ODDS.double().log() / 2).softmax(0) * len(draws)
    assert chisquare(torch.tensor(tokens).bincount(), expected).pvalue > 0.001


@pytest.mark.parametrize("plan", [CHAIN, TREE])
@pytest.mark.parametrize("mode", SamplingMode)
def test_a_mode_drafts_and_writes_what_full_does(models, mode, plan):
    filters = {"top_k": 20 * mode.has_top_k, "top_p": 0.8 if mode.has_top_p else 1.0}
    requests = [Request(prompt(s), 25, Sampling(s / 2, seed=s, **filters), plan) for s in range(3)]
    ours, full = (
        [(g.output, g.accepted) for g in run(engine_for(models, "eagle3", mode=each), *requests)]
        for each in (mode, SamplingMode.FULL)
    )
    assert ours == full


@pytest.mark.parametrize("mode", [SamplingMode.FULL, SamplingMode.NO_TOPK_NO_TOPP])
def test_the_tree_and_the_target_both_sample_in_the_deployments_mode(models, mode, monkeypatch):
    sorted_widths, sort = set(), np.sort

    def noted(tensor, *args, **options):
        sorted_widths.add(tensor.shape[-1])
        return sort(tensor, *args, **options)

    monkeypatch.setattr(np, "sort", noted)
    run(engine_for(models, "eagle3", mode=mode), Request(prompt(0), 9, Sampling(1), TREE))
    assert sorted_widths == ({200, 258} if mode.has_top_k else set())


@pytest.mark.parametrize("plan", [CHAIN, TREE])
@pytest.mark.parametrize("capture", [True, False])
def test_a_greedy_warm_up_does_not_leak_into_sampling(models, plan, capture):
    warm = engine_for(models, "eagle3", capture=capture)
    greedy = outputs(warm, Request(prompt(0), 30, plan=plan))
    outputs(warm, Request(prompt(0), 30, Sampling(temperature=0.3, top_k=2), plan))
    sampling = Sampling(temperature=1, top_p=0.9, top_k=50, seed=5)
    sampled = outputs(warm, Request(prompt(0), 30, sampling, plan))
    assert sampled == outputs(engine_for(models, capture=False), Request(prompt(0), 30, sampling))
    assert sampled != greedy
    assert outputs(warm, Request(prompt(0), 30, plan=plan)) == greedy
    assert isinstance(warm.target.sampler.noisy_step, Captured) == capture


def test_a_captured_step_runs_its_python_once_for_each_shape():
    calls = []
    step = Captured(lambda x: calls.append(1) or x * 2)
    results = [step(torch.tensor(values)).tolist() for values in ([1], [2], [3, 4], [5])]
    assert (results, len(calls)) == ([[2], [4], [6, 8], [10]], 2)


def test_a_branch_on_a_value_cannot_be_captured():
    with pytest.raises(torch.fx.proxy.TraceError):
        Captured(lambda x: x if x.sum() > 0 else -x)(torch.ones(2))


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        ({"repetition_penalty": 2.0}, [1, -4, 1, 2]),
        ({"presence_penalty": 1.0}, [2, -3, 1, 2]),
        ({"frequency_penalty": 1.0}, [2, -3, 0, 2]),
        ({"logit_bias": {3: -5.0}}, [2, -2, 2, -3]),
    ],
)
def test_penalties(sampling, expected):
    request = Request([0], 9, Sampling(**sampling))
    generation = SimpleNamespace(request=request, tokens=[0, 1, 2, 2], output=[1, 2, 2], written=3)
    assert penalise(torch.tensor([2.0, -2, 2, 2]), generation).tolist() == expected


def test_a_cuda_graph_is_captured_and_replayed_on_the_device_of_its_inputs(monkeypatch):
    """With a stand-in for torch.cuda, so that it runs without a second GPU."""
    monkeypatch.setattr(torch, "cuda", cuda := MagicMock())
    tensor = MagicMock(device="cuda:1")
    _cuda_graph(lambda _: tensor, (tensor,))(tensor)
    calls = [name for name, *_ in cuda.mock_calls]
    entered = [at for at, name in enumerate(calls) if name == "device().__enter__"]
    left = [at for at, name in enumerate(calls) if name == "device().__exit__"]
    assert entered[0] < calls.index("graph().__enter__") < left[0]
    assert entered[1] < calls.index("CUDAGraph().replay") < left[1]
    assert [call.args for call in cuda.device.call_args_list] == [("cuda:1",)] * 2
    cuda.Stream.assert_called_once_with("cuda:1")
    assert cuda.graph.call_args.kwargs == {"stream": cuda.Stream.return_value}
