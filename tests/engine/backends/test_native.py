"""The library, on each instruction set that this CPU has, against the torch reference."""

import math
import time
from dataclasses import replace

import psutil
import pytest
import torch

from specserve.backends.base import Pass, Segment
from specserve.backends.native import NativeModel
from specserve.backends.reference import TorchModel
from specserve.errors import SpecserveError
from specserve.models.formats import DTYPES
from specserve.models.weights import Matrix
from specserve.native.library import Library, instruction_sets
from tests.engine.backends import scenarios
from tests.engine.backends.scenarios import HEADS, SHAPES, exercise, network


@pytest.fixture(scope="module", params=list(instruction_sets()))
def library(request):
    return Library(2, request.param)


@pytest.mark.parametrize("weight_format", DTYPES)
class TestEachFormat:
    @pytest.mark.parametrize("shape", SHAPES)
    def test_a_decoder_matches_torch(self, library, shape, weight_format):
        scenarios.assert_matches_torch(network(shape, weight_format), library)

    @pytest.mark.parametrize("head", HEADS)
    def test_a_head_matches_torch(self, library, head, weight_format):
        scenarios.assert_matches_torch(network("odd", weight_format, head), library)

    @pytest.mark.parametrize("shape", SHAPES)
    def test_chunks_batches_and_trees_give_the_same_bits(self, library, shape, weight_format):
        scenarios.assert_same_bits(NativeModel(network(shape, weight_format), library))

    def test_both_orders_of_rows_give_the_same_bits(self, library, weight_format):
        """At least one pass in 64 tries both, if it has few tokens."""
        model = NativeModel(network("odd", weight_format), library)
        text, cache = scenarios.tokens(0, 65), model.new_cache()
        whole = model.forward(Pass(text, [Segment(model.new_cache(), 65, 65)])).logits
        each = [model.forward(Pass([token], [Segment(cache, 1)])).logits for token in text]
        assert torch.equal(torch.cat(each), whole)

    def test_any_number_of_threads_gives_the_same_bits(self, library, weight_format):
        wide = network("several blocks", weight_format)
        one, *others = (
            exercise(NativeModel(wide, Library(threads, library.instruction_set)))
            for threads in (1, 2, 3, 16)
        )
        torch.testing.assert_close(others, [one] * 3, atol=0, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_16_bit_value_is_widened_exactly(library, dtype):
    values = torch.arange(-(2**15), 2**15).short().view(dtype).view(-1, 32)
    model = NativeModel(replace(network("many heads", "fp32"), embedding=Matrix(values)), library)
    segments = [Segment(model.new_cache(), 64, 0) for _ in range(len(values) // 64)]
    embedded = model.forward(Pass(range(len(values)), segments, taps=[0])).states
    torch.testing.assert_close(embedded, values.float(), atol=0, rtol=0, equal_nan=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_16_bit_cache_matches_torch(library, shape):
    scenarios.assert_16_bit_cache_matches_torch(network(shape, "fp32"), library)


def test_only_int8_weights_get_a_16_bit_cache():
    caches = {name: NativeModel(network("odd", name), None).new_cache() for name in DTYPES}
    assert [name for name, cache in caches.items() if cache.dtype == torch.float16] == ["int8"]


def test_a_16_bit_cache_rounds_as_torch_does_but_never_to_infinity(library):
    values = [0, -1e-9, 4e-8, -3.3e-6, 6.1e-5, 0.3333, -1.9999, 65503, 65530, -1e30, math.inf]
    values = torch.tensor([*values, math.nan, *range(20)])
    flat = network("many heads", "fp32")
    flat.layers[0].attention.value = Matrix(torch.zeros(32, 32), bias=values)
    model = NativeModel(flat, library, torch.float16)
    model.forward(Pass([0], [Segment(cache := model.new_cache(), 1)]))
    found, expected = cache.slot(0)[1][0].flatten(), values.clamp(-65504, 65504).half()
    torch.testing.assert_close(found, expected, atol=0, rtol=0, equal_nan=True)


def test_what_unused_slots_hold_changes_nothing(library):
    model, found = NativeModel(network("odd", "int8"), library), []
    for filler in (0, math.nan, math.inf):
        (cache := model.new_cache()).extend(1)
        cache.blocks[0].fill_(filler)
        cache.roll_back(0)
        found.append(model.forward(Pass([1, 2, 3], [Segment(cache, 3, 3)])).logits)
    torch.testing.assert_close(found[1:], found[:1] * 2, atol=0, rtol=0)


def test_a_kept_path_moves_across_the_end_of_a_block(library):
    model, text = NativeModel(network("odd", "int8"), library), scenarios.tokens(0, 66)
    expected = model.forward(Pass(text, [Segment(model.new_cache(), 66)])).logits
    guesses = [0, text[62], 0, text[63], 0, text[64], 0]
    model.forward(
        Pass(text[:62] + guesses, [Segment(cache := model.new_cache(), 69, 1, scenarios.TREE)])
    )
    cache.roll_back(62, keep=[63, 65, 67])
    assert torch.equal(model.forward(Pass(text[65:], [Segment(cache, 1)])).logits, expected)


def test_int8_sums_do_not_overflow_at_their_largest(library):
    extreme = network("several blocks", "int8")
    for layer in extreme.layers:
        for matrix in (layer.gate, layer.up):  # Equal rows make equal, and so largest, activations.
            matrix.values[:], matrix.scale[:] = matrix.values[0].clone(), matrix.scale[0].item()
        layer.down.values[:], layer.down.scale[:] = -128, 1e-5
    scenarios.assert_matches_torch(extreme, library)


def test_int8_keeps_small_activations_beside_an_outlier(library):
    spiky = network("many heads", "int8")
    spiky.norm.weight[0], spiky.output.values[:, 0] = 300, 0
    found = exercise(NativeModel(spiky, library, torch.float32))[0]
    expected = exercise(TorchModel(spiky))[0]
    assert torch.dist(found, expected) < 0.01 * expected.norm()


def test_a_pool_ends_its_threads():
    process = psutil.Process()
    before = {thread.id for thread in process.threads()}
    library = Library(4)
    started = {thread.id for thread in process.threads()} - before
    assert len(started) == 3
    del library
    deadline = time.monotonic() + 30  # The system lists a thread for a moment after it has ended.
    while started & {thread.id for thread in process.threads()}:
        assert time.monotonic() < deadline


def spoil_cache(work):
    work.segments[0].cache = NativeModel(network("many heads", "fp32"), None).new_cache()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda work: work.tokens.append(1), "all of the tokens"),
        (lambda work: setattr(work, "tokens", [1, -1]), "outside the vocabulary"),
        (lambda work: setattr(work, "tokens", [1, scenarios.VOCAB]), "outside the vocabulary"),
        (lambda work: setattr(work, "taps", [2]), "no layer"),
        (lambda work: setattr(work, "taps", [-2]), "no layer"),
        (lambda work: setattr(work, "states", None), "needs states"),
        (lambda work: setattr(work, "from_target", True), "needs states"),
        (lambda work: setattr(work, "states", work.states.half()), "fp32 tensors"),
        (lambda work: setattr(work.segments[0], "outputs", 3), "no more outputs"),
        (lambda work: setattr(work.segments[0], "parents", [0]), "not a tree"),
        (lambda work: setattr(work.segments[0], "parents", [-1, 0, 1]), "not a tree"),
        (spoil_cache, "another model"),
        (lambda work: setattr(work.segments[0].cache, "dtype", torch.float16), "another model"),
    ],
)
def test_a_wrong_pass_never_reaches_the_c(spoil, message):
    model = NativeModel(network("odd", "fp16", "eagle3"), library=None)
    work = Pass([1, 2], [Segment(model.new_cache(), 2)], states=torch.zeros(2, 37))
    spoil(work)
    with pytest.raises(ValueError, match=message):
        model.forward(work)


def test_a_network_that_disagrees_with_its_config_never_reaches_the_c():
    odd = network("odd", "int8")
    for key in ("hidden_size", "intermediate_size", "heads", "kv_heads", "head_dim"):
        config = replace(odd.config, **{key: 3 * getattr(odd.config, key)})
        with pytest.raises(SpecserveError, match="has shape"):
            NativeModel(replace(odd, config=config), library=None)
    with pytest.raises(SpecserveError, match="needs a scale"):
        NativeModel(replace(odd, output=Matrix(odd.output.values)), library=None)
    odd.layers[0].window = -1
    with pytest.raises(SpecserveError, match="at least one token"):
        NativeModel(odd, library=None)


@pytest.mark.parametrize("weight_format", DTYPES)
def test_a_nan_in_one_sequence_stays_there(library, weight_format):
    model = NativeModel(network("odd", weight_format, "mimo"), library)
    states = torch.ones(2, 37)
    states[0, 0] = math.nan
    segments = [Segment(model.new_cache(), 1) for _ in states]
    spoilt, sound = model.forward(Pass([1, 2], segments, states=states)).logits
    assert spoilt.isnan().all()
    assert sound.isfinite().all()
