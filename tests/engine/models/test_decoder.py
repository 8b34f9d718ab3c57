import pytest
import torch
from safetensors.torch import load_file, save_file

from specserve.drafters.base import Draft
from tests.engine import tiny
from tests.engine.driving import load, prompt, read

transformers = pytest.importorskip("transformers")
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def logits(model, tokens, cache=None, parents=()):
    return read(model, tokens, cache, parents=parents).logits


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-4)


@pytest.fixture
def model(models, backend):
    return load(models.target, backend=backend).target.model


@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("llama", {}),
        ("llama", {"tie_word_embeddings": True}),
        ("llama", {"rope_scaling": LLAMA3}),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 4.0}}),
        ("qwen2", {}),
        ("qwen3", {"head_dim": 16}),
    ],
)
def test_logits_and_taps_match_transformers(tmp_path, backend, model_type, changes):
    folder, tokens = tiny.write_target(tmp_path, model_type, **changes), prompt(0, 40)
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder).float()
    with torch.no_grad():
        expected = reference(torch.tensor([tokens]), output_hidden_states=True)
    taps = (2, 3, tiny.LAYERS)
    found, tapped = read(load(folder, backend=backend).target.model, tokens, taps=taps)
    assert_close(found, expected.logits[0])
    assert_close(tapped, torch.cat([expected.hidden_states[tap][0] for tap in taps], -1))


def test_a_cache_that_grew_and_rolled_back_gives_the_same_logits(model):
    tokens, cache = prompt(1, 150), model.new_cache()
    logits(model, tokens[:60] + prompt(2, 30), cache)
    cache.roll_back(60)
    pieces = [logits(model, tokens[a:b], cache) for a, b in ((60, 61), (61, 140), (140, 150))]
    assert_close(torch.cat(pieces), logits(model, tokens)[60:])


def test_each_node_of_a_tree_sees_only_its_path_and_one_path_can_be_kept(model):
    tokens, cache = prompt(3), model.new_cache()
    draft = Draft([10, 20, 30, 40], [-1, -1, 1, 0])
    logits(model, tokens[:-1], cache)
    found = logits(model, tokens[-1:] + draft.tokens, cache, draft.parents)
    for row, path in enumerate([[], [10], [20], [20, 30], [10, 40]]):
        assert_close(found[row], logits(model, tokens + path)[-1])
    cache.roll_back(len(tokens), keep=[len(tokens) + 1, len(tokens) + 2])
    assert_close(logits(model, [7], cache)[0], logits(model, [*tokens, 20, 30, 7])[-1])


def test_sharded_weights_load(model, backend, target_copy):
    tensors = {k: v.clone() for k, v in load_file(target_copy / "model.safetensors").items()}
    (target_copy / "model.safetensors").unlink()
    for part in (0, 1):
        save_file(dict(list(tensors.items())[part::2]), target_copy / f"model-{part}.safetensors")
    sharded = load(target_copy, backend=backend).target.model
    assert torch.equal(logits(sharded, prompt(4)), logits(model, prompt(4)))
