"""A drafter guesses what the target will write under the request's penalties."""

from types import SimpleNamespace

import pytest
import torch

from specserve.decoding.costs import Costs
from specserve.decoding.settings import Request
from specserve.drafters.ngram import NgramDrafter
from specserve.sampling.penalties import apply_penalties
from specserve.sampling.sampler import Draw
from specserve.sampling.settings import Sampling
from tests.engine.driving import CHAIN, load, prompt, run

ALL = Sampling(repetition_penalty=2, presence_penalty=0.5, frequency_penalty=1, logit_bias={3: 7.0})


@pytest.mark.parametrize("columns", [None, [0, 2], [3]])
def test_the_sums_on_all_tokens_or_some(columns):
    logits, expected = torch.tensor([4.0, -4, 4, 4, 4]), torch.tensor([2, -9.5, -0.5, 11, 4])
    ids = torch.tensor(columns or range(5))
    found = apply_penalties(logits[ids], [0, 1, 2, 1, 2], Draw(ALL, 3), columns and ids)
    assert found.tolist() == expected[ids].tolist()


@pytest.mark.parametrize(
    "sampling",
    [
        Sampling(repetition_penalty=2),
        Sampling(presence_penalty=2),
        Sampling(temperature=1, frequency_penalty=2, logit_bias={5: 9.0}),
    ],
)
def test_a_draft_that_equals_the_target_is_always_accepted(models, target_copy, sampling):
    (reply,) = run(load(models.target, target_copy), Request(prompt(0), 81, sampling, CHAIN))
    assert reply.accepted == reply.drafted == 64


@pytest.mark.parametrize(
    ("sampling", "count"),
    [(Sampling(), 7), (Sampling(logit_bias={22: -100.0}), 2), (Sampling(repetition_penalty=2), 3)],
)
def test_lookup_stops_where_a_copy_is_unlikely_to_go_on(sampling, count):
    context = SimpleNamespace(tokens=[*range(30), *range(20)])
    context.draw = lambda ahead=0: Draw(sampling, 20 + ahead)
    plan = Costs().price(NgramDrafter.default_plan, batch_size=1)
    (draft,) = NgramDrafter(2, 16).propose([context], [plan])
    assert draft.tokens == list(range(20, 20 + count))
