"""Heads against the published equations, written out here with no cache and no shared code."""

import json

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from specserve.decoding.settings import Request
from specserve.drafters.plan import Plan
from tests.engine import tiny
from tests.engine.driving import load, prompt, read, start

DEPTH = 4


def norm(x, weight):
    return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * weight


def layer(w, prefix, residual, inputs):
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
    k, v = (x.repeat_interleave(tiny.HEADS // tiny.KV_HEADS, 0) for x in (k, v))
    mixed = F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True)
    a = residual + project("self_attn.o", mixed.transpose(0, 1).flatten(1))
    n = norm(a, w[f"{prefix}post_attention_layernorm.weight"])
    return a + project("mlp.down", F.silu(project("mlp.gate", n)) * project("mlp.up", n))


def first_draft(engine, taps):
    """The engine's first draft, with the text and the target's states that it came from."""
    generation = start(engine, Request(prompt(5, 20), 50, plan=Plan.chain(DEPTH)))
    engine.step()
    (draft,) = engine.drafter.propose([generation], [Plan.chain(DEPTH)])
    states = read(engine.target.model, generation.tokens[:-1], taps=taps).states
    return draft.tokens, generation.tokens[1:], states


@pytest.mark.parametrize(
    ("layout", "changes", "normed_residual", "taps"),
    [
        ("specforge", {}, False, (2, 3, 3)),
        ("speculators", {}, True, (2, 3, 3)),
        (
            "speculators",
            {"norm_before_residual": False, "eagle_aux_hidden_state_layer_ids": [1, 4, 5]},
            False,
            (1, 4, 5),
        ),
    ],
)
def test_eagle3(models, backend, tmp_path, layout, changes, normed_residual, taps):
    head = tiny.write_eagle3(tmp_path, layout, **changes)
    w = load_file(models.target / "model.safetensors") | load_file(head / "model.safetensors")
    prefix = "midlayer." if layout == "specforge" else "layers.0."
    table = w.get("embed_tokens.weight", w["model.embed_tokens.weight"])
    drafted, tokens, states = first_draft(load(models.target, head, backend=backend), taps)

    g = states @ w["fc.weight"].T
    for _ in range(DEPTH):
        e = norm(table[tokens], w[f"{prefix}input_layernorm.weight"])
        n = norm(g, w[f"{prefix}hidden_norm.weight"])
        u = layer(w, prefix, n if normed_residual else g, torch.cat([e, n], -1))[-1:]
        best = (norm(u, w["norm.weight"]) @ w["lm_head.weight"].T).argmax()
        tokens, g = [*tokens, int(best + w["d2t"][best])], torch.cat([g, u])
    assert drafted == tokens[-DEPTH:]


@pytest.mark.parametrize("layout", ["mimo", "deepseek"])
def test_mtp_inside_the_targets_checkpoint(target_copy, backend, layout):
    tiny.write_mtp(target_copy, layout)
    w = load_file(target_copy / "model.safetensors")
    prefix, projection, norms = tiny.MTP_NAMES[layout]
    token_norm, state_norm, final_norm = (w[f"{prefix}{name}.weight"] for name in norms.split())
    table = w.get(f"{prefix}embed_tokens.weight", w["model.embed_tokens.weight"])
    output = w.get(f"{prefix}shared_head.head.weight", w["lm_head.weight"])
    drafted, tokens, h = first_draft(load(target_copy, ".", backend=backend), (tiny.LAYERS,))

    for _ in range(DEPTH):
        e, n = norm(table[tokens], token_norm), norm(h, state_norm)
        x = torch.cat([n, e] if layout == "mimo" else [e, n], -1)
        x = x @ w[f"{prefix}{projection}.weight"].T
        u = layer(w, prefix, x, norm(x, w[f"{prefix}input_layernorm.weight"]))[-1:]
        tokens = [*tokens, int((norm(u, final_norm) @ output.T).argmax())]
        h = torch.cat([h, norm(u, final_norm) if layout == "mimo" else u])
    assert drafted == tokens[-DEPTH:]


def test_a_mimo_model_drafts_with_its_own_layer_only_when_told_to(tmp_path):
    folder = tiny.write_mtp(tiny.write_target(tmp_path, "mimo"))
    assert json.loads((folder / "config.json").read_text())["num_nextn_predict_layers"] == 1
    assert load(folder).drafter is None
    assert len(first_draft(load(folder, "."), (tiny.LAYERS,))[0]) == DEPTH
