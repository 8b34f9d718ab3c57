"""Tool calls, for each way that a chat template may treat them."""

import json
import random

import pytest

from specserve.decoding.grammar import Constraint
from specserve.errors import RequestError
from specserve.server.calls import CallReader
from specserve.server.schema import ChatBody
from specserve.server.translation import Translator
from tests.engine import tiny
from tests.engine.driving import load


def template(listing="", call="", guard=""):
    parts = [
        *("{% if tools %}", listing, "{% endif %}{% for m in messages %}", guard),
        *("<|start|>{{ m.role }}:{{ m.content }}{% for c in m.tool_calls or [] %}", call),
        "{% endfor %}<|end|>{% endfor %}<|start|>assistant:",
    ]
    return "".join(parts)


LISTING, NAME, ARGUMENTS = "{{ tools | tojson }}", "c.function.name", "c.function.arguments|tojson"
ALTERNATING = "{{ raise_exception('twice') if not loop.changed(m.role) }}"
COMMON = '<tool_call>\n{"name": "NAME", "arguments": ARGUMENTS}\n</tool_call>'
# A template, and how its model writes a call.
TEMPLATES = {
    "knows no tools": (template(guard=ALTERNATING), COMMON),
    "only lists them": (template(LISTING + "{{ '<tool_call>\n{\"name\": ...' }}"), COMMON),
    "tags": (
        template(LISTING, f"[CALL]{{{{ {NAME} }}}}[ARGS]{{{{ {ARGUMENTS} }}}}"),
        "[CALL]NAME[ARGS]ARGUMENTS",
    ),
    "special token": (
        template(LISTING, f"<|start|>{{{{ {NAME} }}}}({{{{ {ARGUMENTS} }}}})"),
        "<|start|>NAME(ARGUMENTS)",
    ),
    "bare JSON": (
        template(LISTING, f'{{"name": "{{{{ {NAME} }}}}", "with": {{{{ {ARGUMENTS} }}}}}}'),
        '{"name": "NAME", "with": ARGUMENTS}',
    ),
}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": "get", "parameters": CITY}},
    {"type": "function", "function": {"name": "get_time"}},
]
AWKWARD = json.dumps({"city": 'a } \\" {'})
ASK = {"role": "user", "content": "Well?"}


class Model:
    def __init__(self, folder, source, form):
        tiny.write_tokenizer(tiny.write_target(folder), source)
        engine = load(folder)
        self.tokenizer, self.translator = engine.target.folder.tokenizer, Translator(engine)
        self.form = form

    def call(self, name, arguments):
        return self.form.replace("NAME", name).replace("ARGUMENTS", arguments)

    def two_calls(self):
        between = "\n" if self.form == COMMON else ""
        return self.call("get", AWKWARD) + between + self.call("get_time", "{}")

    def body(self, **fields):
        return ChatBody.model_validate({"model": "m", "messages": [ASK], "tools": TOOLS} | fields)

    def prompt(self, **fields):
        return self.tokenizer.decode(self.translator.chat(self.body(**fields))[0].prompt, False)

    def may_write(self, text, **fields):
        (request,) = self.translator.chat(self.body(**fields))
        constraint = Constraint(request.grammar, request.end_tokens)
        for token in self.tokenizer.encode(text):
            if constraint.forbidden_after([])[token]:
                return False
            constraint.advance(token)
        return not constraint.forbidden_after([])[tiny.END]

    def read(self, pieces, **fields):
        reader = CallReader(self.translator.allowed_calls(self.body(**fields)))
        content, calls = "", {}
        for at, piece in enumerate(pieces, 1):
            text, parts = reader.read(piece, final=at == len(pieces))
            content += text
            for part in parts:
                call = calls.setdefault(part["index"], [part["function"].get("name"), ""])
                call[1] += part["function"]["arguments"]
        return content, list(calls.values()), reader.has_whole_calls


@pytest.fixture(scope="module", params=TEMPLATES)
def model(request, tmp_path_factory):
    return Model(tmp_path_factory.mktemp("model"), *TEMPLATES[request.param])


def test_only_a_call_that_fits_a_tool_can_be_written(model):
    good = model.call("get", '{"city": "Oslo"}')
    for allowed in ("Just <text>.", good, f"One moment.\n{good}", model.two_calls()):
        assert model.may_write(allowed), allowed
    for name, arguments in [("get", "{}"), ("get", '{"city": 1}'), ("get_time", '{"a": 1}')]:
        assert not model.may_write(model.call(name, arguments))


def test_the_request_narrows_what_can_be_written(model):
    get, time = model.call("get", AWKWARD), model.call("get_time", "{}")
    texts = ["Text.", '{"a": 1}', get, time, model.two_calls()]
    for fields, expected in [
        ({"tool_choice": "required"}, texts[2:]),
        ({"tool_choice": {"type": "function", "function": {"name": "get_time"}}}, [time]),
        ({"parallel_tool_calls": False}, texts[:4]),
        ({"response_format": {"type": "json_object"}}, texts[1:]),
    ]:
        assert [each for each in texts if model.may_write(each, **fields)] == expected


def test_calls_are_read_alike_however_the_text_is_cut(model):
    chance = random.Random(0)
    for text, expected in [
        (
            f"So <b>.\n{model.two_calls()}",
            ("So <b>.", [["get", AWKWARD], ["get_time", "{}"]], True),
        ),
        (f"Text \n{model.form[:3]}", (f"Text \n{model.form[:3]}", [], False)),
        (model.call("get", "{\0").partition("\0")[0], ("", [["get", "{"]], False)),
    ]:
        assert model.read([text]) == model.read(list(text)) == expected
        for _ in range(20):
            cuts = sorted(chance.choices(range(len(text)), k=4))
            pieces = [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
            assert model.read(pieces) == expected


def test_the_model_sees_its_tools_its_own_call_and_the_results(model):
    function = {"name": "get", "arguments": '{"city": "Oslo"}'}
    called = {"role": "assistant", "tool_calls": [{"id": "call_1", "function": function}]}
    results = [{"role": "tool", "tool_call_id": "call_1", "content": c} for c in ("rain", "wind")]
    prompt = model.prompt(messages=[ASK, called, *results])
    told = 'get({"city": "Oslo"}) was called'
    call = told if "You can call" in prompt else model.call(*function.values())
    order = [prompt.index(each) for each in ("get_time", call, "rain")]
    assert order == sorted(order)
    assert "wind" in prompt
    assert model.prompt(tool_choice="none") == model.prompt(tools=[])


def test_a_faulty_tool_is_named(model):
    faulty = {"type": "function", "function": {"name": "bad", "parameters": {"required": 7}}}
    with pytest.raises(RequestError, match=r"^tools\[1\]\.function\.parameters cannot be used"):
        model.prompt(tools=[TOOLS[0], faulty, TOOLS[1]])
