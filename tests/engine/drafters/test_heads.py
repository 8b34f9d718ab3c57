"""Heads against the published equations, written out here with no cache and no shared code."""

import json
import logging

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from specserve.decoding.settings import Request
from specserve.drafters.plan import Plan
from specserve.errors import SpecserveError
from specserve.models import formats
from tests.engine import tiny
from tests.engine.driving import first_draft, load, prompt, run

transformers = pytest.importorskip("transformers")
IDS = "eagle_aux_hidden_state_layer_ids"
DEPTH = 4


def norm(x, weight):
    return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * weight


def layer(w, prefix, residual, inputs, window=None, causal=True):
    """`residual` has the last rows of `inputs`, and only those are returned."""

    def project(name, x):
        return x @ w[f"{prefix}{name}_proj.weight"].T

    def rotate(x):
        half = tiny.HEAD_DIM // 2
        angles = torch.arange(len(inputs))[:, None] / 1000 ** (torch.arange(half) / half)
        z = torch.complex(x[..., :half], x[..., half:]) * torch.polar(torch.tensor(1.0), angles)
        return torch.cat([z.real, z.imag], -1)

    q, k, v = (
        project(f"self_attn.{name}", inputs).unflatten(1, (-1, tiny.HEAD_DIM)).transpose(0, 1)
        for name in "qkv"
    )
    if f"{prefix}self_attn.q_norm.weight" in w:
        q = norm(q, w[f"{prefix}self_attn.q_norm.weight"])
        k = norm(k, w[f"{prefix}self_attn.k_norm.weight"])
    k, v = (x.repeat_interleave(tiny.HEADS // tiny.KV_HEADS, 0) for x in (k, v))
    behind = torch.arange(len(inputs))[:, None] - torch.arange(len(inputs))
    seen = (behind < (window or len(inputs))) & ((behind >= 0) | (not causal))
    mixed = F.scaled_dot_product_attention(rotate(q), rotate(k), v, seen)[:, -len(residual) :]
    a = residual + project("self_attn.o", mixed.transpose(0, 1).flatten(1))
    n = norm(a, w[f"{prefix}post_attention_layernorm.weight"])
    return a + project("mlp.down", F.silu(project("mlp.gate", n)) * project("mlp.up", n))


@torch.no_grad()
def target_states(folder, tokens):
    """From transformers: the embedding, each layer's output, and then the final state."""
    model, outputs = transformers.AutoModel.from_pretrained(folder).float(), []
    for module in (model.embed_tokens, *model.layers, model.norm):
        module.register_forward_hook(lambda _, inputs, output: outputs.append(output[0]))
    model(torch.tensor([tokens[:-1]]))
    return [output.view(-1, tiny.HIDDEN) for output in outputs]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, torch.cat(expected), atol=2e-4, rtol=1e-4)


# A layout and its config; then the states read, by index in `target_states`, and the norms on.
EAGLE3 = [
    ("specforge", {}, (2, 3, 3), ""),
    ("speculators", {}, (2, 3, 3), "residual"),
    ("speculators", {"norm_before_residual": False, IDS: [1, 4, 5]}, (1, 4, 5), ""),
    ("specforge", {IDS: [1, 4, 5]}, (1, 4, 5), ""),
    ("specforge", {"eagle_config": {IDS: [1, 2, 4]}}, (2, 3, 5), ""),
    ("specforge", {"eagle_config": {IDS: [0, 3, 5]}}, (1, 4, 6), ""),
    ("speculators", {IDS: [0, 2, 4, 6], "fc_norm": True}, (0, 2, 4, 6), "residual each"),
    ("specforge", {"fc_norm": True, "norm_output": True}, (2, 3, 3), "each output"),
    ("speculators", {"norm_output": True}, (2, 3, 3), "residual output"),
    ("speculators", {"norm_before_fc": True}, (2, 3, 3), "residual whole"),
    ("specforge", {"eagle_config": {"norm_before_fc": True}}, (2, 3, 3), "whole"),
    ("specforge", {"layer_types": ["sliding_attention"], "sliding_window": 3}, (2, 3, 3), ""),
    (
        "specforge",
        {"architectures": ["LlamaForCausalLMEagle3"], "model_type": "phi3"},
        (2, 3, 3),
        "",
    ),
]


@pytest.mark.parametrize(("layout", "changes", "taps", "norms"), EAGLE3)
def test_eagle3(backend, tmp_path, layout, changes, taps, norms):
    target = tiny.write_target(tmp_path / "target")
    head = tiny.write_eagle3(tmp_path, layout, **changes)
    w = load_file(target / "model.safetensors") | load_file(head / "model.safetensors")
    prefix = "midlayer." if layout == "specforge" else "layers.0."
    table = w.get("embed_tokens.weight", w["model.embed_tokens.weight"])
    text, logits, drafted = first_draft(load(target, head, backend=backend))

    states, tokens, expected = target_states(target, text), text[1:], []
    states = [states[tap] for tap in taps]
    if "each" in norms:
        states = [norm(x, w[f"fc_norm.{n}.weight"]) for n, x in enumerate(states)]
    g = torch.cat(states, -1)
    g = (norm(g, w["input_norm.weight"]) if "whole" in norms else g) @ w["fc.weight"].T
    for _ in range(DEPTH):
        e = norm(table[tokens], w[f"{prefix}input_layernorm.weight"])
        n = norm(g, w[f"{prefix}hidden_norm.weight"])
        residual, window = n if "residual" in norms else g, changes.get("sliding_window")
        u = layer(w, prefix, residual, torch.cat([e, n], -1), window)[-1:]
        expected.append(norm(u, w["norm.weight"]) @ w["lm_head.weight"].T)
        best = expected[-1].argmax()
        tokens = [*tokens, int(best + w["d2t"][best])]
        g = torch.cat([g, norm(u, w["norm.weight"]) if "output" in norms else u])
    assert_close(logits, expected)
    assert drafted == tokens[-DEPTH:]


@pytest.mark.parametrize("is_inside_the_target", [True, False])
@pytest.mark.parametrize("layout", tiny.MTP_NAMES)
def test_mtp(tmp_path, backend, layout, is_inside_the_target):
    target = tiny.write_target(tmp_path / "target")
    head = tiny.write_mtp(target if is_inside_the_target else tmp_path, layout)
    w = load_file(target / "model.safetensors") | load_file(head / "model.safetensors")
    prefix, projection, norms = tiny.MTP_NAMES[layout]
    token_norm, state_norm, final_norm = (w[f"{prefix}{name}.weight"] for name in norms.split())
    table = w.get(f"{prefix}embed_tokens.weight", w["model.embed_tokens.weight"])
    output = w.get(f"{prefix}shared_head.head.weight", w["lm_head.weight"])
    inner = "mtp.layers.0." if layout == "qwen" else prefix
    text, logits, drafted = first_draft(load(target, head, backend=backend))

    h, tokens, expected = target_states(target, text)[-1], text[1:], []
    for _ in range(DEPTH):
        e, n = norm(table[tokens], token_norm), norm(h, state_norm)
        x = torch.cat([n, e] if layout == "mimo" else [e, n], -1)
        x = x @ w[f"{prefix}{projection}.weight"].T
        u = norm(layer(w, inner, x, norm(x, w[f"{inner}input_layernorm.weight"]))[-1:], final_norm)
        expected.append(u @ output.T)
        tokens, h = [*tokens, int(expected[-1].argmax())], torch.cat([h, u])
    assert_close(logits, expected)
    assert drafted == tokens[-DEPTH:]


def test_a_mimo_model_drafts_with_its_own_layer_only_when_told_to(tmp_path):
    folder = tiny.write_mtp(tiny.write_target(tmp_path, "mimo"))
    assert json.loads((folder / "config.json").read_text())["num_nextn_predict_layers"] == 1
    assert load(folder).drafter is None
    assert len(first_draft(load(folder, "."))[2]) == DEPTH


@pytest.fixture
def target(tmp_path):
    return tiny.write_target(tmp_path / "target")


def rewrite(folder, change):
    formats.save(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


def test_a_head_drafts_beyond_the_context_that_it_declares(target, tmp_path, caplog):
    caplog.set_level(logging.INFO, "specserve")
    engine = load(target, tiny.write_eagle3(tmp_path, max_position_embeddings=30))
    assert "The head declares 30 tokens" in caplog.text
    assert run(engine, Request(prompt(0, 100), 9, plan=Plan.chain(DEPTH)))[0].drafted


def test_a_fast_draft_with_a_shorter_context_gets_a_warning(target, tmp_path, caplog):
    load(target, tiny.write_fast_draft(tmp_path, target, max_position_embeddings=30))
    assert "The draft's context is 30 tokens" in caplog.text


def test_a_head_may_be_named_as_a_model_is_and_share_the_output_layer(target, tmp_path):
    head = tiny.write_eagle3(tmp_path, draft_vocab_size=None)
    output = {"lm_head.weight": load_file(target / "model.safetensors")["lm_head.weight"]}
    rewrite(head, lambda w: {name: x for name, x in w.items() if name != "d2t"} | output)
    expected = first_draft(load(target, head))[1]
    rewrite(head, lambda w: {f"model.{name}": x for name, x in w.items() if name not in output})
    assert torch.equal(first_draft(load(target, head))[1], expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": ["DFlash2DraftModel"]}, "a draft for DFlash 2"),
        ({"architectures": ["DSparkDraftModel"], "dflash_config": {}}, "a draft for DSpark"),
        ({"architectures": ["PEagleDraftModel"]}, "a draft for P-EAGLE"),
        ({"architectures": ["LlamaForCausalLMEagle"]}, "a draft for EAGLE-1"),
        ({"architectures": ["EagleLlamaForCausalLM"]}, "a draft for EAGLE-1"),
        ({"speculators_model_type": "eagle"}, "a draft for EAGLE-1"),
        ({"medusa_num_heads": 4}, "a draft for Medusa"),
        ({"num_experts": 8}, "a mixture of experts"),
        ({"fc_norm": True, "norm_before_fc": True}, "both fc_norm and norm_before_fc"),
        ({"eagle_config": {"use_aux_hidden_state": False}}, "use_aux_hidden_state off"),
        ({"eagle_config": {IDS: [1, 2, 6]}}, r"it reads layers \[1, 2, 6\], and the model has 6"),
        ({IDS: "123"}, "as a list of integers"),
    ],
)
def test_a_config_for_what_is_not_supported_is_refused_by_name(target, tmp_path, changes, message):
    with pytest.raises(SpecserveError, match=message):
        load(target, tiny.write_eagle3(tmp_path, **changes))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("fc layers.0.mlp.up_proj embed_tokens", "a draft for EAGLE-1"),
        ("fc layers.0.hidden_norm layers.1.mlp.up_proj", "more than one layer"),
        ("fc midlayer.hidden_norm midlayer.mlp.experts.0.up_proj", "a mixture of experts"),
        ("mtp.fc mtp.layers.0.mlp.experts.0.up_proj", "the MTP layer is a mixture of experts"),
        ("model.layers.6.eh_proj model.layers.6.self_attn.kv_b_proj", "latent attention"),
    ],
)
def test_so_are_such_tensors_under_a_plain_config(target, tmp_path, names, message):
    head, shape = tiny.write_eagle3(tmp_path), (tiny.HIDDEN, 2 * tiny.HIDDEN)
    rewrite(head, lambda _: {f"{name}.weight": torch.zeros(shape) for name in names.split()})
    with pytest.raises(SpecserveError, match=message):
        load(target, head)
