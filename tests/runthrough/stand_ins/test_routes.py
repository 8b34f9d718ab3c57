"""Pages that fetch stand-ins with curl and Python, in the sandbox and in containers."""

import json
import socket
import subprocess
import sys

import pytest
import requests

from runthrough.cli import main
from runthrough.programs.catalog import load_catalog
from runthrough.run.isolation.caches import kept_folder
from runthrough.run.records import from_record, to_record
from tests.runthrough.asking.hubs import TOKEN, decoder, eagle3, safetensors
from tests.runthrough.run.support import (
    IMAGE,
    assert_failed,
    assert_passed,
    bash,
    block,
    needs,
    needs_sandbox,
    shown,
)

pytestmark = needs("linux")


def chat(hidden_size=4096, tensors=None):
    shapes = {"model.embed_tokens.weight": [500, hidden_size], "model.norm.weight": [hidden_size]}
    weights = {"model.safetensors": safetensors(shapes | (tensors or {}))}
    return decoder(hidden_size=hidden_size, vocab_size=500) | weights


def fetch(name, file="config.json"):
    return f"curl -fs $HF_ENDPOINT/{name}/resolve/main/{file}"


def assert_not_run(result, *words):
    assert (result.status, result.is_prevented) == ("not-run", True), result
    assert all(word in result.reason for word in words), result.reason


@pytest.fixture
def run(run, upstream):
    upstream.models |= {"acme/chat": chat(), "acme/small": chat(1024)}
    upstream.models["acme/head"] = eagle3(vocab_size=500, draft_vocab_size=100)
    return lambda *parts, **options: run(*parts, stand_ins=True, **options)


@pytest.mark.parametrize("on_host", [pytest.param(False, marks=needs_sandbox), True])
def test_stand_ins_and_real_models_never_share_a_cache(run, home, on_host):
    cached = "huggingface/hub/models--acme--chat/refs/main"
    for folder in (home / ".cache", kept_folder()):
        (folder / cached).parent.mkdir(parents=True)
        (folder / cached).write_text("real")
    before = set(kept_folder().rglob("*"))
    script = f"""
        test ! -e "$HF_HOME/../{cached}"
        hf download acme/chat --quiet
        mkdir ~/.cache/converted && cp -L "$HF_HOME"/hub/*/snapshots/*/* ~/.cache/converted
        grep '"hidden_size": 128' ~/.cache/converted/config.json
    """
    result = run(bash(script), on_host=on_host)
    assert_passed(result)
    assert result.stand_ins == ["acme/chat"]
    assert set(kept_folder().rglob("*")) == before
    assert (home / ".cache" / cached).read_text() == "real"


def test_the_token_opens_a_gated_model_but_does_not_reach_the_page(run, upstream, monkeypatch):
    upstream.gated.add("acme/chat")
    page = bash(f"{fetch('acme/chat')}\n! env | grep hf_right")
    assert_not_run(run(page), "line 2: acme/chat has no stand-in", "gated")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert_passed(run(page))


def test_a_page_may_log_in_and_its_token_stays_here(run, upstream):
    assert_passed(run(bash("hf auth login --token hf_own && hf download acme/chat config.json")))
    assert {token for _, token in upstream.requests} == {""}


def test_the_hub_answers_only_under_its_secret_path(hub, upstream):
    upstream.models["acme/chat"] = chat()
    address, path = hub.url().rpartition("/")[0], "acme/chat/resolve/main/config.json"
    assert requests.get(f"{address}/{path}").status_code == 404
    assert upstream.requests == []
    assert requests.get(f"{hub.url()}/{path}").json()["hidden_size"] == 128


def test_a_stand_in_has_the_task_of_its_real_model(hub, upstream):
    upstream.models["acme/chat"] = chat()
    listing = requests.get(f"{hub.url()}/api/models/acme/chat").json()
    assert listing["pipeline_tag"] == "text-generation"


def test_a_probe_for_a_missing_file_is_no_http_error(run):
    script = """
        import os
        from http.client import HTTPConnection

        address, secret = os.environ["HF_ENDPOINT"].split("/")[2:]
        hub = HTTPConnection(address)
        hub.request("HEAD", f"/{secret}/acme/chat/resolve/main/adapter_config.json")
        print(hub.getresponse().getheader("X-Error-Code"))
    """
    result = run(bash("true"), block("python", script))
    assert_passed(result)
    assert result.blocks[1].output == "EntryNotFound\n"


@pytest.mark.parametrize("request_", [fetch("acme/chta"), fetch("acme/chat", "confg.json")])
def test_a_model_or_file_that_does_not_exist_fails(run, request_):
    assert_failed(run(bash(request_)), "http-error", "404")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (fetch("acme/vision"), "only text models have one"),
        (fetch("acme/novel"), "does not explain the size 1152 of `model.mixer.weight`"),
        (fetch("acme/awq"), "packed by a quantizer"),
        (fetch("acme/onnx", "model.onnx"), "model.onnx of acme/onnx has no stand-in"),
        (fetch("datasets/acme/text"), "serves only files of models"),
        ("acme-server --port 1234", "`acme-server` is not installed"),
        ("python -m acme_server", "module `acme_server` is not installed"),
        ("echo 'RuntimeError: Found no NVIDIA driver' >&2; false", "needs a GPU"),
        (
            f'{fetch("acme/chat")}; python -c \'assert "Paris" in ""\'',
            "fails on a stand-in's answer",
        ),
    ],
)
def test_what_is_out_of_reach_is_not_run(run, upstream, command, reason):
    upstream.models |= {
        "acme/vision": chat()
        | {"config.json": chat()["config.json"] | {"vision_config": {"depth": 2}}},
        "acme/novel": chat(tensors={"model.mixer.weight": [1152]}),
        "acme/awq": chat(tensors={"model.layers.0.mlp.up_proj.qweight": [4096, 512]}),
        "acme/onnx": chat() | {"model.onnx": b"large"},
    }
    result = run(bash(command), bash("true"))
    assert_not_run(result, "line 2: ", reason)
    assert [each.status for each in result.blocks] == ["not-run", "not-run"]


@pytest.mark.parametrize(
    "command", ["specserv serve", "--port 1234", "python -c 'assert 0'", "python -m http.servr"]
)
def test_a_mistake_is_not_taken_for_a_lack(run, command):
    assert_failed(run(bash(fetch("acme/chat")), bash(command)), "command-failed")


def test_a_head_must_fit_at_its_real_size(run):
    assert_passed(run(bash(fetch("acme/head")), bash(fetch("acme/chat"))))
    result = run(bash(fetch("acme/head")), bash(fetch("acme/small")))
    assert_failed(result, "speculation", "acme/head does not fit acme/small", "4096", "1024")


def test_a_server_is_held_to_its_own_pair(run):
    config = json.dumps({"method": "eagle3", "model": "acme/head", "num_speculative_tokens": 2})
    downloads = [fetch(f"acme/{name}") for name in ("chat", "small", "head")]
    mock = f"eval 'vllm() {{ :; }}'; {'; '.join(downloads)}"
    result = run(bash(mock), bash(f"vllm serve acme/small --speculative-config '{config}'"))
    assert_failed(result, "speculation", "acme/head does not fit acme/small")
    assert result.failure.line == 6


def test_a_head_in_a_folder_cannot_fit_a_stand_in(run):
    config = block("json", json.dumps(eagle3()["config.json"]), "file head/config.json")
    start = bash(f"eval 'vllm() {{ false; }}'; {fetch('acme/chat')}")
    serve = """vllm serve acme/chat --speculative-config '{"method": "eagle3", "model": "./%s"}'"""
    assert_not_run(run(config, start, bash(serve % "head")), "the head ./head is not from the hub")
    assert_failed(run(config, start, bash(serve % "heads")), "command-failed")


def test_overrides_are_applied_and_reported(run, write):
    description = """
        [[program]]
        name = "echo"
        commands = ["echo"]
        values = "--shards --device --note"
        aliases = { -s = "--shards" }
        stand_in.overrides = { --shards = "1", --device = "CPU" }
    """
    script = """
        echo --note 8 -s 8 \\
          --device="GPU"
        echo --shards 1
        curl -fso config.json https://huggingface.co/acme/chat/resolve/main/config.json
    """
    result = run(bash(script), catalog=load_catalog([write(description, name="echo.toml")]))
    assert_passed(result)
    assert result.blocks[0].output == "--note 8 -s 1 --device=CPU\n--shards 1\n"
    assert result.stand_ins == ["acme/chat"]
    assert to_record(result)["overrides"] == [
        {"line": 2, "written": "-s 8", "used": "-s 1"},
        {"line": 3, "written": '--device="GPU"', "used": "--device=CPU"},
        {"line": 5, "written": "https://huggingface.co", "used": "$HF_ENDPOINT"},
    ]
    assert from_record(to_record(result)).overrides == result.overrides


def test_output_is_compared_as_far_as_no_stand_in_can_have_shaped_it(run):
    answer = bash("""echo '{"model": "chat", "text": "This tiny model"}'""")
    other_text, other_model = shown('{"model": "chat", "text": "Paris"}'), shown('{"model": "x"}')
    assert_failed(run(answer, other_text), "output", "Paris")
    first = bash(fetch("acme/chat"))
    result = run(first, shown('{"hidden_size": 4096}'), answer, other_text)
    assert [each.status for each in result.blocks] == ["passed", "passed", "passed", "skipped"]
    assert_failed(run(first, answer, other_model), "output", "the model `x`", "`chat`")
    assert_failed(run(first, shown('{"model_type": "qwen3"}')), "output", "qwen3")


def test_the_lines_beside_an_answer_are_compared(run):
    page = shown("Paris, which lies\non the Seine.\nAccepted drafts: 16")
    printing = f"{fetch('acme/chat')} > /dev/null; printf 'This tiny model\\nAccepted drafts: %s'"
    assert run(bash(f"{printing} 8"), page).blocks[1].status == "skipped"
    assert run(bash(f"{printing} none # prompt lookup"), page).blocks[1].status == "skipped"
    assert_failed(run(bash(f"{printing} none"), page), "output", "Accepted drafts: none")


@needs("docker")
@pytest.mark.parametrize("network", ["bridge", "own", "host"])
def test_a_container_reaches_the_hub(run, network):
    read = (
        "import os, urllib.request as u; address = os.environ['HF_ENDPOINT']; "
        "print(u.urlopen(address + '/acme/chat/resolve/main/config.json').read().decode())"
    )
    start = f'docker run --rm --network {network} --entrypoint python {IMAGE} -c "{read}"'
    result = run(bash(f"docker network create own\n{start} | grep '\"hidden_size\": 128'"))
    assert_passed(result)
    assert result.stand_ins == ["acme/chat"]


@needs("docker")
def test_the_address_for_a_bridge_takes_no_connection_from_elsewhere(hub):
    """This machine's other loopback address stands for the bridge's, and `lo` for the network."""
    port = int(hub.url("127.0.0.2", "docker0").split("/")[2].partition(":")[2])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port), timeout=5)


@pytest.mark.parametrize("option", [["--update"], ["--from", "1"]])
def test_options_that_would_keep_a_stand_ins_work_are_refused(write, option, capsys):
    assert main(["run", str(write(bash("true"))), "--stand-ins", *option]) == 2
    assert "stand-in" in capsys.readouterr().err


def test_only_stand_ins_need_the_extra(write):
    script = """
import sys
sys.modules.update(gguf=None, numpy=None, safetensors=None)
from runthrough.cli import main
sys.exit(main(sys.argv[1:]) or main([*sys.argv[1:], "--stand-ins"]))
"""
    command = [sys.executable, "-c", script, "run", write(bash("true"))]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "1 passed" in done.stdout
    assert (done.returncode, "the extra `stand-ins`" in done.stderr) == (2, True)
