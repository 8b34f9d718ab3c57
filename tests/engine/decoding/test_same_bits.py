"""A token's logits depend on the text before it, and on nothing else."""

import random
from dataclasses import replace

import pytest
import torch

from specserve.backends.native import NativeBackend
from specserve.cli import main
from specserve.decoding.settings import Request
from specserve.drafters.plan import Plan
from specserve.models.formats import DTYPES
from specserve.native.library import Library
from specserve.sampling.settings import Sampling
from tests.engine.driving import CHAIN, CHAINED, METHODS, TREE, engine_for, load, prompt, run

PROMPTS = [prompt(0, 70), prompt(0, 41) + prompt(1, 9), prompt(2, 1), prompt(3, 23)]


@pytest.mark.parametrize("weight_format", DTYPES)
def test_with_any_drafter_shape_batch_chunks_reuse_and_threads(
    models, tmp_path, logits_of, weight_format
):
    export = ["export", "--weight-format", weight_format, "--source_model", str(models.target)]
    assert main([*export, "--model_repository_path", str(tmp_path)]) == 0
    folder, rng = tmp_path / models.target.name, random.Random(0)
    plain = load(folder, prefix_caching=False)
    expected = [logits_of(*run(plain, Request(tokens, 30))) for tokens in PROMPTS]

    for method in METHODS:
        backend = NativeBackend(Library(threads=rng.choice([2, 3])))
        limits = {"max_running": rng.choice([2, 4]), "prefill_tokens": rng.choice([7, 32])}
        engine = load(folder, getattr(models, method, method), backend=backend, **limits)
        for plan in (CHAIN, TREE, engine.drafter.default_plan, Plan()):
            found = run(engine, *(Request(tokens, 30, plan=plan) for tokens in PROMPTS))
            torch.testing.assert_close(list(map(logits_of, found)), expected, atol=0, rtol=0)
        assert engine.totals.accepted_at
        assert engine.totals.reused_tokens


@pytest.mark.parametrize("method", CHAINED)
def test_with_lookup_and_a_drafter_together(models, logits_of, method):
    plain, chained = engine_for(models), engine_for(models, method, prefill_tokens=32)
    for sampling in (Sampling(), Sampling(temperature=0.3, repetition_penalty=1.05, seed=1)):
        requests = [Request(tokens, 60, sampling) for tokens in PROMPTS]
        expected = list(map(logits_of, run(plain, *requests)))
        for plan in (CHAIN, TREE, chained.drafter.default_plan):
            found = run(chained, *(replace(request, plan=plan) for request in requests))
            torch.testing.assert_close(list(map(logits_of, found)), expected, atol=0, rtol=0)
    assert set(+chained.totals.accepted_by) == set(method.split("+"))
