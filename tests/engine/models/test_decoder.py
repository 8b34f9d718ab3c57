from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file

from specserve.drafters.base import Draft
from specserve.models import formats, kernels
from specserve.models.batch import Segment
from specserve.models.decoder import Decoder
from specserve.models.folder import ModelFolder
from specserve.models.layers import Norm
from specserve.models.weights import StoredWeights
from specserve.training.parameters import TrainableWeights
from tests.engine import tiny
from tests.engine.driving import load, prompt

transformers = pytest.importorskip("transformers")
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def logits(decoder, tokens, cache=None, visible=None):
    segment = Segment(cache or decoder.new_cache(), len(tokens), visible)
    return decoder.logits(decoder.forward(tokens, [segment])[0])


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-4)


@pytest.fixture(scope="module")
def decoder(models):
    return load(models.target).target.decoder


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
def test_logits_and_taps_match_transformers(tmp_path, model_type, changes):
    folder, tokens = tiny.write_target(tmp_path, model_type, **changes), prompt(0, 40)
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder).float()
    with torch.no_grad():
        expected = reference(torch.tensor([tokens]), output_hidden_states=True)
    decoder, taps = load(folder).target.decoder, (2, 3, tiny.LAYERS)
    final, tapped = decoder.forward(tokens, [Segment(decoder.new_cache(), len(tokens))], taps)
    assert_close(decoder.logits(final), expected.logits[0])
    assert_close(tapped, torch.cat([expected.hidden_states[tap][0] for tap in taps], -1))


def test_a_cache_that_grew_and_rolled_back_gives_the_same_logits(decoder):
    tokens, cache = prompt(1, 150), decoder.new_cache()
    logits(decoder, tokens[:60] + prompt(2, 30), cache)
    cache.roll_back(60)
    pieces = [logits(decoder, tokens[a:b], cache) for a, b in ((60, 61), (61, 140), (140, 150))]
    assert_close(torch.cat(pieces), logits(decoder, tokens)[60:])


def test_each_node_of_a_tree_sees_only_its_path_and_one_path_can_be_kept(decoder):
    tokens, cache = prompt(3), decoder.new_cache()
    draft = Draft([10, 20, 30, 40], [-1, -1, 1, 0])
    logits(decoder, tokens[:-1], cache)
    found = logits(decoder, tokens[-1:] + draft.tokens, cache, draft.visibility())
    for row, path in enumerate([[], [10], [20], [20, 30], [10, 40]]):
        assert_close(found[row], logits(decoder, tokens + path)[-1])
    cache.roll_back(len(tokens), keep=[len(tokens) + 1, len(tokens) + 2])
    assert_close(logits(decoder, [7], cache)[0], logits(decoder, [*tokens, 20, 30, 7])[-1])


def test_sharded_weights_load(decoder, target_copy):
    tensors = {k: v.clone() for k, v in load_file(target_copy / "model.safetensors").items()}
    (target_copy / "model.safetensors").unlink()
    for part in (0, 1):
        save_file(dict(list(tensors.items())[part::2]), target_copy / f"model-{part}.safetensors")
    sharded = load(target_copy).target.decoder
    assert torch.equal(logits(sharded, prompt(4)), logits(decoder, prompt(4)))


@pytest.mark.parametrize("rows", [1, 5, 40])
@pytest.mark.parametrize("columns", [64, 24])
@pytest.mark.parametrize("dtype", formats.DTYPES.values())
def test_the_chosen_kernel_and_the_plain_one_multiply_correctly(dtype, columns, rows):
    torch.manual_seed(0)
    weight, x = (torch.randn(50, columns) * 20).to(dtype), torch.randn(rows, columns)
    expected = x @ weight.float().T
    tolerance = 0.02 if dtype in (torch.bfloat16, torch.int8) else 1e-5
    for kernel in (kernels.choose(dtype, "cpu"), kernels.plain):
        assert (kernel(weight)(x) - expected).abs().max() <= tolerance * expected.abs().max()


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("columns", [64, 24])
@pytest.mark.parametrize(
    "kernel", [kernels.choose(torch.int8, "cpu"), kernels.packed_int8, kernels.plain]
)
def test_each_int8_output_is_scaled_once(kernel, columns, rows):
    torch.manual_seed(0)
    weight = torch.randint(-127, 128, (50, columns), dtype=torch.int8)
    x, scale = torch.randn(rows, columns), torch.logspace(-6, 2, 50)
    product = kernels.scaled(kernel, weight, scale)
    expected = x @ weight.float().T
    assert (product(x) / scale - expected).abs().max() <= 0.02 * expected.abs().max()


def test_a_torch_without_the_direct_call_gives_the_same_product(monkeypatch):
    if kernels.choose(torch.float16, "cpu") is not kernels.fbgemm_fp16:
        pytest.skip("this torch has no packed fp16")
    weight, x = torch.randn(50, 64).half(), torch.randn(3, 64)
    direct = kernels.fbgemm_fp16(weight)(x)
    monkeypatch.delattr(torch._C, "_dispatch_call_boxed", raising=False)
    assert torch.equal(kernels.fbgemm_fp16(weight)(x), direct)


@pytest.mark.parametrize("size", [0, 1e-4, 1, 1e4])
def test_a_norm_and_its_gradients_are_torchs(size):
    torch.manual_seed(0)
    weights = TrainableWeights(torch.device("cpu"), seed=0)
    norm = Norm(weights, "norm", SimpleNamespace(hidden_size=48, norm_eps=1e-5))
    weight, x = weights.tensors["norm.weight"], (torch.randn(3, 2, 48) * size).requires_grad_()
    weight.data.normal_()  # As training does, after the norm is made.
    found, expected = norm(x), F.rms_norm(x, (48,), weight, 1e-5)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(each.sum(), (x, weight)) for each in (found, expected)))


def test_int8_keeps_small_activations_beside_an_outlier_and_each_row_to_itself():
    torch.manual_seed(0)
    weight, x = torch.randint(-127, 128, (50, 256), dtype=torch.int8), torch.randn(4, 256)
    weight[:, 0], weight[0], x[0, 0], x[1], x[2] = 0, 127, 100, 1, 0
    product, expected = kernels.choose(torch.int8, "cpu")(weight), x @ weight.float().T
    found = product(x)
    assert ((found - expected).norm(dim=1) <= 0.01 * expected.norm(dim=1)).all()
    torch.testing.assert_close(product(x[3:]), found[3:])


def test_bf16_values_beyond_fp16_are_not_cut_off():
    weight = torch.full((32, 32), 2.0**20, dtype=torch.bfloat16)
    assert kernels.fbgemm_bf16(weight)(torch.ones(1, 32)).unique().tolist() == [2.0**25]


@pytest.mark.parametrize("weight_format", formats.DTYPES)
def test_loaded_weights_do_not_depend_on_their_file(target_copy, weight_format):
    folder = ModelFolder.open(target_copy)
    weights = StoredWeights(folder.checkpoint, torch.device("cpu"), weight_format)
    decoder = Decoder(folder.config, weights)
    before = logits(decoder, prompt(5))
    with (file := target_copy / "model.safetensors").open("r+b") as opened:
        opened.write(bytes(file.stat().st_size))
    assert torch.equal(logits(decoder, prompt(5)), before)


@pytest.mark.parametrize("broken", [lambda w: torch.ops.gone.away(w), lambda w: lambda x: x * 0])
def test_a_missing_or_wrong_operator_is_not_used(monkeypatch, broken):
    monkeypatch.setitem(kernels.CPU_KERNELS, torch.float16, broken)
    assert kernels.choose.__wrapped__(torch.float16, "cpu") is kernels.plain


@pytest.mark.skipif("fbgemm" not in torch.backends.quantized.supported_engines, reason="no fbgemm")
def test_the_integer_product_passes_its_trial():
    assert kernels.choose(torch.int8, "cpu") is kernels.fbgemm_int8


@pytest.mark.parametrize(
    ("has_vnni", "for_small"), [(True, kernels.fbgemm_int8), (False, kernels.packed_int8)]
)
def test_a_small_int8_matrix_gets_digits_only_with_vnni(monkeypatch, has_vnni, for_small):
    monkeypatch.setattr(kernels, "_works", lambda *_: True)
    monkeypatch.setattr(kernels, "has_vnni", lambda: has_vnni)
    chosen = [kernels.choose.__wrapped__(torch.int8, "cpu", small) for small in (True, False)]
    assert chosen == [for_small, kernels.fbgemm_int8]


@pytest.mark.parametrize(
    ("has_bf16", "expected"), [(True, kernels.onednn), (False, kernels.fbgemm_bf16)]
)
def test_bf16_is_multiplied_as_such_only_by_a_cpu_that_has_it(monkeypatch, has_bf16, expected):
    monkeypatch.setattr(kernels, "_works", lambda *_: True)
    monkeypatch.setattr(kernels, "multiplies_bf16", lambda _: has_bf16)
    assert kernels.choose.__wrapped__(torch.bfloat16, "cpu") is expected
