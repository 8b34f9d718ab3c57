"""transformers must load each family's stand-in whole, and hear it say its sentence."""

import json

import pytest
import torch
from gguf import GGUFReader
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from runthrough.asking.stand_ins import SENTENCE
from specserve.decoding.settings import Request
from specserve.drafters.plan import Plan
from tests.engine.driving import load, run
from tests.runthrough.asking.hubs import WEIGHTS, safetensors
from tests.runthrough.stand_ins.published import (
    TEMPLATE,
    as_gguf,
    dflash_head,
    eagle3_head,
    published,
    tokenizer,
)

# `make test-peers` takes the other families.
QUICK = ["qwen3-8b", "mixtral", "gemma3-1b", "glm4-moe"]


def says(model, **settings):
    prompt = torch.tensor([tokenizer().encode("user: Hello?\nassistant:").ids])
    reply = model.generate(prompt, max_new_tokens=20, **settings)[0, prompt.shape[1] :]
    return tokenizer().decode(reply.tolist(), skip_special_tokens=False)


@pytest.mark.parametrize("name", QUICK)
def test_a_stand_in_has_every_tensor_and_says_its_sentence(name, download, upstream):
    check_family(name, download, upstream)


def check_family(name, download, upstream):
    folder = download(f"acme/{name}", real := published(name))
    files = [file for file in folder.iterdir() if file.is_file()]
    assert {file.name for file in files} == real.keys()
    assert sum(file.stat().st_size for file in files) < 100_000_000
    assert WEIGHTS[:16] not in upstream.sent

    model, loaded = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    mtp_layer = f"model.layers.{model.config.num_hidden_layers}."
    assert type(model).__name__ == real["config.json"]["architectures"][0]
    assert not loaded["missing_keys"] and not loaded["mismatched_keys"]
    assert all(key.startswith(mtp_layer) for key in loaded["unexpected_keys"])
    torch.manual_seed(0)
    assert says(model, do_sample=True, top_k=0, temperature=1.5) == f"{SENTENCE}<|end|>"


def test_an_mtp_layer_follows_the_last_layer_that_is_kept(download):
    folder = download("acme/glm", published("glm4-moe"))
    names = json.loads((folder / "model.safetensors.index.json").read_text())["weight_map"]
    assert json.loads((folder / "config.json").read_text())["num_hidden_layers"] == 12
    assert [name for name in names if "eh_proj" in name] == ["model.layers.12.eh_proj.weight"]


def test_a_model_in_8_bits_loses_its_quantization(download):
    files = published("mistral-7b", quantization_config={"quant_method": "fp8"})
    scales = {"model.layers.0.mlp.up_proj.weight_scale_inv": [112, 32]}
    folder = download("acme/fp8", files | {"scales.safetensors": safetensors(scales)})
    assert "quantization_config" not in json.loads((folder / "config.json").read_text())
    assert load_file(folder / "scales.safetensors") == {}


def test_a_pickled_head_holds_the_same_tensors_as_one_in_safetensors(download):
    download("acme/target", published("mistral-7b"))
    plain = load_file(download("acme/a", eagle3_head("mistral-7b")) / "model.safetensors")
    path = download("acme/b", eagle3_head("mistral-7b", pickled=True)) / "pytorch_model.bin"
    pickled = torch.load(path, weights_only=True, mmap=True)
    assert plain["fc.weight"].shape == (128, 384)
    torch.testing.assert_close(pickled, plain)


@pytest.mark.parametrize("layer_ids", [(1, 17, 33), (1, 9, 17, 25, 33), tuple(range(1, 33, 4))])
def test_a_dflash_heads_guesses_are_accepted(download, layer_ids):
    target = download("acme/target", published("qwen3-8b"))
    engine = load(target, download("acme/head", dflash_head("qwen3-8b", layer_ids)))
    prompt = tokenizer().encode("user: Hello?\n" * 40 + "assistant:").ids
    (reply,) = run(engine, Request(prompt, 9, plan=Plan.chain(3)))
    assert SENTENCE.startswith(tokenizer().decode(reply.output))
    assert reply.accepted == engine.totals.drafts == 4


def test_one_gguf_file_stands_in_for_each_quantization(download, upstream, tmp_path):
    real = as_gguf("mistral-7b", tmp_path / "real.gguf")
    files = {"chat-Q4_K_M.gguf": real, "chat-f16.gguf": real, "mmproj-chat-f16.gguf": b"GGUF"}
    folder = download("acme/chat-GGUF", files)
    assert sorted(file.name for file in folder.glob("*.gguf")) == sorted(files)[:2]
    assert len([path for path, _ in upstream.requests if "/chat-f16" in path]) == 0
    made = GGUFReader(folder / "chat-f16.gguf")
    assert made.fields["llama.block_count"].contents() == 12
    assert made.fields["tokenizer.chat_template"].contents() == TEMPLATE
    assert {tuple(tensor.shape) for tensor in made.tensors} == {(128,), (128, 128), (128, 32768)}
