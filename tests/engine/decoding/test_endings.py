"""A reply that ends inside an accepted draft, and text that is cut between steps."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from specserve.decoding.settings import Request
from specserve.decoding.text import TextStream
from specserve.drafters.plan import Plan
from specserve.models.tokenizer import Tokenizer
from specserve.sampling.settings import Sampling
from tests.engine.driving import load, prompt, run, text

SIX = Plan.chain(6)


@pytest.fixture
def perfect(target_copy, tmp_path):
    """It writes ASCII and is its own draft, so the second step accepts the tokens at 1 to 6."""
    weights = {k: v.clone() for k, v in load_file(target_copy / "model.safetensors").items()}
    weights["lm_head.weight"][94:] = 0
    save_file(weights, target_copy / "model.safetensors")
    return load(target_copy, shutil.copytree(target_copy, tmp_path / "draft"))


@pytest.fixture
def readable(perfect):
    """A prompt whose reply starts with five different characters, and that reply."""
    found = run(load(perfect.target.folder.path), *(Request(prompt(s), 5) for s in range(9)))
    generation = next(each for each in found if len(set(each.output)) == 5)
    return generation.request.prompt, generation.output, text(generation)


def counters(engine, generation):
    totals = engine.totals
    assert (totals.drafted_tokens, totals.generated_tokens) == (
        generation.drafted,
        generation.written,
    )
    assert totals.accepted_at == dict.fromkeys(range(generation.accepted), 1)
    return generation.written, generation.accepted, generation.drafted


def test_an_end_token(perfect, readable):
    tokens, reply, words = readable
    (found,) = run(perfect, Request(tokens, 50, plan=SIX, end_tokens=frozenset({reply[3]})))
    assert (text(found), found.finish_reason) == (words[:3], "stop")
    assert counters(perfect, found) == (4, 3, 6)


def test_a_stop_string(perfect, readable):
    tokens, _, words = readable
    (found,) = run(perfect, Request(tokens, 50, plan=SIX, stop=(words[2:4],)))
    assert (text(found), found.finish_reason) == (words[:2], "stop")
    assert counters(perfect, found) == (4, 3, 6)


@pytest.mark.parametrize("cap", [1, 2, 3, 5])
def test_a_token_cap(perfect, readable, cap):
    tokens, _, words = readable
    (found,) = run(perfect, Request(tokens, cap, plan=SIX))
    assert (text(found), found.finish_reason) == (words[:cap], "length")
    assert counters(perfect, found) == (cap, max(cap - 2, 0), max(cap - 2, 0))


TEXT = st.text("ab \u00e9\u4e16\U0001f600", max_size=12)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(whole=TEXT, stop=st.lists(TEXT.filter(bool).map(lambda s: s[:3]), max_size=1))
def test_chunks_are_whole_characters_and_never_part_of_a_stop(models, whole, stop):
    tokenizer = Tokenizer(models.target)
    stream, chunks = TextStream(tokenizer, tokenizer.encode("\u4e16\u4e16"), stop), []
    for token in tokenizer.encode(whole):
        if not stream.stopped:
            stream.add(token)
            chunks.append(stream.take(final=False)[1])
    chunks.append(stream.take(final=True)[1])
    assert "".join(chunks) == (whole.partition(stop[0])[0] if stop else whole)


def test_bytes_that_are_no_text_come_out_as_decoding_them_at_once_would(models):
    engine = load(models.target)
    for generation in run(engine, *(Request([65, 66], 60, Sampling(1, seed=s)) for s in range(8))):
        assert text(generation) == engine.target.folder.tokenizer.decode(generation.output)


@pytest.mark.parametrize(
    ("pieces", "offsets"),
    [
        (["a", "é", "世", "b"], [0, 1, 1, 2, 2, 2, 3]),
        (["a", "<|start|>", "b"], [0, 1, 1]),
        ([b"\xff", b"\xe4", "a", "b"], [0, 1, 2, 3]),
    ],
)
def test_a_tokens_offset_is_that_of_the_character_where_it_starts(models, pieces, offsets):
    tokenizer = Tokenizer(models.target)
    by_bytes = {tokenizer.token_bytes(token): [token] for token in range(256)}
    stream = TextStream(tokenizer, [65], ())
    for piece in pieces:
        for token in by_bytes.get(piece) or tokenizer.encode(piece):
            stream.add(token)
    assert stream.offsets == offsets
