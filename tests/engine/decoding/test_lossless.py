"""Speculation changes how fast tokens come, and nothing else."""

from collections import Counter
from dataclasses import replace

import pytest
import torch
from scipy.stats import chisquare

from specserve.backends.choice import choose_backend
from specserve.decoding import acceptance, engine
from specserve.decoding.settings import Request
from specserve.drafters.plan import Plan
from specserve.sampling.settings import Sampling
from tests.engine.driving import (
    CHAIN,
    LEARNED,
    METHODS,
    TREE,
    engine_for,
    load,
    outputs,
    prompt,
    read,
    run,
)

PLANS = [(method, CHAIN) for method in METHODS] + [(method, TREE) for method in LEARNED]
MIXED = [
    Sampling(),
    Sampling(temperature=0.7, seed=1),
    Sampling(temperature=1, top_p=0.9, top_k=50, seed=2),
    Sampling(presence_penalty=0.5, frequency_penalty=0.3, repetition_penalty=1.1),
    Sampling(temperature=0.5, min_p=0.1, logit_bias={5: 4.0}, seed=3),
]


def alone_and_plain(models, requests):
    plain = engine_for(models, prefix_caching=False)
    return [run(plain, replace(request, plan=Plan()))[0] for request in requests]


@pytest.mark.parametrize(("method", "plan"), PLANS)
@pytest.mark.parametrize("max_running", [1, 4])
def test_greedy_output_is_the_same_alone_and_in_a_batch(models, method, plan, max_running):
    requests = [Request(prompt(seed, 1 + 9 * seed), 50 - seed, plan=plan) for seed in range(6)]
    drafting = engine_for(models, method, max_running=max_running, prefill_tokens=16)
    found = run(drafting, *requests)
    assert [g.output for g in found] == [g.output for g in alone_and_plain(models, requests)]
    assert sum(g.accepted for g in found) > 0


@pytest.mark.parametrize(("method", "plan"), PLANS)
def test_a_mixed_batch_with_penalties_keeps_its_tokens_and_logprobs(models, method, plan):
    requests = [Request(prompt(7), 50, sampling, plan, top_logprobs=2) for sampling in MIXED]
    found = run(engine_for(models, method), *requests)
    assert sum(g.accepted for g in found) > 0
    for generation, plain in zip(found, alone_and_plain(models, requests), strict=True):
        assert generation.output == plain.output
        ours, theirs = (
            [value for u in g.updates for p in u.logprobs for value in (p.value, p.top[1][1])]
            for g in (generation, plain)
        )
        assert len(ours) == 100
        assert ours == theirs


def fit_to_the_target(models, method, plan, samples=1200, length=4, top_k=3):
    """The chi-squared p-value of whole replies against their exact probabilities."""
    drafting = engine_for(models, method)
    # A head learnt from the target's own text, and seldom guesses what follows random tokens.
    opening = [*prompt(0), *outputs(engine_for(models), Request(prompt(0), 12))[0]]
    model, odds = drafting.target.model, {(): 1.0}
    for _ in range(length):
        longer = {}
        for path, chance in odds.items():
            best = read(model, [*opening, *path]).logits[-1].double().topk(top_k)
            for token, p in zip(best.indices.tolist(), (best.values / 1.5).softmax(0), strict=True):
                longer[*path, token] = chance * float(p)
        odds = longer

    sampled = [Sampling(temperature=1.5, top_k=top_k, seed=seed) for seed in range(samples)]
    with_greedy = [
        each for at, s in enumerate(sampled) for each in [s, Sampling()][: 1 + (at % 9 == 0)]
    ]
    found = run(drafting, *(Request(opening, length, each, plan) for each in with_greedy))
    assert sum(g.accepted for g in found) > samples / 20
    seen = Counter(tuple(g.output) for g in found if not g.request.sampling.greedy)
    common = [path for path in odds if odds[path] * samples >= 5]
    observed, expected = [seen[p] for p in common], [odds[p] * samples for p in common]
    rest = [samples - sum(observed)], [samples - sum(expected)]
    return chisquare(observed + rest[0], expected + rest[1]).pvalue


def accept_the_likely(verifications, sampler):
    """A tempting, wrong rule: take the last guess that the target finds likely enough."""
    for each in verifications:
        row, draft = each.logits[0], each.draft
        firsts = [node for node, parent in enumerate(draft.parents) if parent == each.node]
        for node in [node for node in firsts if row.softmax(0)[draft.tokens[node]] > 0.02][-1:]:
            each.generation.append(draft.tokens[node], row)
            each.accepted.append(node)
    acceptance.accept(verifications, sampler)


@pytest.mark.parametrize(("method", "plan"), [("fast_draft", CHAIN), ("eagle3", TREE)])
def test_sampling_follows_the_target_and_a_wrong_rule_does_not(models, method, plan, monkeypatch):
    assert fit_to_the_target(models, method, plan) > 0.001
    monkeypatch.setattr(engine, "accept", accept_the_likely)
    assert fit_to_the_target(models, method, plan) < 1e-6


def test_a_draft_that_equals_the_target_is_always_accepted_even_when_sampling(models, target_copy):
    perfect = load(models.target, target_copy)
    (generation,) = run(perfect, Request(prompt(0), 41, Sampling(temperature=1, seed=4), CHAIN))
    assert generation.accepted == generation.drafted == 32


@pytest.mark.parametrize("device", ["CPU", "CUDA", "CUDA:1"])
@pytest.mark.parametrize(("method", "plan"), PLANS)
def test_torch_gives_the_native_tokens(models, method, plan, device):
    if ["CPU", "CUDA", "CUDA:1"].index(device) > torch.cuda.device_count():
        pytest.skip(f"needs the GPU {device}")
    requests = [Request(prompt(7), 30, sampling, plan) for sampling in MIXED]
    on_torch = outputs(
        engine_for(models, method, backend=choose_backend("torch", device)), *requests
    )
    assert on_torch == [g.output for g in alone_and_plain(models, requests)]
