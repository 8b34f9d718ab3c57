"""`openai`, LiteLLM and guidellm, each used as its own manual says."""

import json
import os
import subprocess
import sys
from typing import Literal

import openai
import pytest
from pydantic import BaseModel, Field

from tests.engine.serving import serving

# The clients' own use of pydantic.
pytestmark = pytest.mark.filterwarnings(
    "ignore:Pydantic serializer warnings", "ignore::pydantic.PydanticDeprecationWarning"
)
MODEL = "org/tiny"
HELLO = [{"role": "user", "content": "Hello"}]
CHAT = {"model": MODEL, "messages": HELLO, "temperature": 0}


class Place(BaseModel):
    city: str = Field(max_length=8)
    unit: Literal["C", "F"]


class Trip(BaseModel):
    stops: list[Place] = Field(min_length=1, max_length=2)
    days: int | None = Field(ge=1, le=30)


CALL = {
    "tools": [openai.pydantic_function_tool(Place, name="weather")],
    "tool_choice": "required",
    "parallel_tool_calls": False,
}


@pytest.fixture(scope="module")
def server(models):
    with serving(models.target, "--draft_model_path", models.eagle3) as running:
        yield running


@pytest.fixture(scope="module")
def litellm():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # Or it downloads one.
        patch.setenv("LITELLM_MODE", "PRODUCTION")  # Or it reads any .env file above it.
        patch.setenv("no_proxy", "127.0.0.1")
        import litellm

        litellm.disable_hf_tokenizer_download = True
        yield litellm


def with_result(message):
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Rain"}
    return {"messages": [*HELLO, message, result], "tool_choice": "auto", "max_tokens": 5}


def test_openai_parses_a_pydantic_model_whole_or_streamed(server):
    completions = server.client().chat.completions
    whole = completions.parse(**CHAT, response_format=Trip).choices[0].message
    with completions.stream(**CHAT, response_format=Trip) as stream:
        streamed = stream.get_final_completion().choices[0].message
    assert isinstance(whole.parsed, Trip)
    assert streamed.parsed == whole.parsed
    assert completions.create(**CHAT | {"messages": [*HELLO, whole, *HELLO]}, max_tokens=1).choices


def test_openai_calls_a_tool_and_sends_its_result(server):
    completions = server.client().chat.completions
    whole = completions.parse(**CHAT | CALL).choices[0]
    with completions.stream(**CHAT | CALL, extra_body={"num_assistant_tokens": 0}) as stream:
        streamed = stream.get_final_completion().choices[0]
    for choice in (whole, streamed):
        (call,) = choice.message.tool_calls
        assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
        assert call.function.name == "weather"
        assert isinstance(call.function.parsed_arguments, Place)
        assert call.function.arguments == whole.message.tool_calls[0].function.arguments
        assert completions.create(**CHAT | CALL | with_result(choice.message)).choices


def test_a_call_cut_short_says_so(server):
    choice = server.client().chat.completions.create(**CHAT | CALL, max_tokens=50).choices[0]
    assert choice.finish_reason == "length"
    assert choice.message.tool_calls[0].function.arguments.startswith("{")


def chunks(server, **options):
    body = CHAT | {"max_tokens": 12, "ignore_eos": True, "stream": True, "stream_options": options}
    events = server.http.post("/v1/chat/completions", json=body).text.split("\n\n")[:-2]
    return [json.loads(event.removeprefix("data: ")) for event in events]


def test_usage_in_a_stream(server):
    assert not any("usage" in chunk for chunk in chunks(server, include_obfuscation=False))
    *others, last = chunks(server, include_usage=True)
    assert {chunk["usage"] for chunk in others} == {None}
    assert last["usage"]["completion_tokens"] == 12
    counted = chunks(server, include_usage=True, continuous_usage_stats=True)
    *growing, total = [chunk["usage"]["completion_tokens"] for chunk in counted]
    assert growing == sorted(set(growing))
    assert growing[0] < growing[-1] == total == 12


@pytest.mark.parametrize("provider", ["openai", "hosted_vllm"])
def test_litellm(server, litellm, provider):
    chat = CHAT | {"model": f"{provider}/{MODEL}", "api_base": f"{server.url}/v1", "api_key": "no"}
    trip = litellm.completion(**chat, response_format=Trip, metadata={"run": "a"})
    assert Trip.model_validate_json(trip.choices[0].message.content).stops

    whole = litellm.completion(**chat | CALL)
    parts = litellm.completion(**chat | CALL, stream=True, stream_options={"include_usage": True})
    streamed = litellm.stream_chunk_builder(list(parts))
    assert streamed.usage.completion_tokens == whole.usage.completion_tokens
    places = []
    for choice in (whole.choices[0], streamed.choices[0]):
        assert choice.finish_reason == "tool_calls"
        places.append(Place.model_validate_json(choice.message.tool_calls[0].function.arguments))
        after = litellm.completion(**chat | CALL | with_result(choice.message))
        assert after.usage.prompt_tokens > whole.usage.prompt_tokens
    assert places[0] == places[1]

    with pytest.raises(litellm.BadRequestError, match="top_p is 7; send a number from 0 to 1"):
        litellm.completion(**chat, top_p=7)


def test_guidellm_measures_it(server, models, tmp_path):
    options = {
        "--backend": f"kind=openai_http,target={server.url}",
        "--tokenizer": f"kind=huggingface_auto,model={models.target}",
        "--data": "kind=synthetic_text,prompt_tokens=16,output_tokens=8",
        "--profile": "kind=synchronous",
        "--constraint": "kind=max_requests,count=3",
        "--output": "kind=json,path=report.json",
    }
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, "-m", "guidellm", "run", *map("=".join, options.items())],
        cwd=tmp_path,
        env=os.environ | offline,
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    requests = json.loads((tmp_path / "report.json").read_text())["benchmarks"][0]["requests"]
    assert requests["errored"] == []
    assert [each["output_tokens"] for each in requests["successful"]] == [8] * 3
