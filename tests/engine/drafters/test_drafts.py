"""The shape of drafts, and that nothing earlier leaves a trace in them."""

import shutil
from copy import copy
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file

from specserve.decoding.settings import Request
from specserve.drafters import learned, window
from specserve.drafters.base import ROOT
from specserve.drafters.mtp import SHORTLIST
from specserve.drafters.ngram import NgramDrafter
from specserve.drafters.plan import Plan
from specserve.drafters.tree import GrowingTree
from specserve.errors import SpecserveError
from specserve.models.cache import SequenceCache
from specserve.sampling.settings import Sampling
from tests.engine import tiny
from tests.engine.driving import (
    CHAIN,
    LEARNED,
    TREE,
    engine_for,
    load,
    outputs,
    prompt,
    read,
    run,
    start,
)


def audit(engine):
    """Checks every draft, and the draft's cache, against ones made from nothing but the text."""
    propose, model, drafts = engine.drafter.propose, engine.target.model, []

    def checked(generations, plans):
        proposed = propose(generations, plans)
        for generation, plan, draft in zip(generations, plans, proposed, strict=True):
            cache = SequenceCache(model.new_cache(), engine.drafter.model.new_cache())
            cache.states += read(model, generation.tokens[:-1], cache.target, engine.drafter.taps)[
                1
            ]
            cache.draft_start = generation.cache.draft_start
            fresh = copy(generation)
            fresh.cache = cache
            assert propose([fresh], [plan]) == [draft]
            kept, rows = generation.cache.draft, cache.draft.length
            assert kept.length == rows
            slots = ([torch.stack(c.slot(at)) for at in range(rows)] for c in (kept, cache.draft))
            assert torch.equal(*map(torch.stack, slots))
            drafts.append(draft)
        return proposed

    engine.drafter.propose = checked
    return drafts


def record_windows(engine):
    """For each draft: the tokens that the drafter skipped, and those that it has read."""
    propose, windows = engine.drafter.propose, []

    def recorded(generations, plans):
        drafts = propose(generations, plans)
        windows.extend((each.cache.draft_start, each.cache.draft.length) for each in generations)
        return drafts

    engine.drafter.propose = recorded
    return windows


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setattr(window, "FIRST_TOKENS", 8)
    monkeypatch.setattr(window, "TOKENS_PER_WRITTEN", 4)


@pytest.mark.parametrize("method", LEARNED)
@pytest.mark.usefixtures("small_window")
class TestLongPrompts:
    def test_the_drafter_starts_at_the_end_and_reads_all_once_the_reply_is_long(
        self, models, method
    ):
        windows = record_windows(engine := engine_for(models, method))
        request = Request(prompt(0, 100), 50, plan=CHAIN)
        assert outputs(engine, request) == outputs(
            engine_for(models), replace(request, plan=Plan())
        )
        starts = [start for start, _ in windows]
        assert windows[0][1] == 8 + 4
        assert starts == sorted(starts, reverse=True)
        assert starts[-1] == 0
        assert len(set(starts)) <= 3

    @pytest.mark.parametrize("shared", [50, 95, 100])
    def test_a_prefix_hit_before_or_in_the_window_leaves_nothing_stale(
        self, models, method, shared
    ):
        engine = engine_for(models, method)
        run(engine, Request(prompt(0, 100), 4, plan=CHAIN))
        drafts = audit(engine)
        (second,) = run(engine, Request(prompt(0, shared) + prompt(1, 5), 40, plan=CHAIN))
        assert second.reused == shared
        assert drafts

    def test_a_next_turn_keeps_all_that_the_drafter_has_read(self, models, method):
        engine = engine_for(models, method)
        (first,) = run(engine, Request(prompt(0, 20), 60, plan=CHAIN))
        windows = record_windows(engine)
        run(engine, Request(first.tokens + prompt(1, 10), 5, plan=CHAIN))
        assert {start for start, _ in windows} == {0}


@pytest.mark.parametrize("method", LEARNED)
class TestNoStaleState:
    @pytest.mark.parametrize("plan", [CHAIN, TREE])
    def test_after_a_rollback(self, models, method, plan):
        audit(engine := engine_for(models, method))
        generations = run(engine, *(Request(prompt(seed), 25, plan=plan) for seed in range(3)))
        assert 0 < sum(g.accepted for g in generations) < sum(g.drafted for g in generations)

    @pytest.mark.parametrize("first_plan", [CHAIN, Plan()])
    def test_after_a_prefix_hit(self, models, method, first_plan):
        drafts = audit(engine := engine_for(models, method))
        (first,) = run(engine, Request(prompt(0, 30), 10, plan=first_plan))
        for tokens, reused in ((prompt(0, 20) + prompt(1), 20), (first.tokens[:35], 34)):
            drafts.clear()
            assert run(engine, Request(tokens, 8, plan=CHAIN))[0].reused == reused
            assert drafts

    def test_after_plain_steps(self, models, method):
        drafts = audit(engine := engine_for(models, method))
        generation = start(engine, Request(prompt(0), 99))
        for plan in [CHAIN, CHAIN, Plan(), Plan(), Plan(), CHAIN]:
            generation.request = replace(generation.request, plan=plan)
            engine.step()
        assert len(drafts) == 2

    def test_after_a_preemption(self, models, method):
        slot_bytes = engine_for(models, method)._slot_bytes()
        audit(engine := engine_for(models, method, cache_bytes=192 * slot_bytes))
        requests = [Request(prompt(seed, 50), 20, plan=CHAIN) for seed in range(3)]
        assert outputs(engine, *requests) == outputs(engine_for(models, method), *requests)
        assert engine.scheduler.preemptions

    def test_when_it_catches_up_in_pieces(self, models, method, monkeypatch):
        request = Request(prompt(0, 40), 12, plan=CHAIN)
        (whole,) = run(engine_for(models, method), request)
        monkeypatch.setattr(learned, "CATCH_UP_TOKENS", 7)
        drafts = audit(engine := engine_for(models, method, prefill_tokens=9))
        (pieces,) = run(engine, request)
        assert drafts
        assert (pieces.accepted, pieces.drafted) == (whole.accepted, whole.drafted)


@pytest.mark.parametrize("method", LEARNED)
def test_a_request_gets_the_count_that_it_asks_for(models, method):
    for plan in (Plan.chain(1), Plan.chain(7), TREE):
        drafts = audit(engine := engine_for(models, method))
        run(engine, Request(prompt(0), 20, plan=plan))
        assert len(drafts[0].tokens) == plan.tokens
        depths = {ROOT: 0}
        for node, parent in enumerate(drafts[0].parents):
            depths[node] = depths[parent] + 1
        assert max(depths.values()) <= plan.depth


def test_a_text_longer_than_the_drafts_context_is_drafted_from_its_end(models, tmp_path):
    draft = tiny.write_fast_draft(tmp_path, models.target, max_position_embeddings=30)
    requests = [Request(prompt(0, length), 30, plan=CHAIN) for length in (10, 100)]
    windows = record_windows(engine := load(models.target, draft))
    short, long = run(engine, *requests)
    assert short.drafted
    assert long.drafted
    assert max(rows for _, rows in windows) < 30
    plain = [replace(request, plan=Plan()) for request in requests]
    assert [short.output, long.output] == outputs(load(models.target), *plain)


@pytest.mark.parametrize(("target_padding", "draft_padding"), [(0, 62), (62, 0), (30, 62)])
def test_vocabularies_padded_differently(tmp_path, target_padding, draft_padding):
    target = tiny.write_target(tmp_path / "target", vocab_size=tiny.VOCAB + target_padding)
    draft = tiny.write_fast_draft(tmp_path / "draft", target, padding=draft_padding)
    (generation,) = run(load(target, draft), Request(prompt(0), 60, plan=CHAIN))
    assert generation.accepted
    assert max(generation.output) < tiny.VOCAB
    assert [generation.output] == outputs(load(target), Request(prompt(0), 60))


def test_a_draft_may_lack_an_added_token_as_gemma_3s_small_models_do(tmp_path, backend):
    target = tiny.write_target(tmp_path / "target", vocab_size=tiny.VOCAB + 62)
    draft = tiny.write_fast_draft(tmp_path / "draft", target)
    for folder in (target, draft):
        tiny.write_tokenizer(folder, special=["<image>"])
    request = Request([tiny.VOCAB, *prompt(0)], 60, Sampling(logit_bias={tiny.VOCAB: 5}))
    (drafted,) = run(load(target, draft, backend=backend), replace(request, plan=CHAIN))
    assert drafted.accepted
    assert tiny.VOCAB in drafted.output
    assert [drafted.output] == outputs(load(target, backend=backend), request)
    with pytest.raises(SpecserveError, match="its vocabulary has 200 tokens"):
        load(target, tiny.write_target(tmp_path / "small", vocab_size=200))


def test_a_tree_keeps_its_likeliest_nodes():
    tree = GrowingTree(Plan(tokens=4, depth=3, branching=2))
    assert tree.grow([[1, 2]], [[0.6, 0.3]]) == [0, 0]
    assert tree.grow([[3, 4], [5, 6]], [[0.4, 0.1], [0.9, 0.05]]) == [1, 0]
    assert tree.grow([[7, 8], [9, 10]], [[0.95, 0.0], [0.5, 0.5]]) == []
    assert (tree.draft().tokens, tree.draft().parents) == ([1, 2, 5, 7], [-1, -1, 1, 2])


def test_a_chain_ends_with_the_first_token_below_the_threshold():
    tree = GrowingTree(Plan.chain(9, confidence_threshold=0.5))
    assert [tree.grow([[1]], [[odds]]) for odds in (0.9, 0.5, 0.4)] == [[0], [0], []]
    assert len(tree.draft().tokens) == 3


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([1, 2, 3, 4, 5, 9, 2, 3, 8, 1, 2, 3], [4, 5, 9]),
        ([2, 3, 4, 2, 3, 5, 6, 7, 2, 3], [5, 6, 7]),
        ([9, 1, 2, 1, 2], [1, 2, 1]),
        ([1, 2, 3, 2], []),
        ([1], []),
    ],
)
def test_prompt_lookup_continues_the_latest_longest_match(tokens, expected):
    (draft,) = NgramDrafter(2, 3).propose([SimpleNamespace(tokens=tokens)], [Plan.chain(3)])
    assert draft.tokens == expected


def test_prompt_lookup_by_default_goes_further_on_a_longer_match():
    def guesses(tokens):
        plan = Plan(5, 5, min_chances=(0.15,) * 5)
        return NgramDrafter(2, 4).propose([SimpleNamespace(tokens=tokens)], [plan])[0].tokens

    assert guesses([*range(10), 2, 3]) == [4, 5]
    assert guesses([*range(10), 0, 1, 2, 3]) == [4, 5, 6, 7]


def test_an_mtp_head_proposes_only_from_its_shortlist(models, tmp_path):
    head = shutil.copytree(models.mtp, tmp_path / "head")
    tensors = load_file(head / "model.safetensors")
    save_file(tensors | {SHORTLIST: torch.tensor([7, 3, 5])}, head / "model.safetensors")
    drafts = audit(engine := load(models.target, head))
    run(engine, Request(prompt(0), 20, plan=CHAIN))
    assert {token for draft in drafts for token in draft.tokens} <= {3, 5, 7}
    assert drafts

    save_file(tensors | {SHORTLIST: torch.tensor([10**6])}, head / "model.safetensors")
    with pytest.raises(SpecserveError, match=SHORTLIST):
        load(models.target, head)
