"""The learner is given the times of a simulated machine, whose true costs are known."""

import random
from dataclasses import replace

import pytest

from specserve.decoding import engine as engine_module
from specserve.decoding.cost_learning import MEMORY_STEPS, CostLearner, TimedStep
from specserve.decoding.costs import Costs
from specserve.decoding.engine import Engine
from specserve.decoding.settings import Limits, Request
from specserve.drafters.plan import Plan
from tests.engine.driving import engine_for, outputs, prompt

ESTIMATE = Costs(cache_read=5e-5, attention=5e-5)
STAIRS = replace(ESTIMATE, extra_tokens=(0.05, 0.15, 0.4, *[0.15] * 6), draft_pass=0.2)


def serve(
    learner, machine, steps, slowdown=lambda rng, at: 1, sizes=range(1, 6), context=50, seed=0
):
    rng = random.Random(seed)
    for at in range(steps):
        tokens = rng.choice(sizes)
        target = machine.target_pass(tokens, 1, context) * rng.gauss(1, 0.02) * slowdown(rng, at)
        draft = 2 * machine.draft_pass * slowdown(rng, at)
        costs = learner.observe(TimedStep(tokens, 1, context, target, 2, draft))
    return costs


def busy(rng, _):
    """Other programs take the cores for a random share of most steps."""
    return 1 + rng.expovariate(1) * (rng.random() < 0.7)


@pytest.mark.parametrize(
    "slowdown",
    [
        pytest.param(lambda rng, at: 1, id="idle"),
        pytest.param(lambda rng, at: 1 + 3 * (at // 20 % 2), id="changing speed"),
        pytest.param(lambda rng, at: 50 if rng.random() < 0.05 else 1, id="stalls"),
    ],
)
def test_one_reply_teaches_the_costs(slowdown):
    costs = serve(CostLearner(ESTIMATE), STAIRS, 64, slowdown)
    assert costs.extra_tokens[:4] == pytest.approx(STAIRS.extra_tokens[:4], abs=0.06)
    assert costs.draft_pass == pytest.approx(STAIRS.draft_pass, rel=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_a_busy_machine_goes_on_drafting_and_leaves_no_mark(seed):
    learner = CostLearner(ESTIMATE)
    for steps in (2, 5, 20, 100):
        costs = serve(learner, STAIRS, steps, busy, seed=seed)
        assert costs.price(Plan(7, 4, 3, adaptive=True), 1).worth_verifying([0.5])
    costs = serve(learner, STAIRS, 100, seed=seed)
    assert costs.extra_tokens[:4] == pytest.approx(STAIRS.extra_tokens[:4], abs=0.06)


def test_the_cost_of_a_long_context_is_learnt():
    learner, machine = CostLearner(ESTIMATE), replace(STAIRS, attention=1e-4)
    serve(learner, machine, 64)
    learner.observe(None)
    assert serve(learner, machine, 64, context=6000).attention == pytest.approx(1e-4, rel=0.15)


def test_steps_on_either_side_of_a_prompt_are_not_compared():
    learner = CostLearner(ESTIMATE)
    for step in (TimedStep(1, 1, 50, 1.0, 0, 0), None, TimedStep(2, 1, 50, 1.3, 0, 0)):
        assert learner.observe(step) == ESTIMATE


def test_a_size_that_is_never_used_again_returns_to_its_estimate():
    learner = CostLearner(ESTIMATE)
    serve(learner, STAIRS, 64)
    costs = serve(learner, STAIRS, 2 * MEMORY_STEPS, sizes=(1, 2, 3))
    assert costs.extra_tokens[:3] == pytest.approx((0.05, 0.15, 0.08), abs=0.03)


def test_an_engine_drafts_less_where_guesses_turn_out_dear(models, monkeypatch):
    loaded, clock = engine_for(models, "mtp"), [0.0]
    forward = loaded.target.model.forward
    monkeypatch.setattr(engine_module, "perf_counter", lambda: clock[0])

    def drafted_and_answers(extra_token):
        def timed_forward(work):
            clock[0] += 1 + extra_token * (len(work.tokens) - 1)
            return forward(work)

        loaded.target.model.forward = timed_forward
        engine = Engine(loaded.target, loaded.drafter, Limits(max_running=1), learn_costs=True)
        requests = [Request(prompt(at), 60, plan=loaded.drafter.default_plan) for at in range(4)]
        answers = outputs(engine, *requests)
        return engine.totals.drafted_tokens, answers

    (cheap, answers), (dear, same_answers) = map(drafted_and_answers, (0.01, 0.4))
    assert 0 < dear < cheap / 2
    assert same_answers == answers
