"""A refusal names the field, and what to send instead."""

import asyncio
import json
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field
from starlette.requests import Request

from specserve.errors import RequestError
from specserve.server.apis.chat import chat_task
from specserve.server.closed_schemas import closed
from specserve.server.intake import read_body
from specserve.server.preparation import Preparer
from specserve.server.schema import ChatBody
from tests.engine.driving import engine_for

HELLO = [{"role": "user", "content": "Hello"}]
TOOL = {"type": "function", "function": {"name": "f"}}
# It overflows the compiler's stack.
LONG_CHAIN = {n: {"$ref": f"#/$defs/{n + 1}"} for n in range(5000)} | {5000: {}}


@pytest.fixture(scope="module")
def translate(models):
    preparer = Preparer(engine_for(models))

    def run(fields):
        async def receive():
            body = json.dumps({"model": "m", "messages": HELLO} | fields)
            return {"type": "http.request", "body": body.encode()}

        body = asyncio.run(read_body(Request({"type": "http"}, receive), ChatBody))
        return preparer.prepare(chat_task(body)).requests

    return run


def answer(schema, **more):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema} | more}}


def user(content):
    return {"messages": [{"role": "user", "content": content}]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"temperature": 3}, "temperature is 3; send a number from 0 to 2"),
        ({"stream": "yes"}, 'stream is "yes"; send true or false'),
        ({"model": None}, "model is missing; send a string"),
        ({"temprature": 1}, "temprature is not supported; send temperature if you meant that"),
        ({"max_new_tokens": 9}, "max_new_tokens is not supported; send max_tokens"),
        ({"prompt": "a", "messages": None}, "send messages, or post to /v1/completions"),
        ({"stop": [0.5] * 50_000}, "send a string"),
        ({"functions": []}, "functions is not supported; send tools"),
        ({"store": True}, "store is true; send false: this server stores nothing"),
        ({"messages": []}, "messages is []; send a list of objects (1 to 4096 items)"),
        ({"messages": [{"role": "bot"}]}, 'messages[0].role is "bot"; send "system", '),
        (user(None), "messages[0].content is missing; send the message's text"),
        (user([{"type": "image_url", "image_url": {}}]), 'type is "image_url"; send "text"'),
        ({"stream_options": {"usage": True}}, "stream_options.usage is not supported; send only"),
        ({"logit_bias": {"5": 101}}, "logit_bias.5 is 101; send a number from -100 to 100"),
        ({"max_tokens": 5000}, "so send at most 1000"),
        ({"tools": [{"type": "function", "name": "f"}]}, "tools[0].function is missing; send an"),
        ({"tools": [{"type": "web_search"}]}, 'tools[0].type is "web_search"; send "function"'),
        ({"tools": [TOOL, TOOL]}, "tools has f twice; give each function its own name"),
        ({"tool_choice": "any"}, 'send "auto", "none", "required" or an object with type'),
        ({"tool_choice": {"type": "custom"}}, 'type is "custom"; send "allowed_tools" or "fun'),
        ({"tool_choice": {"type": "function"}}, "tool_choice.function is missing; send an object"),
        ({"reasoning_effort": "much"}, 'send "none", "minimal", "low"'),
        ({"modalities": ["audio"]}, 'modalities[0] is "audio"; send "text"'),
        ({"prediction": "old"}, 'prediction is "old"; send an object with type and content'),
        ({"tool_choice": "required"}, "there are no tools; send tools, or leave it out"),
        ({"tool_choice": TOOL | {"function": {"name": "g"}}, "tools": [TOOL]}, "send one of f"),
        ({"response_format": {"type": "json_schema"}}, "json_schema is missing; send it with"),
        (answer({"type": "text"}), "schema cannot be used (Invalid type: text); send a valid"),
        (answer({"$ref": "other.json"}), "schema cannot be used"),
        (answer({"uniqueItems": True}), '["uniqueItems"]); leave that out, or set strict to false'),
        (answer({"not": {"type": "null"}}), '["not"]); leave that out'),
        (answer({"oneOf": [{"type": "number"}, {"type": "integer"}]}), "set strict to false"),
        (answer({"enum": ["x" * 300_000]}), "too large; send at most 200000 characters"),
        (answer({"$defs": LONG_CHAIN, "$ref": "#/$defs/0"}), "too complex to compile; send fewer"),
    ],
)
def test_what_is_said(translate, fields, message):
    with pytest.raises(RequestError) as refused:
        translate(fields)
    assert message in str(refused.value)
    assert (refused.value.status, refused.value.field) == (400, next(iter(fields)))


def test_a_keyword_that_cannot_be_enforced_is_ignored_on_request(translate):
    assert translate(answer({"uniqueItems": True}, strict=False))[0].grammar


def test_fields_that_ask_for_nothing_change_nothing(translate):
    fields = {"metadata": {"run": "a"}, "service_tier": "auto", "parallel_tool_calls": False}
    fields |= {"modalities": ["text"], "verbosity": "low", "reasoning_effort": "high"}
    fields |= {"prompt_cache_retention": "24h", "prompt_cache_options": {"ttl": "30m"}}
    fields |= user([{"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}])
    assert translate(fields | {"seed": 1}) == translate({"seed": 1})


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


class Owner(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None
    ages: dict[str, int]


def test_nested_models_are_closed_and_mappings_are_not():
    schema = closed(Owner.model_json_schema())
    parts = [schema, *schema["$defs"].values(), schema["properties"]["ages"]]
    assert [each["additionalProperties"] for each in parts] == [False] * 3 + [{"type": "integer"}]


@pytest.mark.parametrize("word", ["allOf", "oneOf"])
def test_parts_that_judge_one_value_together_stay_open(word):
    schema = {word: [{"properties": {name: {}}} for name in "ab"]}
    assert closed(schema) == schema
