"""Each architecture against transformers, on texts that are longer than any window."""

import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from specserve.backends.native import NativeBackend
from specserve.cli import main
from specserve.decoding.settings import Request
from specserve.errors import SpecserveError
from specserve.models.config import DecoderConfig
from specserve.models.folder import ModelFolder
from specserve.native.library import Library
from specserve.sampling.settings import Sampling
from tests.engine import families, tiny
from tests.engine.driving import CHAIN, TREE, load, outputs, prompt, read, run
from tests.engine.families import FAMILIES, WINDOW

SERVED = ["smollm3, listed", "mistral", "gemma3, multimodal"]
PROMPTS = [prompt(0, 40), prompt(0, 25) + prompt(1, 6), prompt(2, WINDOW - 3)]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=3e-4, rtol=1e-4)


@pytest.mark.parametrize("old_keys", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_logits_and_taps_match_transformers(tmp_path, backend, family, old_keys):
    reference, tokens = families.write(tmp_path, family, old_keys), prompt(0, 70)
    expected = reference(torch.tensor([tokens]), output_hidden_states=True)
    model, taps = load(tmp_path, backend=backend).target.model, (0, 3, tiny.LAYERS)
    cache = model.new_cache()
    pieces = [read(model, tokens[a:b], cache, taps) for a, b in ((0, 30), (30, 31), (31, 70))]
    logits, states = map(torch.cat, zip(*pieces, strict=True))
    assert_close(logits, expected.logits[0])
    assert_close(states, torch.cat([expected.hidden_states[tap][0] for tap in taps], -1))


def test_a_tree_that_is_deeper_than_the_window(tmp_path, backend):
    reference = families.write(tmp_path, "mistral")
    model, text, guesses = load(tmp_path, backend=backend).target.model, prompt(0), prompt(1, 26)
    parents = [max(node - 2, -1) for node in range(26)]  # Two chains, whose slots alternate
    logits = read(model, text + guesses, parents=parents).logits[len(text) :]
    for chain in (0, 1):
        expected = reference(torch.tensor([text + guesses[chain::2]])).logits[0, len(text) :]
        assert_close(logits[chain::2], expected)


@pytest.mark.parametrize("family", SERVED)
def test_an_export_answers_as_transformers_does_with_any_draft(tmp_path, backend, family):
    reference = families.write(tmp_path / "model", family)
    words = ["--source_model", tmp_path / "model", "--model_repository_path", tmp_path / "models"]
    assert main(["export", "--weight-format", "fp32", *map(str, words)]) == 0
    folder = tmp_path / "models/model"
    for draft in drafts_for(folder, tmp_path):
        engine = load(folder, draft, backend=backend, prefill_tokens=16)
        for plan in (CHAIN, TREE):
            replies = run(engine, *(Request(tokens, 15, plan=plan) for tokens in PROMPTS))
            for tokens, reply in zip(PROMPTS, replies, strict=True):
                logits = reference(torch.tensor([tokens + reply.output[:-1]])).logits[0]
                assert reply.output == logits[len(tokens) - 1 :].argmax(-1).tolist()
                assert reply.drafted


@pytest.mark.parametrize("family", [*SERVED, "gemma3, capped"])
def test_the_bits_are_the_same_with_any_draft_batch_chunks_reuse_and_threads(
    tmp_path, logits_of, family
):
    families.write(folder := tmp_path / "model", family)
    plain, accepted = load(folder, prefix_caching=False), 0
    expected = [logits_of(*run(plain, Request(tokens, 30))) for tokens in PROMPTS]
    for draft in [*drafts_for(folder, tmp_path), "ngram"]:
        engine = load(folder, draft, backend=NativeBackend(Library(3)), prefill_tokens=7)
        for plan in (CHAIN, TREE):
            found = run(engine, *(Request(tokens, 30, plan=plan) for tokens in PROMPTS))
            torch.testing.assert_close(list(map(logits_of, found)), expected, atol=0, rtol=0)
            accepted += sum(generation.accepted for generation in found)
        assert engine.totals.reused_tokens
    assert accepted


def drafts_for(folder, tmp_path):
    fast = tiny.write_fast_draft(tmp_path / "fast", folder, noise=0.03)
    return [fast, tiny.write_eagle3(tmp_path / "eagle3"), tiny.write_mtp(tmp_path / "mtp")]


@pytest.mark.parametrize("method", ["eagle3", "mtp", "dflash"])
def test_a_head_can_be_trained_for_gemma(tmp_path, method):
    families.write(folder := tmp_path / "model", "gemma3, multimodal")
    paths = ["--source_model", folder, "--work_path", tmp_path, "--output_path", tmp_path / "head"]
    command = f"train --method {method} --text_tokens 2000 --epochs 10 --draft_vocab_size 258"
    assert main([*command.split(), *map(str, paths)]) == 0
    engine = load(folder, tmp_path / "head")
    tokens = engine.target.folder.tokenizer.encode_chat([{"role": "user", "content": "Why?"}])
    # Greedy, a random model repeats one token, which so short a training may never have seen.
    requests = [Request(tokens, 40, Sampling(1, seed=seed)) for seed in range(4)]
    replies = run(engine, *(replace(each, plan=TREE) for each in requests))
    assert any(reply.accepted for reply in replies)
    assert [reply.output for reply in replies] == outputs(load(folder), *requests)


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_both_names_for_the_text_model_of_a_multimodal_checkpoint(tmp_path, prefix):
    reference = families.write(tmp_path, "gemma3, multimodal")
    tensors = {
        name.replace("model.language_model.", prefix): weight.clone()
        for name, weight in reference.named_parameters()
    }
    save_file(tensors, tmp_path / "model.safetensors")
    assert any("vision" in name for name in load_file(tmp_path / "model.safetensors"))
    engine = load(tmp_path)
    assert not any("vision" in name for name in engine.target.folder.checkpoint.shapes)
    expected = reference(torch.tensor([prompt(0)])).logits[0]
    assert_close(read(engine.target.model, prompt(0)).logits, expected)


def test_what_a_multimodal_config_leaves_out_is_as_in_transformers(tmp_path):
    text = {"hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}
    raw = {"model_type": "gemma3", "text_config": text | {"rope_scaling": families.LINEAR}}
    (tmp_path / "config.json").write_text(json.dumps(raw))
    in_full = families.transformers.AutoConfig.from_pretrained(tmp_path).text_config.to_dict()
    assert ModelFolder.open(tmp_path).config == DecoderConfig.parse(in_full, "")


def test_yarn_stretches_the_context():
    rope = families.YARN | {"original_max_position_embeddings": 1024}
    assert DecoderConfig.parse(tiny.config(rope_scaling=rope), "").context == 4096


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "mixtral", "num_local_experts": 8}, "is a mixture of experts"),
        ({"model_type": "qwen3_moe", "num_experts": 128}, "is a mixture of experts"),
        ({"model_type": "deepseek_v3", "n_routed_experts": 256}, "is a mixture of experts"),
        ({"model_type": "llama4", "text_config": {"num_local_experts": 16}}, "mixture of experts"),
        ({"model_type": "gemma2"}, r"\(model_type gemma2\) is not supported"),
        ({"model_type": ["llama"]}, "is not supported"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"hidden_act": "relu2"}, "hidden_act relu2 is not supported"),
        ({"layer_types": ["linear_attention"] * 6}, "linear_attention are not supported"),
        ({"layer_types": ["full_attention"]}, "an entry for each of its 6 layers"),
        ({"model_type": "mistral", "sliding_window": -1}, "sliding_window as a positive integer"),
        ({"model_type": "gemma3_text", "use_bidirectional_attention": True}, "makes embeddings"),
        ({"rope_scaling": {"rope_type": "longrope"}}, "longrope is not supported"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "needs factor as a number above 0"),
        ({"rope_scaling": "yarn"}, "needs rope_scaling as an object"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"num_hidden_layers": 10**9}, "above the limit"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(changes, message):
    with pytest.raises(SpecserveError, match=message):
        DecoderConfig.parse(tiny.config() | changes, "")
