"""Tool calls, for each way that a chat template may treat them."""

import json
import random

import pytest

from specserve.errors import RequestError
from specserve.server.calls import CallReader
from specserve.server.schema import MAX_TOOLS
from tests.engine import tiny
from tests.engine.driving import load, may_write, prepare_chat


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
    def __init__(self, folder, source, form, tags=(), words=()):
        tiny.write_target(folder, vocab_size=260 + len(words))
        tiny.write_tokenizer(folder, source, special=tags, words=words)
        self.engine, self.form = load(folder), form

    def call(self, name, arguments):
        return self.form.replace("NAME", name).replace("ARGUMENTS", arguments)

    def two_calls(self):
        between = "\n" if self.form == COMMON else ""
        return self.call("get", AWKWARD) + between + self.call("get_time", "{}")

    def prepare(self, **fields):
        return prepare_chat(self.engine, **{"messages": [ASK], "tools": TOOLS} | fields)

    def prompt(self, **fields):
        (request,) = self.prepare(**fields).requests
        return self.engine.target.folder.tokenizer.decode(request.prompt, False)

    def may_write(self, text, **fields):
        return may_write(self.engine, self.prepare(**fields).requests[0], text)

    def read(self, pieces, calls=None):
        reader = CallReader(calls or self.prepare().calls)
        content, found = "", {}
        for at, piece in enumerate(pieces, 1):
            text, parts = reader.read(piece, final=at == len(pieces))
            content += text
            for part in parts:
                found.setdefault(part.index, [part.name, ""])[1] += part.arguments
        return content, list(found.values()), reader.has_whole_calls


@pytest.fixture(scope="module", params=TEMPLATES)
def model(request, tmp_path_factory):
    return Model(tmp_path_factory.mktemp("model"), *TEMPLATES[request.param])


def test_only_a_call_that_fits_a_tool_can_be_written(model):
    good = model.call("get", '{"city": "Oslo"}')
    for allowed in ("Just <text>.", good, f"One moment.\n{good}", model.two_calls()):
        assert model.may_write(allowed), allowed
    for name, arguments in [("get", "{}"), ("get", '{"city": 1}'), ("get_time", '{"a": 1}')]:
        assert not model.may_write(model.call(name, arguments))


def test_a_line_break_after_a_call_does_not_force_another(model):
    # Where no line break stands between calls, none can follow one.
    assert model.may_write(model.call("get_time", "{}") + "\n") == (model.form == COMMON)


def allowed(mode, name):
    tools = [{"type": "function", "function": {"name": name}}]
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}}


def test_allowed_tools_keep_the_prompt_and_may_leave_the_call_optional(model):
    choice = allowed("auto", "get")
    assert model.prompt(tool_choice=choice) == model.prompt()
    assert model.may_write("Text.", tool_choice=choice)
    assert not model.may_write(model.two_calls(), tool_choice=choice)


def test_the_request_narrows_what_can_be_written(model):
    get, time = model.call("get", AWKWARD), model.call("get_time", "{}")
    texts = ["Text.", '{"a": 1}', get, time, model.two_calls()]
    for fields, expected in [
        ({"tool_choice": "required"}, texts[2:]),
        ({"tool_choice": {"type": "function", "function": {"name": "get_time"}}}, [time]),
        ({"parallel_tool_calls": False}, texts[:4]),
        ({"tool_choice": allowed("required", "get")}, [get]),
        ({"response_format": {"type": "json_object"}}, texts[1:]),
    ]:
        assert [each for each in texts if model.may_write(each, **fields)] == expected


def test_calls_are_read_alike_however_the_text_is_cut(model):
    chance, calls = random.Random(0), model.prepare().calls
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
            assert model.read(pieces, calls) == expected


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


def test_an_optional_argument_may_follow_a_required_one_unless_strict(model):
    parameters = CITY | {"properties": {"unit": {"enum": ["C", "F"]}} | CITY["properties"]}
    call = model.call("get", '{"city": "Oslo", "unit": "C"}')
    for strict in (False, True):
        function = {"name": "get", "parameters": parameters, "strict": strict}
        assert model.may_write(call, tools=[{"type": "function", "function": function}]) != strict


LLAMA = template(LISTING, f'{{"name": "{{{{ {NAME} }}}}", "parameters": {{{{ {ARGUMENTS} }}}}}}')
TAG = "<|python_tag|>"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return Model(tmp_path_factory.mktemp("llama"), LLAMA, "", tags=[TAG])


@pytest.mark.parametrize("lead", ["", TAG, f"One moment. {TAG}"])
@pytest.mark.parametrize(
    "form",
    [
        '{"name": "get", "parameters": ARGUMENTS}',
        '{"name":"get","parameters":ARGUMENTS}',
        '{"name": "get", "arguments": ARGUMENTS}',
        '{"type": "function", "name": "get", "parameters": ARGUMENTS}',
        '{"type":"function","function":"get","parameters":ARGUMENTS}',
        '{"type": "function", "function": {"name": "get", "parameters": ARGUMENTS}',
        '{\n    "type": "function",\n    "name": "get",\n    "parameters": ARGUMENTS\n}',
    ],
)
def test_each_form_of_llamas_bare_json_is_a_call(llama, lead, form):
    call = lead + form.replace("ARGUMENTS", AWKWARD)
    expected = (lead.removesuffix(TAG).strip(), [["get", AWKWARD]], True)
    assert llama.read([call]) == llama.read(list(call)) == expected
    assert llama.may_write(call)
    assert llama.may_write(call, tool_choice="required") == (lead in ("", TAG))
    assert not llama.may_write(lead + form.replace("ARGUMENTS", '{"city": 1}'))


def test_bare_json_can_call_one_of_as_many_tools_as_a_request_may_have(tmp_path):
    # Real vocabularies have runs of spaces, and the grammar follows each one for each tool.
    leads = ["{", '{"name"', '{"name":', '{"type"', '{"type":', '{"type":"function"']
    spaces = [lead + " " * count for lead in leads for count in range(1, 40)]
    source = "{{ tools[0] if tools }}" + LLAMA.replace(LISTING, "")
    model = Model(tmp_path, source, "", tags=[TAG], words=spaces)
    names = [f"tool_{number}_of_many" for number in range(MAX_TOOLS)]
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    call = 'Say {\n  "a": 1}. {\n    "type": "function", "name": "tool_7_of_many", "parameters": X}'
    assert model.may_write(call.replace("X", "{}"), tools=tools)
    assert not model.may_write(call.replace("X", "1"), tools=tools)


def test_other_json_stays_text_unless_the_tag_announces_a_call(llama):
    text = 'Like {"name": "Ada", "parameters": {}} or { "type": "function" }.'
    assert llama.read(list(text)) == (text, [], False)
    assert llama.may_write(text)
    assert not llama.may_write(f"{TAG}print(1)")


@pytest.mark.parametrize("stored", ["in the config", "in a file"])
def test_a_template_named_tool_use_serves_chats_with_tools(tmp_path, stored):
    source, form = TEMPLATES["tags"]
    named = [{"name": "default", "template": tiny.TEMPLATE}]
    if stored == "in a file":
        (tmp_path / "additional_chat_templates").mkdir()
        (tmp_path / "additional_chat_templates/tool_use.jinja").write_text(source)
    else:
        named.append({"name": "tool_use", "template": source})
    model = Model(tmp_path, named, form)
    assert model.read([model.call("get", "{}")]) == ("", [["get", "{}"]], True)
    assert model.prompt(tools=[]).endswith("assistant\n")
    called = {"role": "assistant", "tool_calls": [{"function": {"name": "get", "arguments": "{}"}}]}
    assert model.call("get", "{}") in model.prompt(tools=[], messages=[ASK, called, ASK])
