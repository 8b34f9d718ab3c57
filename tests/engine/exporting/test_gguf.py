"""GGUF files, read back by the `gguf` package, and run by llama.cpp where it is installed."""

import json
import subprocess
import time
from contextlib import contextmanager, suppress

import gguf
import pytest
import requests
import torch
from tokenizers import pre_tokenizers

from runthrough.run.availability import find_program
from specserve.bench.deployment import free_port
from specserve.cli import main
from specserve.models.tokenizer import Tokenizer
from tests.engine import tiny
from tests.engine.driving import load, prompt, read

LLAMA_SERVER = find_program("llama-server")
SIZES = {"hidden_size": 64, "head_dim": 32, "intermediate_size": 96, "vocab_size": 300}
ORIGINAL = {"factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = ORIGINAL | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, model_type="llama", **changes):
    """llama.cpp needs at least one merge."""
    tiny.write_target(folder, model_type, **SIZES | changes)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"] |= {"<|start|>": 256, "<|end|>": 257, "th": 258}
    tokenizer["model"]["merges"] = [["t", "h"]]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def command(*more, source="big"):
    words = f"export --format gguf --source_model {source} --model_repository_path models"
    return [*words.split(), *more]


@pytest.mark.parametrize(
    ("weight_format", "kind", "error"),
    [("fp32", "F32", 0), ("fp16", "F16", 0), ("bf16", "BF16", 0.004), ("int8", "Q8_0", 0.01)],
)
def test_a_model_and_its_draft(tmp_path, capsys, weight_format, kind, error):
    source = load(write(tmp_path / "big")).target.model.network
    write(tmp_path / "org/small", seed=1)
    assert main(command("--weight-format", weight_format, "--draft_source_model", "org/small")) == 0
    assert "org-small" in capsys.readouterr().out
    reader = gguf.GGUFReader("models/big/model.gguf")
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    query = tensors["blk.1.attn_q.weight"]
    found = torch.tensor(gguf.dequantize(query.data, query.tensor_type))
    expected = source.layers[1].attention.query.values
    assert (len(tensors), query.tensor_type.name) == (3 + 9 * tiny.LAYERS, kind)
    assert torch.dist(found[:4], expected[[0, 16, 1, 17]]) <= error * expected[:4].norm()
    assert reader.get_field("tokenizer.chat_template").contents() == tiny.TEMPLATE
    assert reader.get_field("tokenizer.ggml.eos_token_id").contents() == tiny.END
    assert len(reader.get_field("tokenizer.ggml.tokens").contents()) == 300
    draft = gguf.GGUFReader("models/big/org-small/model.gguf")
    assert {tensor.tensor_type.name for tensor in draft.tensors} == {"Q8_0", "F32"}


def test_a_changed_config_is_not_hidden_by_the_cache(tmp_path):
    folder = write(tmp_path / "big")
    assert main(command()) == 0
    (folder / "config.json").write_text(json.dumps(tiny.config(**SIZES, rope_theta=77.0)))
    assert main(command()) == 0
    reader = gguf.GGUFReader("models/big/model.gguf")
    assert reader.get_field("llama.rope.freq_base").contents() == 77


def test_refusals(tmp_path, refusal):
    write(tmp_path / "big", "mistral", sliding_window=8)
    assert "has a sliding window" in refusal(*command())
    write(tmp_path / "big", "smollm3", no_rope_layer_interval=2)
    assert "leaves RoPE out" in refusal(*command())
    file = write(tmp_path / "big") / "tokenizer.json"
    tiny.write_eagle3(tmp_path / "head", hidden=64, vocab_size=300)
    assert "is a head" in refusal(*command("--draft_source_model", "head"))
    other = {"pre_tokenizer": json.loads(pre_tokenizers.Metaspace().__getstate__())}
    file.write_text(json.dumps(json.loads(file.read_text()) | other))
    assert "not byte-level BPE" in refusal(*command())
    assert not (tmp_path / "models").exists()


@contextmanager
def llama_server(file):
    port = free_port()
    words = f"--host 127.0.0.1 --port {port} -t 1 -c 256 -np 1 -ctk f32 -ctv f32 -fa off --offline"
    server = subprocess.Popen([LLAMA_SERVER, "-m", file, *words.split()])
    try:
        while server.poll() is None:
            with suppress(requests.ConnectionError):
                if requests.get(f"http://127.0.0.1:{port}/health", timeout=30).ok:
                    break
            time.sleep(0.05)
        yield lambda path, **body: requests.post(
            f"http://127.0.0.1:{port}/{path}", json=body, timeout=30
        ).json()
    finally:
        server.kill()
        server.wait()


@pytest.mark.skipif(not LLAMA_SERVER, reason="needs llama-server: make llama")
@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("llama", {"tie_word_embeddings": True, "rope_scaling": LLAMA3}),
        ("mistral", {"rope_scaling": {"type": "linear", "factor": 4.0}}),
        ("smollm3", {}),
        ("qwen2", {"head_dim": 16}),
        ("qwen3", {"rope_scaling": ORIGINAL | {"rope_type": "yarn"}}),
    ],
)
def test_llama_cpp_computes_what_the_engine_does(tmp_path, model_type, changes):
    folder, tokens = write(tmp_path / "big", model_type, **changes), prompt(0, 80)
    assert main(command("--weight-format", "fp32")) == 0
    expected = read(load(folder).target.model, tokens).logits[-1].log_softmax(-1).topk(5)
    text = "<|start|>the 12 caf\u00e9s"
    with llama_server("models/big/model.gguf") as post:
        assert post("tokenize", content=text)["tokens"] == Tokenizer(folder).encode(text)
        # A grammar, since the server fails on a reply that is not whole characters.
        reply = post("completion", prompt=tokens, n_predict=1, n_probs=5, grammar='root ::= "a"')
    found = reply["completion_probabilities"][0]["top_logprobs"]
    assert [each["id"] for each in found] == expected.indices.tolist()
    assert [each["logprob"] for each in found] == pytest.approx(expected.values.tolist(), abs=2e-3)
