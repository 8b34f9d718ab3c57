import pytest

from runthrough.errors import UsageError
from runthrough.programs.description import read_descriptions
from tests.runthrough.running.support import assert_failed, assert_passed, bash, block, shown
from tests.runthrough.standins.pages import HELPERS, chat

ACME = """
[[program]]
name = "acme serve"
does = "serve"
commands = "acme serve"
images = "acme/server"
integers = "--listen"
values = "--weights --name"
defaults = { --listen = "7000" }
roles = { model_path = "--weights", name = "--name", port = "--listen" }
server = { prefixes = "/api", endpoints = "chat/completions models" }
stand_in = { unknown_path_status = 418 }
"""


def test_a_teams_own_server_gets_a_stand_in(run, tmp_path):
    (tmp_path / "acme.toml").write_text(ACME)
    result = run(
        HELPERS,
        bash(f"""
        refuses 'does not exist' acme serve --weights w --name mine
        refuses 'did you mean `acme serve`' acme server --weights w
        hf download acme/chat --local-dir w
        acme serve --weights w --name mine --colour red &
        ask 7000/api/chat/completions {chat("mine")}
        refuses 418 ask 7000/v1/chat/completions {chat("mine")}
        docker run -d -p 7001:7000 -v ./w:/w acme/server --weights /w --name boxed
        """),
        bash("curl -s localhost:7001/api/models"),
        block("json", '{"data": [{"id": "mine", "object": "model", "created": 1}]}'),
        programs=[tmp_path / "acme.toml"],
    )
    assert_failed(result, "output", "shows the model `mine`", "`boxed`")
    assert ["--colour" in warning.message for warning in result.warnings] == [True]


def test_a_bad_status_in_a_description_is_named(tmp_path):
    (tmp_path / "acme.toml").write_text(ACME.replace("418", "200"))
    with pytest.raises(UsageError, match="`unknown_path_status` must be an HTTP status"):
        read_descriptions(tmp_path / "acme.toml")


def test_vllm_with_its_load_generator(run):
    result = run(
        HELPERS,
        block("yaml", "port: 8100\nserved-model-name: [a, b]\nenforce-eager: true", "file v.yaml"),
        bash(f"""
        refuses 'takes JSON' vllm serve acme/chat --speculative-config '{{method: mtp}}'
        refuses 'above 0' vllm serve acme/chat -sc.num_speculative_tokens 0
        refuses 'does not exist' vllm serve ./absent
        vllm serve acme/chat --config v.yaml
        vllm bench serve --port 8100 --model acme/chat --served-model-name b
        refuses 404 vllm bench serve --port 8100 --model acme/chat
        refuses 'no server answers' vllm bench serve --model a
        refuses Content-Type curl -s --fail-with-body localhost:8100/v1/completions -d {chat("a")}
        """),
        bash("vllm serve acme/other --port 8100 &"),
    )
    assert_failed(result, "server-exited", "port 8100 is already in use")


def test_a_real_client_reads_the_answers_and_their_words_are_not_compared(run):
    pytest.importorskip("openai")
    client = """
    import os
    from openai import OpenAI
    from pydantic import BaseModel

    class City(BaseModel):
        name: str
        districts: list[int]

    client = OpenAI(base_url="http://localhost:8000/v1", api_key="key")
    asked = {"model": "acme/chat", "messages": [{"role": "user", "content": "Hi"}]}
    assert client.chat.completions.parse(**asked, response_format=City).choices[0].message.parsed
    tools = [{"type": "function", "function": {"name": "look", "parameters": {}}}]
    [call] = client.chat.completions.create(**asked, tools=tools).choices[0].message.tool_calls
    assert call.function.name == "look"
    assert client.responses.create(model="acme/chat", input="Hi").output_text
    assert len(client.embeddings.create(model="acme/chat", input=["a", "b"]).data) == 2
    [chunk] = client.chat.completions.create(**asked, stream=True)
    print(chunk.choices[0].delta.content.strip())
    """
    result = run(
        bash("vllm serve acme/chat --api-key key"),
        block("python", client),
        shown("Hello! How can I help?"),
        bash("curl -s localhost:8000/v1/models", "http-error 401"),
    )
    assert_passed(result)
    assert [block.status for block in result.blocks] == ["passed", "passed", "skipped", "passed"]
    assert "python-lint" in [warning.rule for warning in result.warnings]


@pytest.mark.parametrize(
    ("command", "port"),
    [
        ("llama-server -hf acme/chat -hfd acme/draft --spec-type draft-simple", 8080),
        ("python -m sglang.launch_server --model-path acme/chat", 30000),
        ("trtllm-serve acme/chat --tp_size 2", 8000),
        ("text-generation-launcher --model-id acme/chat --speculate 2", 3000),
        ("docker run -p 8081:80 ghcr.io/a/text-generation-inference --model-id acme/chat", 8081),
        ("ollama serve", 11434),
    ],
)
def test_each_common_server_answers_on_its_own_port(run, command, port):
    result = run(
        HELPERS,
        bash(command),
        bash(f"""
        ask {port}/v1/chat/completions {chat("acme/chat")} | grep choices
        refuses 404 ask {port}/v3/chat/completions {chat("acme/chat")}
        """),
    )
    assert_passed(result)


def test_replies_name_their_charset(run):
    ask = "curl -fs --retry 30 --retry-all-errors -o /dev/null -w '%{content_type}\\n'"
    result = run(
        bash("vllm serve a/b --port 7000 &"),
        bash(f"{ask} localhost:7000/v1/models"),
        shown("application/json; charset=utf-8"),
    )
    assert_passed(result)
