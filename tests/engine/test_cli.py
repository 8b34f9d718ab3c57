"""Each mistake on the command line gets one line that names it."""

import io
import json
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from specserve.cli import main
from specserve.decoding.speculation import choose_speculation
from specserve.models.folder import ModelFolder
from tests.engine import tiny
from tests.engine.serving import free_port


@pytest.fixture
def refused_serve(refusal, models):
    handler = signal.getsignal(signal.SIGTERM)
    yield lambda *words, model=models.target, port=None: refusal(
        *("serve", "--model_path", model, "--model_name", "m", "--rest_port", port or free_port()),
        *words,
    )
    signal.signal(signal.SIGTERM, handler)


def test_a_missing_folder(refused_serve, tmp_path):
    (tmp_path / "other").mkdir()
    assert f"does not exist; {tmp_path} has other" in refused_serve(model=tmp_path / "a/b")
    assert "has no config.json" in refused_serve(model=tmp_path)
    assert "the draft folder" in refused_serve("--draft_model_path", "gone")


@pytest.mark.parametrize("write", [tiny.write_eagle3, tiny.write_mtp, tiny.write_dflash])
def test_a_head_in_the_models_place(refused_serve, refusal, tmp_path, write):
    head, out = write(tmp_path / "head"), tmp_path / "out"
    (prompts := tmp_path / "prompts.txt").write_text("Hello")
    message = "head is a draft head, and cannot run alone; give it as the draft"
    assert message in refused_serve(model=head)
    for words in (
        ["export", "--model_repository_path", out],
        ["tune", "--prompts", prompts, "--output_path", out],
        ["train", "--method", "mtp", "--work_path", out / "work", "--output_path", out / "head"],
    ):
        assert message in refusal(*words, "--source_model", head)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export --model_repository_path notes", "notes is a file; give a folder"),
        ("tune --output_path notes/tuned", "notes is a file; give a folder"),
        ("sweep --output_path notes", "notes is a file; give a folder"),
        ("train --output_path notes", "notes is a file; give a folder"),
        ("train --work_path notes", "notes is a file; give a folder"),
        ("bench --output_path .", ". is a folder; give a file's name"),
        ("trace --output_path notes/trace.svg", "notes is a file; give a folder"),
    ],
)
def test_an_output_of_the_wrong_kind_is_refused_first(
    tmp_path, monkeypatch, capsys, words, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").touch()
    with pytest.raises(SystemExit):
        main(words.split())
    assert message in capsys.readouterr().err


def test_a_busy_port(refused_serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is already in use" in refused_serve(port=port)


def test_a_draft_made_for_another_target(refused_serve, models, tmp_path):
    wide = tiny.write_eagle3(tmp_path / "wide", hidden=64, target_model="big/one")
    assert "made for another target (big/one)" in refused_serve("--draft_model_path", wide)
    foreign = shutil.copytree(models.fast_draft, tmp_path / "foreign")
    tiny.write_tokenizer(foreign, reverse=True)
    assert "their tokenizers differ" in refused_serve("--draft_model_path", foreign)
    big = tiny.write_target(tmp_path / "big", hidden_size=64)
    assert "states of size 32" in refused_serve("--draft_model_path", models.mtp, model=big)
    assert "has no MTP head" in refused_serve("--draft_model_path", ".")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}, "GPT2LMHeadModel"),
        ({"rope_scaling": {"rope_type": "dynamic"}}, "dynamic is not supported"),
        ({"hidden_size": None}, "needs hidden_size"),
        ({"intermediate_size": 16}, "but the config calls for"),
        ({"num_hidden_layers": 7}, "no tensor model.layers.6"),
    ],
)
def test_a_config_that_cannot_be_served(refused_serve, target_copy, changes, message):
    (target_copy / "config.json").write_text(json.dumps(tiny.config() | changes))
    assert message in refused_serve(model=target_copy)


def test_damaged_or_pickled_weights(refused_serve, target_copy):
    weights = target_copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    assert "cannot read the weights" in refused_serve(model=target_copy)
    weights.rename(target_copy / "pytorch_model.bin")
    assert "pickled weights" in refused_serve(model=target_copy)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--target_device", "NPU"], "unknown device NPU"),
        (["--target_device", "cuda:99"], "no device cuda:99"),
        (["--speculative-config", "{method: mtp}"], "Invalid JSON"),
        (["--speculative-config", '{"method": "medusa"}'], "method: Input should be"),
        (["--speculative-config", '{"method": "eagle3"}'], "needs a model"),
        (["--speculative-config", '{"num_spec_tokens": 2}'], "num_spec_tokens: not supported"),
        (["--speculative-config", '{"method": "mtp", "model": "../eagle3"}'], "draft for eagle3"),
        (["--speculative-config", '{"model": "a"}', "--draft_model_path", "b"], "the draft once"),
    ],
)
def test_options_that_cannot_be_honoured(refused_serve, words, message):
    assert message in refused_serve(*words)


def test_a_speculative_config_finds_an_exported_draft_by_id(models, target_copy):
    shutil.copytree(models.fast_draft, target_copy / "org-small")
    given = {"model": "org/small", "num_speculative_tokens": 2}
    speculation = choose_speculation(ModelFolder.open(target_copy), None, json.dumps(given))
    assert speculation.draft.path == target_copy / "org-small"
    assert json.loads(speculation.as_json()) == {"method": "draft_model"} | given


def test_the_parser_needs_no_torch():
    code = "import sys, specserve.cli as c; c.build_parser(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_draft_is_checked_before_torch_is_imported(models):
    code = "import sys, specserve.cli as c; print(c.main(sys.argv[1:]), 'torch' in sys.modules)"
    words = ["serve", "--model_path", models.target, "--model_name", "m", "--rest_port", "1"]
    words += ["--speculative-config", '{"method": "mtp", "model": "../eagle3"}']
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.stdout.split() == ["1", "False"]


def test_output_to_a_pipe_is_utf8_whatever_the_code_page(models, tmp_path, monkeypatch):
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", pipe)
    words = ["--source_model", str(models.target), "--model_repository_path", str(tmp_path / "猫")]
    assert main(["export", *words]) == 0
    pipe.flush()
    assert str(tmp_path / "猫") in pipe.buffer.getvalue().decode()
