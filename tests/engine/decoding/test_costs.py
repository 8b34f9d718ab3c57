"""How much is drafted for a request that does not say."""

from dataclasses import replace

import pytest

from specserve.decoding.backoff import Backoff
from specserve.decoding.costs import Costs
from specserve.decoding.settings import Request
from specserve.drafters.base import Draft
from specserve.drafters.plan import Plan
from specserve.drafters.tree import GrowingTree
from tests.engine.driving import CHAIN, engine_for, prompt, run, start

ADAPTIVE = Plan(4, 3, 3, adaptive=True)


def kept_and_expanded(measured, batch_size):
    tree = GrowingTree(measured.price(ADAPTIVE, batch_size))
    tree.grow([[1, 2, 3]], [[0.86, 0.1, 0.04]])
    return len(tree.draft().tokens), len(tree.frontier)


def test_long_shots_are_made_only_while_they_are_cheap():
    assert kept_and_expanded(Costs(), 1) == (2, 1)
    assert kept_and_expanded(Costs(), 2) == (1, 1)
    assert Costs().price(ADAPTIVE, 32) == Costs((0.035, 0.07)).price(ADAPTIVE, 8) == Plan()
    assert kept_and_expanded(Costs((0.25,)), 1) == (1, 1)
    assert kept_and_expanded(Costs((0.0,), draft_pass=0.01), 1) == (3, 2)


def test_a_threshold_is_the_time_that_a_guess_adds_at_the_rate_of_writing():
    costs = Costs((0.1, 0.3), draft_pass=0.16, cache_read=3e-4, attention=2e-4)
    short, long = (costs.price(Plan(3, 3, adaptive=True), 1, context) for context in (0, 1000))
    assert short.min_chances == pytest.approx((0.15, 0.45, 0.45))
    assert short.min_chance_to_expand == pytest.approx(0.6)
    assert long.min_chances == pytest.approx((0.3, 0.5, 0.5))


def test_a_long_prompt_gets_fewer_guesses(models):
    engine, plans = engine_for(models, "mtp"), []
    engine.drafter.propose = lambda _, asked: plans.extend(asked) or [Draft()]
    for length in (10, 400):
        run(engine, Request(prompt(0, length), 3, plan=ADAPTIVE))
    short, long = plans
    assert long.min_chances[0] > 2 * short.min_chances[0]


@pytest.mark.parametrize(("others", "drafts"), [(0, True), (15, False)])
def test_nothing_is_drafted_while_many_others_read_their_prompts(models, others, drafts):
    engine, plans = engine_for(models, "mtp"), []
    engine.drafter.propose = lambda _, asked: plans.extend(asked) or [Draft()]
    start(engine, Request(prompt(0), 20, plan=ADAPTIVE))
    engine.step()
    for seed in range(others):
        start(engine, Request(prompt(1 + seed), 20))
    engine.step()
    assert bool(plans) == drafts


@pytest.mark.parametrize(
    ("chances", "count"),
    [([0.9, 0.8, 0.7, 0.1], 3), ([0.5, 0.5, 0.5, 0.5, 0.5], 5), ([0.5, 0.4, 0.2, 0.1, 0.1], 2)],
)
def test_a_draft_climbs_a_stair_of_the_costs_only_if_the_guesses_on_it_pay(chances, count):
    stairs = Costs((0, 0.1, 0.4, 0.1, 0, 0.4, 0.11))
    assert stairs.price(Plan(7, 4, 3, adaptive=True), 1).worth_verifying(chances) == count


def test_rests_grow_with_the_misses_and_end_with_a_hit():
    backoff, pattern = Backoff(), ""
    for step in range(24):
        pattern += "-" if backoff.resting else "d"
        backoff.note_step(accepted=step == 14)
    assert pattern == "ddddd-d--d----dddddd-d--"


@pytest.mark.parametrize(("plan", "drafts"), [(CHAIN, 38), (replace(CHAIN, adaptive=True), 9)])
def test_a_drafter_that_is_never_right_rests_unless_a_count_was_asked_for(models, plan, drafts):
    engine = engine_for(models, "ngram")
    engine.drafter.propose = lambda generations, _: [
        Draft.chain([(answer.tokens[len(each.tokens)] + 1) % 256]) for each in generations
    ]
    (answer,) = run(engine, Request(prompt(0), 40))
    (generation,) = run(engine, Request(prompt(0), 40, plan=plan))
    assert generation.output == answer.output
    assert (generation.accepted, generation.drafted) == (0, drafts)
