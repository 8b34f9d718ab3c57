"""Lookup and a drafter together."""

import json
from types import SimpleNamespace

import pytest

from specserve.decoding.settings import Request
from specserve.decoding.speculation import choose_speculation
from specserve.drafters.base import Draft
from specserve.drafters.chained import ChainedDrafter
from specserve.drafters.ngram import NgramDrafter
from specserve.drafters.plan import Plan
from specserve.errors import SpecserveError
from specserve.models.folder import ModelFolder
from tests.engine.driving import CHAIN, engine_for, prompt, run
from tests.engine.serving import serving

COPYING, NEW = SimpleNamespace(tokens=[*range(9), 1, 2]), SimpleNamespace(tokens=[*range(9)])


def chained():
    other = SimpleNamespace(method="mtp", taps=(), model=None, default_plan=Plan(7, 2, 3))
    other.propose = lambda contexts, _: [Draft.chain([len(each.tokens)]) for each in contexts]
    return ChainedDrafter(NgramDrafter(2, 4), other)


def proposed(plan):
    return [(each.source, each.tokens) for each in chained().propose([COPYING, NEW], [plan] * 2)]


def test_each_text_of_a_batch_gets_its_own_source():
    assert proposed(Plan.chain(2)) == [("ngram", [3, 4]), ("mtp", [9])]


def test_lookup_goes_deeper_than_the_tree_but_not_past_the_cap():
    plan = chained().default_plan
    assert proposed(plan)[0] == ("ngram", [3, 4, 5, 6, 7, 8, 1])
    assert proposed(plan.within(remaining=4))[0] == ("ngram", [3, 4, 5])


def test_lookup_goes_on_while_the_drafter_rests():
    assert [len(tokens) for _, tokens in proposed(chained().default_plan.rested())] == [7, 0]


def test_after_lookup_the_drafter_guesses_as_if_it_had_run_all_along(models):
    def guesses(method):
        (reply,) = run(
            engine_for(models, method), Request(prompt(0), 200, plan=CHAIN, record_steps=True)
        )
        written, by_position = 0, {}
        for step in (step for update in reply.updates for step in update.steps):
            by_position[written] = step.source, step.accepted + step.rejected
            written += len(step.accepted + step.own)
        return by_position

    alone, together = guesses("mtp"), guesses("ngram+mtp")
    first_lookup = min(at for at, (source, _) in together.items() if source == "ngram")
    later = [at for at in alone if at > first_lookup and together.get(at, [None])[0] == "mtp"]
    assert later
    assert [together[at][1] for at in later] == [alone[at][1] for at in later]


def choose(models, method, draft):
    config = {"method": method} | ({"model": str(getattr(models, draft))} if draft else {})
    return choose_speculation(ModelFolder.open(models.target), None, json.dumps(config))


@pytest.mark.parametrize(
    "method", ["ngram+draft_model", "draft_model+ngram", "draft_model + ngram"]
)
def test_either_order_means_lookup_first(models, method):
    speculation = choose(models, method, "fast_draft")
    assert (speculation.method, speculation.config.lookup) == ("ngram+fast_draft", (3, 16))
    assert json.loads(speculation.as_json())["method"] == "ngram+draft_model"


@pytest.mark.parametrize(
    ("method", "draft", "message"),
    [
        ("ngram+mtp", "eagle3", "is a draft for eagle3"),
        ("ngram+mtp", None, "has no MTP head"),
        ("ngram+eagle3", None, "needs a model"),
        ("mtp+eagle3", "mtp", r"should be .*'ngram\+mtp'"),
        ("ngram+ngram", None, "should be"),
        ("ngram", "mtp", r"as in ngram\+mtp"),
    ],
)
def test_a_chain_that_cannot_be(models, method, draft, message):
    with pytest.raises(SpecserveError, match=message):
        choose(models, method, draft)


def test_a_server_says_who_guessed_and_can_be_compared_with_itself(models):
    config = {"method": "mtp+ngram", "model": str(models.mtp), "prompt_lookup_min": 2}
    body = {"model": "org/tiny", "prompt": prompt(0), "max_tokens": 200, "temperature": 0}
    body |= {"ignore_eos": True, "return_steps": True, "num_assistant_tokens": 3}
    with serving(models.target, "--speculative-config", json.dumps(config)) as server:
        drafted, plain = (
            server.http.post("/v1/completions", json=body | extra).json()["choices"][0]
            for extra in ({}, {"speculate": False})
        )
        metrics = server.metrics()
    assert (plain["text"], len(plain["steps"])) == (drafted["text"], 200)
    assert metrics["specserve:drafter_info ngram+mtp"] == 1
    for source in ("ngram", "mtp"):
        steps = [step for step in drafted["steps"] if step.get("source") == source]
        accepted, rejected = (sum(len(s[kind]) for s in steps) for kind in ("accepted", "rejected"))
        assert metrics[f"specserve:accepted_tokens_total {source}"] == accepted > 0
        assert metrics[f"specserve:drafted_tokens_total {source}"] == accepted + rejected
