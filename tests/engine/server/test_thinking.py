"""A thought comes back apart from the answer, and no grammar applies to it."""

import random
from collections import defaultdict
from types import SimpleNamespace

import pytest

from specserve.decoding.settings import Thinking
from specserve.decoding.thinking import ThoughtReader
from tests.engine import tiny
from tests.engine.driving import load, may_write, prepare_chat
from tests.engine.scripted import scripted, thinking_model

THOUGHT = 'I could write <tool_call> or {"a": 1}, né?\n\nI could, I could.'
CALL = '<tool_call>\n{"name": "now", "arguments": {}}\n</tool_call>'
TOOLS = {"tools": [{"type": "function", "function": {"name": "now"}}]}
JSON = {"response_format": {"type": "json_object"}}
HELLO = {"role": "user", "content": "Hello"}
MODELS = {
    "opens it itself": {},
    "is given the opening": {"opening": "<think>\n"},
    "has special tokens for it": {"special": ["<think>", "</think>"]},
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    options = MODELS[request.param]
    engine = load(thinking_model(tmp_path_factory.mktemp("model"), **options), "ngram")
    thought = ("" if "opening" in options else "<think>\n") + f"{THOUGHT}\n</think>"
    with scripted(engine) as server:
        yield SimpleNamespace(engine=engine, server=server, thought=thought)


def ask(model, script, **fields):
    """Returns the reply's parts, which must be the same streamed, and without the drafter."""
    model.server.script = script
    body = {"model": "m", "messages": [HELLO]} | fields
    completions = model.server.client.chat.completions
    with completions.stream(**body, stream_options={"include_usage": True}) as stream:
        streamed = stream.until_done().current_completion_snapshot
    replies = [streamed, completions.create(**body, extra_body={"speculate": False})]
    drafted, plain = (
        (
            reply.choices[0].message.model_extra.get("reasoning_content"),
            reply.choices[0].message.content or "",
            [call.function.name for call in reply.choices[0].message.tool_calls or []],
            reply.usage.completion_tokens_details.reasoning_tokens,
        )
        for reply in replies
    )
    assert drafted == plain
    return plain


@pytest.mark.parametrize(
    ("fields", "answer", "content", "calls"),
    [
        ({}, "  It is <think> late.", "  It is <think> late.", []),
        (TOOLS, "It is late.", "It is late.", []),
        (TOOLS, CALL, "", ["now"]),
        (TOOLS | {"tool_choice": "required"}, CALL, "", ["now"]),
        (JSON, '{"late": true}', '{"late": true}', []),
        (JSON | TOOLS, CALL, "", ["now"]),
    ],
)
def test_the_thought_and_the_answer_both_arrive(model, fields, answer, content, calls):
    tokens = len(model.engine.target.folder.tokenizer.encode(f"{model.thought}\n\n"))
    accepted = model.engine.totals.accepted_by["ngram"]
    assert ask(model, f"{model.thought}\n\n{answer}", **fields) == (THOUGHT, content, calls, tokens)
    assert model.engine.totals.accepted_by["ngram"] > accepted


def test_the_grammar_holds_once_the_thought_is_over(model):
    for fields, answer in [(JSON, "Text."), (TOOLS, CALL.replace("now", "then"))]:
        (request,) = prepare_chat(model.engine, **fields).requests
        assert not may_write(model.engine, request, model.thought + answer)


def test_a_thought_that_is_cut_short_is_kept(model):
    thought, content, _, tokens = ask(model, model.thought, max_tokens=20)
    assert (THOUGHT.startswith(thought), len(thought) > 10, content, tokens) == (True, True, "", 20)


@pytest.mark.parametrize("stop", [".", "\n", "think", "é"])
def test_a_stop_string_ends_only_the_answer(model, stop):
    assert ask(model, f"{model.thought}\n\nYes{stop}No", stop=stop)[:2] == (THOUGHT, "Yes")


@pytest.mark.parametrize("stream", [False, True])
def test_each_choice_has_the_thoughts_log_probabilities_apart(model, stream):
    model.server.script = f"{model.thought}\n\néa"
    reply = model.server.client.chat.completions.create(
        model="m", messages=[HELLO], logprobs=True, n=2, stream=stream
    )
    spelt = defaultdict(bytes)
    for chunk in reply if stream else [reply]:
        for choice in chunk.choices:
            for part, entries in choice.logprobs.to_dict().items():
                spelt[choice.index, part] += b"".join(bytes(each["bytes"]) for each in entries)
    for index in range(2):
        assert spelt[index, "content"].decode() == "éa"
        assert spelt[index, "reasoning_content"].decode() == f"{model.thought}\n\n"


def test_reasoning_effort_none_turns_thinking_off(model):
    assert ask(model, "Hi.", reasoning_effort="none") == (None, "Hi.", [], 0)
    assert model.server.prompts[-1].endswith("<think></think>")
    (request,) = prepare_chat(model.engine, reasoning_effort="none", **JSON).requests
    assert not may_write(model.engine, request, "<think></think>{}")


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_a_thought_that_is_sent_back_reaches_the_template(model, field):
    ask(model, "", messages=[HELLO, {"role": "assistant", "content": "B", field: "A"}, HELLO])
    assert "<think>A</think>B" in model.server.prompts[-1]


def test_a_model_with_no_tags_for_it_does_not_think(tmp_path):
    assert prepare_chat(load(tiny.write_target(tmp_path))).requests[0].thinking is Thinking.OVER


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n<think>\na < b </thin \n</think>\n\n c\n", ("a < b </thin", " c\n")),
        ("<think>\n\n</think>\n\nc</think>", ("", "c</think>")),
        ("<think>a </thi", ("a </thi", "")),
        ("\n <thin", ("", "\n <thin")),
        ("a<think>b</think>", ("", "a<think>b</think>")),
    ],
)
def test_a_thought_is_read_alike_however_the_text_is_cut(text, expected):
    chance = random.Random(0)
    for count in range(40):
        cuts, reader = (
            sorted(chance.choices(range(len(text)), k=count)),
            ThoughtReader(Thinking.POSSIBLE),
        )
        parts = [
            reader.read(text[a:b], b is None)
            for a, b in zip([0, *cuts], [*cuts, None], strict=True)
        ]
        assert tuple(map("".join, zip(*parts, strict=True))) == expected
