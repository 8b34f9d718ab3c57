"""The Responses API, through the real `openai` client, and checked against its types."""

import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from tests.engine.driving import load
from tests.engine.scripted import scripted, thinking_model

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")


class Place(BaseModel):
    city: str


FUNCTION = {"name": "weather", "description": "Looks.", "parameters": Place.model_json_schema()}
TOOLS = [{"type": "function", **FUNCTION}, {"type": "function", "name": "now"}]
OSLO, ROME = '{"city": "Oslo"}', '{"city": "Rome"}'
CALLS = "".join(
    f'<tool_call>\n{{"name": "weather", "arguments": {each}}}\n</tool_call>'
    for each in (OSLO, ROME)
)
EVERYTHING = f"<think>Both.</think>One moment.\n{CALLS}"
ASK = {"role": "user", "content": "Well?"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with scripted(load(thinking_model(tmp_path_factory.mktemp("model")), "ngram")) as running:
        yield running


def respond(server, script, **fields):
    server.script = script
    return server.client.responses.create(**{"model": "m", "input": "Well?"} | fields)


def said(response):
    return [
        (item.type, item.status, getattr(item, "arguments", None) or item.content[0].text)
        for item in response.output
    ]


def test_a_reply_has_each_item_in_order_with_or_without_the_drafter(server):
    drafted, plain = (
        respond(server, EVERYTHING, tools=TOOLS, extra_body={"speculate": on})
        for on in (True, False)
    )
    Response.model_validate(drafted.to_dict())
    assert said(drafted) == said(plain)
    assert said(plain) == [
        ("reasoning", "completed", "Both."),
        ("message", "completed", "One moment."),
        ("function_call", "completed", OSLO),
        ("function_call", "completed", ROME),
    ]
    details = drafted.usage.output_tokens_details
    assert details.reasoning_tokens == len("<think>Both.</think>")
    assert details.accepted_prediction_tokens > 0


def test_the_events_have_openais_types_and_add_up_to_the_reply(server):
    whole = respond(server, EVERYTHING, tools=TOOLS)
    events = list(respond(server, EVERYTHING, tools=TOOLS, stream=True))
    adapter = TypeAdapter(ResponseStreamEvent)
    for number, event in enumerate(events):
        assert adapter.validate_python(event.to_dict()).sequence_number == number
    assert (events[0].type, events[-1].type) == ("response.created", "response.completed")
    assert said(events[-1].response) == said(whole)
    for index, (item, (_, _, text)) in enumerate(
        zip(events[-1].response.output, said(whole), strict=True)
    ):
        added, *between, done = [e for e in events if getattr(e, "output_index", None) == index]
        assert (added.item.status, done.item) == ("in_progress", item)
        assert {each.item_id for each in between} == {item.id}
        assert "".join(getattr(each, "delta", "") for each in between) == text


@pytest.mark.parametrize("as_sent", [lambda item: item, lambda item: item.model_dump()])
def test_a_second_turn_gives_the_prompt_that_chat_gives(server, as_sent):
    server.script = EVERYTHING
    with server.client.responses.stream(model="m", input=[ASK], tools=TOOLS) as stream:
        first = stream.get_final_response()
    ids = [item.call_id for item in first.output[2:]]
    results = [{"type": "function_call_output", "call_id": each, "output": "Rain"} for each in ids]
    rule = {"role": "developer", "content": [{"type": "input_text", "text": "B"}]}
    items = [rule, ASK, *map(as_sent, first.output), *results]
    assert respond(server, "Wet.", input=items, instructions="A", tools=TOOLS).output_text == "Wet."

    calls = [
        {"id": each, "function": {"name": "weather", "arguments": arguments}}
        for each, arguments in zip(ids, (OSLO, ROME), strict=True)
    ]
    turn = {"content": "One moment.", "reasoning_content": "Both.", "tool_calls": calls}
    messages = [{"role": "system", "content": each} for each in "AB"]
    messages += [ASK, {"role": "assistant"} | turn]
    messages += [{"role": "tool", "tool_call_id": each, "content": "Rain"} for each in ids]
    tools = [{"type": "function", "function": each} for each in (FUNCTION, {"name": "now"})]
    server.client.chat.completions.create(model="m", messages=messages, tools=tools)
    assert server.prompts[-1] == server.prompts[-2]


def test_the_client_parses_structured_output_and_arguments(server):
    responses, server.script = server.client.responses, f"<think>Hm.</think>{OSLO} and more"
    whole = responses.parse(model="m", input="Where?", text_format=Place)
    with responses.stream(model="m", input="Where?", text_format=Place) as stream:
        assert (
            stream.get_final_response().output_parsed == whole.output_parsed == Place(city="Oslo")
        )
    assert respond(server, "", input=[ASK, *whole.output, ASK]).status == "completed"
    server.script, tool = CALLS, openai.pydantic_function_tool(Place, name="weather")
    call, _ = responses.parse(model="m", input="Where?", tools=[tool]).output
    assert call.parsed_arguments == Place(city="Oslo")


@pytest.mark.parametrize(
    "choice",
    [
        {"type": "function", "name": "now"},
        {"type": "allowed_tools", "mode": "required", "tools": TOOLS[1:]},
    ],
)
def test_tool_choice_overrules_the_model(server, choice):
    reply = respond(server, CALLS, tools=TOOLS, tool_choice=choice, parallel_tool_calls=False)
    assert [(call.name, json.loads(call.arguments)) for call in reply.output] == [("now", {})]


def test_a_reply_that_is_cut_short_or_empty_says_so(server):
    reply = respond(server, CALLS, tools=TOOLS, max_output_tokens=50)
    assert (reply.status, reply.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert said(reply) == [("function_call", "incomplete", OSLO[:5])]
    reply = respond(server, CALLS, tools=TOOLS, max_output_tokens=len(CALLS) // 2 + 5)
    assert (reply.status, said(reply)) == ("incomplete", [("function_call", "completed", OSLO)])
    assert said(respond(server, "")) == [("message", "completed", "")]


def test_fields_that_agents_send_are_accepted(server):
    fields = {"store": False, "include": ["reasoning.encrypted_content"], "truncation": "auto"}
    fields |= {"reasoning": {"effort": "none", "summary": "auto"}, "text": {"verbosity": "low"}}
    call = {"call_id": "c", "caller": {"type": "direct"}}
    fields["input"] = [
        ASK,
        call | {"type": "function_call", "name": "now", "arguments": "{}"},
        call | {"type": "function_call_output", "output": "Noon"},
    ]
    fields["extra_body"] = {"client_metadata": {"window": "1"}}
    assert respond(server, "Hi.", tools=[], prompt_cache_key="k", **fields).output_text == "Hi."
    assert server.prompts[-1].endswith("<think></think>")


def test_a_failure_ends_the_stream(server, monkeypatch):
    monkeypatch.setattr("specserve.decoding.engine.accept", lambda *_: 1 / 0)
    *_, last = respond(server, "", stream=True)
    assert (last.type, last.response.error.code) == ("response.failed", "server_error")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"store": True}, "store is true; send false: this server stores nothing"),
        ({"background": True}, "stores nothing"),
        ({"previous_response_id": "resp_1"}, "stores nothing"),
        ({"conversation": "conv_1"}, "stores nothing"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "stores nothing"),
        ({"input": [ASK, {"id": "msg_1"}]}, "input[1] refers to an earlier item"),
        ({"input": [{"role": "user"}]}, "input[0].content is missing; send a string or a list"),
        ({"input": [{"type": "function_call", "arguments": ""}]}, "input[0].name is missing"),
        ({"input": [ASK | {"content": [{"type": "input_image"}]}]}, 'type is "input_image"'),
        ({"input": [7]}, "input[0] is 7; send an object"),
        ({"input": "x" * 2000}, "input has 2"),
        ({"max_output_tokens": 5000}, "max_output_tokens is too large"),
        ({"max_tokens": 5}, "send max_output_tokens"),
        ({"tools": [{"type": "web_search"}]}, 'tools[0].type is "web_search"; send "function"'),
        ({"tools": [TOOLS[1] | {"parameters": {"required": 7}}]}, "tools[0].parameters cannot"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema is missing"),
        (
            {"text": {"format": {"type": "json_schema", "schema": {"type": 1}}}},
            "text.format.schema",
        ),
    ],
)
def test_a_refusal_uses_this_apis_names(server, fields, message):
    with pytest.raises(openai.BadRequestError) as refused:
        respond(server, "", extra_body=fields)
    assert message in refused.value.body["message"]
    assert refused.value.param == next(iter(fields))


def test_an_earlier_response_cannot_be_fetched(server):
    with pytest.raises(openai.NotFoundError, match="stores nothing"):
        server.client.responses.retrieve(respond(server, "Hi.").id)
