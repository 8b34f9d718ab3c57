"""The HTTP API, through the real `openai` client."""

import json
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import openai
import pytest

from specserve.cli import main
from tests.engine.serving import serving

# The client calls text completions deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")
MODEL = "org/tiny"
HELLO = [{"role": "user", "content": "Hello"}]
CHAT = {"model": MODEL, "messages": HELLO, "max_tokens": 40, "temperature": 0}


@pytest.fixture(scope="module")
def server(models):
    with serving(models.target, "--draft_model_path", models.eagle3) as running:
        yield running


def chat(server, extra=None, **fields):
    extra = {"ignore_eos": True} | (extra or {})
    return server.client().chat.completions.create(**CHAT | fields, extra_body=extra)


def said(reply):
    return reply.choices[0].message.content


@pytest.mark.parametrize("prefix", ["v1", "v3"])
def test_chat_completions_and_models(server, prefix):
    client = server.client(prefix=prefix)
    assert [model.id for model in client.models.list()] == [MODEL]
    assert client.models.retrieve(MODEL).id == MODEL
    reply = client.chat.completions.create(**CHAT)
    templated = "<|start|>user\nHello<|end|>\n<|start|>assistant\n"
    same = client.completions.create(model=MODEL, prompt=templated, max_tokens=40, temperature=0)
    assert (same.choices[0].text, same.usage.prompt_tokens) == (said(reply), 24)


def test_health_tokenize_and_the_start_up_log(server):
    for path in ("/health", "/v2/health/live", "/v2/health/ready", f"/v2/models/{MODEL}/ready"):
        assert server.http.get(path).status_code == 200
    status = server.http.get("/v1/config").json()[MODEL]["model_version_status"]
    assert status[0]["state"] == "AVAILABLE"
    assert (
        server.http.post("/tokenize", json={"model": MODEL, "prompt": "abc"}).json()["count"] == 3
    )
    assert 'Speculative config: {"method": "eagle3", "model": ' in server.log
    assert "Drafter: eagle3, up to" in server.log
    assert "Back end: native, " in server.log
    assert f"served at {server.url}" in server.log


def test_every_reply_names_its_charset(server):
    replies = [
        server.http.post("/v1/chat/completions", json=CHAT),
        server.http.post("/v1/chat/completions", json=CHAT | {"stream": True}),
        server.http.post("/v1/chat/completions", json=CHAT | {"model": "caf\u00e9"}),
        server.http.post("/tokenize", json={"model": MODEL, "prompt": "abc"}),
        *map(server.http.get, ["/v1/models", "/v1/config", "/metrics", "/absent"]),
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 404, 200, 200, 200, 200, 404]
    assert [reply.charset_encoding for reply in replies] == ["utf-8"] * len(replies)


def test_the_torch_back_end_can_be_chosen_and_says_the_same(server, models):
    with serving(models.target, "--backend", "torch") as on_torch:
        assert "Back end: torch, " in on_torch.log
        assert said(chat(on_torch)) == said(chat(server))


def test_usage_and_metrics_agree(server):
    before = server.metrics()
    details = chat(server, {"num_assistant_tokens": 3}).usage.completion_tokens_details
    grown = {name: value - before.get(name, 0) for name, value in server.metrics().items()}
    accepted, rejected = details.accepted_prediction_tokens, details.rejected_prediction_tokens
    assert grown["vllm:spec_decode_num_accepted_tokens_total"] == accepted > 0
    assert grown["vllm:spec_decode_num_draft_tokens_total"] == accepted + rejected
    assert sum(value for name, value in grown.items() if "per_pos_total" in name) == accepted
    assert 1 + grown["specserve:decode_steps_total"] + accepted == 40
    assert before["specserve:drafter_info eagle3"] == 1


@pytest.mark.parametrize(
    "extra",
    [
        {"seed": 0},
        {"num_assistant_tokens": 1},
        {"assistant_confidence_threshold": 0.2},
        {"tree_depth": 3, "branching_factor": 4, "num_assistant_tokens": 12},
    ],
)
def test_zero_turns_drafting_off_and_no_setting_changes_the_answer(server, extra):
    plain, drafted = chat(server, {"num_assistant_tokens": 0}), chat(server, extra)
    assert said(plain) == said(drafted)
    assert plain.usage.completion_tokens_details.rejected_prediction_tokens == 0
    assert plain.usage.completion_tokens_details.accepted_prediction_tokens == 0
    assert drafted.usage.completion_tokens_details.rejected_prediction_tokens > 0


def test_a_stream_adds_up_to_the_whole_reply(server):
    fields = {"n": 2, "seed": 3, "temperature": 1, "logprobs": True, "top_logprobs": 2}
    whole = chat(server, **fields)
    *chunks, last = chat(server, **fields, stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage.completion_tokens) == ([], 80)
    assert last.usage.prompt_tokens == whole.usage.prompt_tokens == 24
    assert whole.choices[0].message.content != whole.choices[1].message.content
    for choice in whole.choices:
        parts = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert parts[0].delta.role == "assistant"
        assert "".join(part.delta.content for part in parts) == choice.message.content
        assert [part.finish_reason for part in parts] == [None] * (len(parts) - 1) + ["length"]
        streamed = [entry.bytes for part in parts for entry in part.logprobs.content]
        assert streamed == [entry.bytes for entry in choice.logprobs.content]
        assert all(len(entry.top_logprobs) == 2 for entry in choice.logprobs.content)


def test_steps_add_up_to_the_usage_whole_or_streamed(server):
    extra = {"return_steps": True, "num_assistant_tokens": 3}
    reply = chat(server, extra)
    steps, details = reply.choices[0].steps, reply.usage.completion_tokens_details
    accepted, own, rejected = (sum(len(step[kind]) for step in steps) for kind in steps[0])
    assert accepted == details.accepted_prediction_tokens > 0
    assert rejected == details.rejected_prediction_tokens
    assert accepted + own == reply.usage.completion_tokens
    chunks = chat(server, extra, stream=True)
    assert [step for chunk in chunks for step in chunk.choices[0].steps] == steps
    assert "steps" not in chat(server).choices[0].model_extra


def test_trace_prints_and_draws_each_step(server, tmp_path, capsys):
    words = ["trace", "--base_url", f"{server.url}/v1", "--prompt", "<b>&", "--max_tokens", "9"]
    extra = '{"ignore_eos": true, "num_assistant_tokens": 2}'
    assert main([*words, "--extra_body", extra, "--output_path", str(tmp_path / "t.svg")]) == 0
    *table, _, summary = capsys.readouterr().out.splitlines()
    assert summary.startswith(f"9 tokens in {len(table) - 1} steps")
    assert {"<b>&", summary} <= set(ElementTree.parse(tmp_path / "t.svg").getroot().itertext())


def test_a_seed_repeats_and_no_seed_does_not(server):
    seeded, unseeded = (
        {said(chat(server, temperature=1, seed=seed)) for _ in range(3)} for seed in (7, None)
    )
    assert (len(seeded), len(unseeded)) == (1, 3)


@pytest.mark.parametrize("extra", [{"top_k": 1}, {"top_p": 0.0}, {"min_p": 1.0}])
def test_the_narrowest_filters_make_sampling_greedy(server, extra):
    assert said(chat(server, extra, temperature=2)) == said(chat(server))


@pytest.mark.parametrize("field", ["presence_penalty", "frequency_penalty", "repetition_penalty"])
def test_penalties_change_the_answer(server, field):
    assert said(chat(server, {field: 2})) != said(chat(server))


def test_stop_and_the_end_token(server):
    whole = said(chat(server))
    stop = next(letter for letter in whole[5:] if letter.isascii())
    choice = chat(server, stop=stop).choices[0]
    assert (choice.message.content, choice.finish_reason) == (whole.partition(stop)[0], "stop")
    ended = chat(server, {"ignore_eos": False}, logit_bias={"257": 100})
    assert (said(ended), ended.choices[0].finish_reason) == ("", "stop")
    assert chat(server, logit_bias={"257": 100}).usage.completion_tokens == 40


def test_several_prompts_and_token_ids(server):
    create = server.client().completions.create
    reply = create(model=MODEL, prompt=["a", "bc"], temperature=0, logprobs=1, max_tokens=3)
    by_id = create(model=MODEL, prompt=[65, 66], temperature=0, max_tokens=3)
    assert reply.choices[1].text == by_id.choices[0].text
    logprobs = reply.choices[0].logprobs
    assert logprobs.token_logprobs == [max(top.values()) for top in logprobs.top_logprobs]
    assert logprobs.text_offset == [0, 1, 2]


@pytest.mark.parametrize("stream", [False, True])
def test_text_offsets_count_characters_and_not_bytes(server, stream):
    wanted = {"type": "json_schema", "json_schema": {"schema": {"const": "é世a"}}}
    fields = {"logprobs": 0, "stream": stream, "extra_body": {"response_format": wanted}}
    reply = server.client().completions.create(model=MODEL, prompt="a", **fields)
    choices = [chunk.choices[0] for chunk in (reply if stream else [reply])]
    assert [at for each in choices for at in each.logprobs.text_offset] == [0, 1, 1, 2, 2, 2, 3, 4]


def test_a_reply_can_be_sent_back_as_the_client_gives_it(server):
    messages = [*HELLO, chat(server).choices[0].message.model_dump(), *HELLO]
    assert chat(server, messages=messages).usage.prompt_tokens_details.cached_tokens >= 24


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (
            "completions",
            {"prompt": "Hi", "max_tokens": 9, "repetition_penalty": 1.0, "logprobs": None},
        ),
        (
            "chat/completions",
            {
                "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
                "max_completion_tokens": 9,
            },
        ),
    ],
)
def test_what_vllm_bench_serve_sends(server, path, body):
    common = {"stream": True, "stream_options": {"include_usage": True}, "ignore_eos": True}
    lines = server.http.post(f"/v1/{path}", json={"model": MODEL} | common | body).text.split(
        "\n\n"
    )
    assert lines[-2:] == ["data: [DONE]", ""]
    last = json.loads(lines[-3].removeprefix("data: "))
    assert (last["choices"], last["usage"]["completion_tokens"]) == ([], 9)


def test_errors_have_the_clients_own_types(server):
    with pytest.raises(openai.NotFoundError, match="no model 'other'; this server has 'org/tiny'"):
        server.client().chat.completions.create(**CHAT | {"model": "other"})
    with pytest.raises(openai.BadRequestError) as refused:
        chat(server, max_tokens=5000)
    assert (refused.value.param, refused.value.code) == ("max_tokens", "context_length_exceeded")


BAD_FIELDS = [
    {"temperature": -1},
    {"temperature": "hot"},
    {"top_p": 1.5},
    {"top_k": -2},
    {"min_p": 2},
    {"max_tokens": 0},
    {"max_tokens": 10**30},
    {"max_tokens": True},
    {"n": 1000},
    {"seed": 2**70},
    {"stop": ""},
    {"stop": [1]},
    {"stream": "yes"},
    {"stream_options": {"include_usage": True}},
    {"repetition_penalty": 0},
    {"logit_bias": {"9999": 1}},
    {"logit_bias": {"x": 1}},
    {"top_logprobs": 3},
    {"model": None},
    {"messages": []},
    {"messages": [{"role": "user", "content": "x" * 2000}]},
    {"messages": [{"role": "user", "content": "x" * 2_000_000}]},
    {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]},
    {"tools": [{"type": "function"}]},
    {"response_format": {"type": "xml"}},
    {"num_asistant_tokens": 3},
    {"num_assistant_tokens": -1},
    {"num_assistant_tokens": 33},
    {"assistant_confidence_threshold": 0.4, "num_assistant_tokens": 3},
    {"num_assistant_tokens": 30, "tree_depth": 2, "branching_factor": 2},
    {"branching_factor": 2},
    {"tree_depth": 99},
]
BAD_PROMPTS = ["", [], [[]], [999], [-1], ["a"] * 65, 7]
BAD_BODIES = [
    b"",
    b"[]",
    b"{'a': 1}",
    b"\xff",
    b"[" * 9999,
    b'{"seed": NaN}',
    b'{"user": "\\ud800"}',
]


def test_bad_requests_name_the_field_and_harm_no_other(server):
    expected = said(chat(server, max_tokens=900))
    with ThreadPoolExecutor() as pool:
        bystander = pool.submit(chat, server, max_tokens=900)
        cases = [("/v1/chat/completions", CHAT | bad, next(iter(bad))) for bad in BAD_FIELDS]
        cases += [("/v1/completions", {"model": MODEL, "prompt": p}, "prompt") for p in BAD_PROMPTS]
        for path, body, field in cases:
            response = server.http.post(path, json=body)
            assert response.status_code == 400, str(body)[:200]
            assert response.json()["error"]["param"] == field
            assert field in response.json()["error"]["message"]
        for raw in BAD_BODIES:
            response = server.http.post("/v1/completions", content=raw)
            assert (response.status_code, "JSON" in response.text) == (400, True)
        assert server.http.post("/v1/completions", content=b" " * 9 * 2**20).status_code == 413
        assert "no route GET /v9" in server.http.get("/v9").json()["error"]["message"]
        assert said(bystander.result()) == expected
    assert "Traceback" not in server.log


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_saved_on_windows(server, encoding):
    raw = json.dumps(CHAT | {"ignore_eos": True}).encode(encoding)
    reply = server.http.post("/v1/chat/completions", content=raw).json()
    assert reply["choices"][0]["message"]["content"] == said(chat(server))
