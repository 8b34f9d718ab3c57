import gc

import pytest

from specserve.decoding.settings import Request
from specserve.errors import SpecserveError
from specserve.models.cache import KVCache
from tests.engine.driving import TREE, engine_for, outputs, prompt, run, start


def test_a_long_prompt_is_read_in_chunks_while_others_go_on(models):
    engine = engine_for(models, prefill_tokens=20)
    early = start(engine, Request(prompt(0), 50))
    engine.step()
    late = start(engine, Request(prompt(1, 100), 5))
    for _ in range(4):
        engine.step()
    assert (early.written, late.written, late.cache.target.length) == (5, 0, 80)


def test_a_request_joins_as_soon_as_there_is_room(models):
    engine = engine_for(models, max_running=2)
    first, _, third = (start(engine, Request(prompt(cap), cap)) for cap in (30, 2, 9))
    for _ in range(3):
        engine.step()
    assert (first.written, third.written) == (3, 1)


@pytest.mark.parametrize("method", ["fast_draft", "eagle3"])
def test_the_caches_stay_within_the_budget(models, method):
    budget = 320 * engine_for(models, method)._slot_bytes()
    engine = engine_for(models, method, cache_bytes=budget)
    gc.collect()
    gc.freeze()  # Leaves other tests' caches out of the count.
    try:
        started = [start(engine, Request(prompt(s, 30 + 8 * s), 30, plan=TREE)) for s in range(8)]
        while not all(each.finish_reason for each in started):
            engine.step()
            assert sum(x.data.nbytes for x in gc.get_objects() if type(x) is KVCache) <= budget
    finally:
        gc.unfreeze()
    assert engine.scheduler.preemptions


@pytest.mark.parametrize(("caching", "reused"), [(True, [39, 25, 0]), (False, [0, 0, 0])])
def test_prompts_that_start_alike_share_work_but_not_answers(models, caching, reused):
    engine = engine_for(models, prefix_caching=caching)
    prompts = [prompt(0, 40), prompt(0, 25) + prompt(1), prompt(2)]
    requests = [Request(tokens, 10) for tokens in prompts]
    run(engine, requests[0])
    found = run(engine, *requests)
    assert [each.reused for each in found] == reused
    assert [each.output for each in found] == [outputs(engine_for(models), r)[0] for r in requests]


def test_a_budget_that_holds_nothing_is_refused(models):
    with pytest.raises(SpecserveError, match="--cache_size is too small"):
        engine_for(models, cache_bytes=1000)
