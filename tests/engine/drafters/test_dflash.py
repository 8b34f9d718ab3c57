"""DFlash against its published equations, written out with no cache and none of the engine's code.

tests/peers/openvino compares it with another project's code too.
"""

import pytest
import torch
from safetensors.torch import load_file

from specserve.decoding.settings import Request
from specserve.drafters.identify import identify
from specserve.drafters.plan import Plan
from specserve.errors import SpecserveError
from specserve.models.folder import ModelFolder
from tests.engine import tiny
from tests.engine.drafters.test_heads import layer, norm, rewrite, target_states
from tests.engine.driving import CHAIN, TREE, first_draft, load, prompt, run

SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 4}


@pytest.fixture
def target(tmp_path):
    return tiny.write_target(tmp_path / "target")


# A layout and its config; then the states read, by index in `target_states`, and causal layers.
LAYOUTS = [
    ("z-lab", {}, (1, 3, 4), ()),
    ("z-lab", {"dflash_config": {"target_layer_ids": [4, 5]}}, (5, 6), ()),
    ("z-lab", {"dflash_config": {"target_layer_ids": None}}, (2, 4), ()),
    ("z-lab", {"dflash_config": {"causal": True}}, (1, 3, 4), (0, 1)),
    ("z-lab", SLIDING, (1, 3, 4), (0,)),
    ("z-lab", SLIDING | {"is_causal": False}, (1, 3, 4), ()),
    ("speculators", {}, (0, 2, 3), ()),
]


@pytest.mark.parametrize(("layout", "changes", "taps", "causal"), LAYOUTS)
def test_a_block(backend, target, tmp_path, layout, changes, taps, causal):
    head = tiny.write_dflash(tmp_path, layout, **changes)
    w = load_file(target / "model.safetensors") | load_file(head / "model.safetensors")
    # The block straddles two blocks of the native cache.
    text, logits, drafted = first_draft(load(target, head, backend=backend), prompt(5, 62), 4)

    states = target_states(target, text)
    context = torch.cat([states[tap] for tap in taps], -1) @ w["fc.weight"].T
    context = norm(context, w["hidden_norm.weight"])
    x = w.get("embed_tokens.weight", w["model.embed_tokens.weight"])[[text[-1], *[256] * 4]]
    for index, window in enumerate([changes.get("sliding_window"), None]):
        inputs = torch.cat([context, norm(x, w[f"layers.{index}.input_layernorm.weight"])])
        x = layer(w, f"layers.{index}.", x, inputs, window, index in causal)
    expected = norm(x[1:], w["norm.weight"]) @ w["lm_head.weight"].T
    torch.testing.assert_close(logits, expected, atol=2e-4, rtol=1e-4)
    best = expected.argmax(-1)
    assert drafted == (best + w["d2t"][best] if "d2t" in w else best).tolist()


@pytest.mark.parametrize("plan", [Plan.chain(1), CHAIN, TREE])
def test_a_draft_of_any_depth_takes_two_passes(target, tmp_path, plan):
    engine = load(target, tiny.write_dflash(tmp_path))
    before = engine.drafter.model.passes
    run(engine, Request(prompt(0), 30, plan=plan))
    assert engine.drafter.model.passes - before == 2 * engine.totals.drafts > 0


@pytest.mark.parametrize(("block_size", "depth"), [(2, 1), (16, 15), (100, 32)])
def test_the_default_draft_fills_the_trained_block(target, tmp_path, block_size, depth):
    head = tiny.write_dflash(tmp_path, dflash_config={"block_size": block_size})
    assert load(target, head).drafter.default_plan.depth == depth


def test_t2d_alone_keeps_those_rows_of_the_models_output_layer(target, tmp_path):
    head, kept = tiny.write_dflash(tmp_path), torch.arange(tiny.VOCAB) % 3 == 1
    _, whole, _ = first_draft(load(target, head), prompt(0), 3)
    rewrite(head, lambda w: w | {"t2d": kept})
    _, logits, drafted = first_draft(load(target, head), prompt(0), 3)
    assert torch.equal(logits, whole[:, kept])
    assert drafted == whole.masked_fill(~kept, -torch.inf).argmax(-1).tolist()
    rewrite(head, lambda w: w | {"t2d": kept & False})
    with pytest.raises(SpecserveError, match="t2d must hold the model's tokens"):
        load(target, head)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dflash_config": {"mask_token_id": None}}, "mask_token_id as an integer from 0 to 257"),
        ({"dflash_config": {"mask_token_id": 258}}, "mask_token_id as an integer from 0 to 257"),
        ({"block_size": 1}, "block_size as an integer from 2"),
        ({"dflash_config": {"target_layer_ids": [1, 6]}}, "and the model has 6"),
        ({"dflash_config": {"target_layer_ids": "12"}}, "target_layer_ids as a list of integers"),
        ({"dflash_config": {"use_swa": True}}, "DFlash heads with use_swa are not supported"),
        ({"dflash_config": {"projector_type": "domino"}}, "DFlash heads with projector_type"),
        ({"dflash_config": {"causal": "false"}}, "causal as true or false"),
        ({"num_hidden_layers": 1}, "more layers than num_hidden_layers"),
        ({"layout": "speculators", "aux_hidden_state_layer_ids": [1]}, "fc.weight reads 3 layers"),
        ({"sample_from_anchor": True}, "DFlash heads with sample_from_anchor"),
        ({"hidden": 64}, "it reads states of size 64, and the model's are 32"),
    ],
)
def test_a_head_that_cannot_be_served_is_refused_by_name(target, tmp_path, changes, message):
    head = ModelFolder.open(tiny.write_dflash(tmp_path, **changes))
    with pytest.raises(SpecserveError, match=message):
        identify(head, ModelFolder.open(target))  # So `export` refuses it too.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: {k: x for k, x in w.items() if k != "fc.weight"}, "no matrix fc.weight"),
        (lambda w: {k: x for k, x in w.items() if "hidden_norm" not in k}, "no tensor hidden_norm"),
        (lambda w: w | {"d2t": torch.ones(tiny.VOCAB).long()}, "d2t must lead from each row"),
    ],
)
def test_damaged_weights_are_named(target, tmp_path, change, message):
    rewrite(head := tiny.write_dflash(tmp_path), change)
    with pytest.raises(SpecserveError, match=message):
        load(target, head)


def test_the_model_itself_is_no_head(target):
    with pytest.raises(SpecserveError, match="the draft is the model itself"):
        load(target, ".", config='{"method": "dflash"}')
