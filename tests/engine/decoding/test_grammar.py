"""A reply stays within its grammar, and is the same whatever drafts for it."""

import json

import jsonschema
import pytest
import tokenizers
import torch

from specserve.decoding.grammar import Constraint, Vocabulary, compile_grammar
from specserve.models.tokenizer import Tokenizer
from tests.engine import tiny
from tests.engine.driving import (
    CHAINED,
    LEARNED,
    METHODS,
    engine_for,
    load,
    prepare_chat,
    run,
    text,
)

WORD = {"type": "string", "maxLength": 12}
SCHEMA = {
    "type": "object",
    "properties": {
        "words": {"type": "array", "items": WORD, "minItems": 2, "maxItems": 3},
        "größe": {"type": "integer", "minimum": 0, "maximum": 999},
    },
    "required": ["words", "größe"],
}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in "ab"]


def answer(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


def reply(engine, *bodies):
    common = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 400}
    requests = [each for body in bodies for each in prepare_chat(engine, **common | body).requests]
    return run(engine, *requests)


BODIES = [
    wanted | sampling
    for wanted in (
        answer(SCHEMA),
        {"response_format": {"type": "json_object"}, "max_tokens": 40},
        {"tools": TOOLS, "tool_choice": "required", "max_tokens": 90},
        {"tools": TOOLS, "max_tokens": 30},
    )
    for sampling in ({"temperature": 0}, {"seed": 5, "top_p": 0.9, "frequency_penalty": 0.5})
]


@pytest.fixture(scope="module")
def undrafted(models):
    return [each.output for each in reply(engine_for(models), *BODIES)]


@pytest.mark.parametrize("method", [*METHODS, CHAINED[-1]])
def test_no_drafter_changes_the_answer(models, undrafted, method):
    engine = engine_for(models, method)
    tree = {"tree_depth": 3, "branching_factor": 3}
    for shape in [{"num_assistant_tokens": 4}, *([tree] if method != "ngram" else [])]:
        replies = reply(engine, *(body | shape for body in BODIES))
        assert [each.output for each in replies] == undrafted
        assert 0 < sum(each.accepted for each in replies) < sum(each.drafted for each in replies)


@pytest.mark.parametrize("method", LEARNED)
def test_a_drafter_guesses_what_the_grammar_dictates(models, method):
    engine = engine_for(models, method)
    # A head knows only part of the vocabulary.
    known = engine.target.folder.tokenizer.decode(engine.drafter._token_ids.tolist())
    letter = next(each for each in known if each.isascii() and each.isalpha())
    (dictated,) = reply(engine, answer({"const": letter * 40}) | {"num_assistant_tokens": 4})
    assert dictated.accepted >= 30


def test_every_reply_that_ends_fits_its_schema(models):
    body = answer(SCHEMA) | {"n": 8, "seed": 1, "temperature": 2, "ignore_eos": True}
    replies = reply(engine_for(models, "eagle3"), body)
    assert len(set(map(text, replies))) == 8
    for each in replies:
        assert each.finish_reason == "stop"
        jsonschema.validate(json.loads(text(each)), SCHEMA)


def test_the_end_token_waits_until_the_value_is_whole(models):
    eager = {"logit_bias": {str(tiny.END): 100}, "temperature": 0}
    (number,) = reply(engine_for(models), answer({"type": "integer", "minimum": 100}) | eager)
    assert (len(text(number)), number.output[-1]) == (3, tiny.END)


@pytest.mark.parametrize("value", ["a <|end|> b", "naïve 日本語 🙂", 'a "quote"\n'])
def test_dictated_text_comes_out_as_it_is(tmp_path, value):
    engine = load(tiny.write_target(tmp_path, vocab_size=tiny.VOCAB + 30))
    (dictated,) = reply(engine, answer({"const": value}))
    assert (json.loads(text(dictated)), dictated.finish_reason) == (value, "stop")


def test_a_tokenizer_that_puts_a_space_before_its_text(tmp_path):
    pieces = ["</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", '"', "a", "b", "ab", '▁"']
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    merges = [("a", "b"), ("▁", '"')]
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges, byte_fallback=True))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    inner.save(str(tmp_path / "tokenizer.json"))
    words = Vocabulary(Tokenizer(tmp_path), len(pieces), {0})
    constraint = Constraint(compile_grammar(words, ['start: "\\"ab ab\\""'], "field"), {0})
    written = []
    while not constraint.finished:
        token = int(constraint.mask(torch.arange(float(len(pieces)))).argmax())
        written.append(pieces[token])
        constraint.advance(token)
    assert (written, constraint.error) == (['"', "ab", "▁", "ab", '"'], None)
