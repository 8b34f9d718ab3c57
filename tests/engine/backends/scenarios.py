"""Random networks of awkward shapes, and passes that take every path through a back end."""

import random
from dataclasses import replace
from unittest.mock import patch

import torch

from specserve.backends.base import Pass, Segment
from specserve.backends.native import NativeModel
from specserve.backends.reference import TorchModel, _Sequence
from specserve.models.block_head import BlockHead
from specserve.models.config import LAST_OUTPUT, DecoderConfig
from specserve.models.heads import Eagle3Head, MtpHead
from specserve.models.mtp_layouts import DEEPSEEK, MIMO
from specserve.models.network import Network
from specserve.models.weights import Matrix
from tests.engine import tiny

VOCAB = 61
# Hidden size, inner size, heads, key heads and head size; then the optional tensors.
SHAPES = {
    "less than a vector": (3, 1, 1, 1, 2, ()),
    "odd": (37, 53, 3, 1, 6, ("bias",)),
    "several blocks": (70, 2101, 2, 2, 74, ("q_norm.weight",)),
    "many heads": (32, 64, 26, 2, 16, ()),
    "gemma": (19, 35, 2, 1, 10, ("q_norm.weight",)),
    "one-token window": (5, 7, 1, 1, 2, ()),
}
ARCHITECTURES = {
    # The window is shorter than the tree is deep.
    "gemma": {"model_type": "gemma3_text", "sliding_window": 3, "sliding_window_pattern": 2}
    | {"query_pre_attn_scalar": 40, "final_logit_softcapping": 3.0},
    "one-token window": {"model_type": "smollm3", "use_sliding_window": True, "sliding_window": 1}
    | {"no_rope_layers": [1, 0]},
}
HEADS = {
    "eagle3": lambda weights, config: Eagle3Head(weights, config, 41),
    "eagle3, normed": lambda weights, config: Eagle3Head(weights, config, 41, "", True),
    "eagle3.1": lambda weights, config: Eagle3Head(
        weights, config, 41, taps=5, fc_norm=True, norm_output=True
    ),
    "eagle3, one norm": lambda weights, config: Eagle3Head(weights, config, 9, norm_before_fc=True),
    "mimo": lambda weights, config: MtpHead(weights, config, "", MIMO),
    "deepseek": lambda weights, config: MtpHead(weights, config, "", DEEPSEEK),
    "dflash": lambda weights, config: BlockHead(weights, non_causal(config), 83, mask_token=0),
}
TREE = [-1, -1, 0, 1, 1, 3, 2]


class RandomWeights:
    def __init__(self, weight_format, optional, device):
        self._format, self._optional, self._device = weight_format, optional, device
        self._generator = torch.Generator().manual_seed(0)

    def __contains__(self, name):
        return name.endswith(self._optional)

    def vector(self, name, size):
        return 1 + 0.2 * torch.randn(size, generator=self._generator).to(self._device)

    def linear(self, name, rows, columns):
        values = torch.randn(rows, columns, generator=self._generator) / columns**0.5
        bias = self.vector(name, rows) - 1 if f"{name}.bias" in self else None
        return Matrix(values.to(self._device), bias=bias).converted(self._format, name)


def non_causal(config):
    return replace(config, attention=tuple(replace(a, causal=False) for a in config.attention))


def network(shape, weight_format, head=None, device="cpu"):
    *sizes, optional = SHAPES[shape]
    keys = "hidden_size intermediate_size num_attention_heads num_key_value_heads head_dim"
    changes = dict(zip(keys.split(), sizes, strict=True)) | ARCHITECTURES.get(shape, {})
    config = DecoderConfig.parse(tiny.config(vocab_size=VOCAB, num_hidden_layers=2, **changes), "")
    weights = RandomWeights(weight_format, optional, device)
    decoder = Network.of_decoder(config, weights)
    if head is None:
        return decoder
    return Network.of_head(HEADS[head](weights, config), decoder.embedding, decoder.output)


def tokens(seed, count):
    return random.Random(seed).choices(range(VOCAB), k=count)


def exercise(model):
    """The outputs of a long prompt, then of a batch with a tree, then of the tree's next level."""
    first, second, third = (model.new_cache() for _ in range(3))
    if model.network.block_head:
        return _exercise_blocks(model, first, second)
    passes = [
        [Segment(first, 70, 3)],
        [Segment(second, 1), Segment(first, 8, 8, TREE), Segment(third, 4, 0)],
        [Segment(first, 2, 2, [*TREE, 5, 0])],
    ]
    found, head, generator = [], model.network.head, torch.Generator().manual_seed(1)
    for number, segments in enumerate(passes):
        count = sum(segment.count for segment in segments)
        work = Pass(tokens(number, count), segments, () if head else (2, 0, 1, 1, LAST_OUTPUT))
        if head:
            work.from_target = number < 2
            width = head.target_size if work.from_target else model.config.hidden_size
            work.states = torch.randn(count, width, generator=generator).to(model.device)
        found += model.forward(work)
    return found


def _exercise_blocks(model, first, second):
    """The logits of two blocks, after their texts were cached from the target's states."""
    shape, generator = (65, model.network.block_head.target_size), torch.Generator().manual_seed(1)
    states = torch.randn(shape, generator=generator).to(model.device)
    texts = [Segment(first, 62, 0), Segment(second, 3, 0)]
    model.forward(Pass(tokens(0, 65), texts, states=states, from_target=True))
    return [model.forward(Pass(tokens(1, 21), [Segment(first, 16, 15), Segment(second, 5, 4)]))[0]]


def mix_sizes(model):
    """The logits of three batches, in which long and short segments alternate."""
    caches, found = [model.new_cache() for _ in range(5)], []
    for counts in ([3, 300, 1, 64, 520], [1, 2, 40, 1, 1], [2, 1, 1, 9, 17]):
        segments = [Segment(cache, n, n) for cache, n in zip(caches, counts, strict=True)]
        found.append(model.forward(Pass(tokens(0, sum(counts)), segments)).logits)
    return found


def assert_matches_torch(network, library):
    # int8 rounds activations to 16 bits, which torch does not.
    tolerance = 2e-5 if network.output.scale is None else 2e-3
    found = exercise(NativeModel(network, library, torch.float32))
    torch.testing.assert_close(found, exercise(TorchModel(network)), atol=tolerance, rtol=tolerance)


def assert_16_bit_cache_matches_torch(network, library):
    """torch rounds its keys and values too. A few that lie near a tie may round the other way."""
    store = _Sequence.store

    def rounding(sequence, index, k, v):
        store(sequence, index, k.half().float(), v.half().float())

    with patch.object(_Sequence, "store", rounding):
        expected = exercise(TorchModel(network))
    found = exercise(NativeModel(network, library, torch.float16))
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=2e-3)


def assert_same_bits(model):
    """A text's logits, read whole, against those in chunks, in a batch, and inside a tree."""
    text, other = tokens(0, 90), tokens(1, 5)
    whole = model.forward(Pass(text, [Segment(model.new_cache(), 90, 90)])).logits
    cache, found = model.new_cache(), []
    for count in (1, 2, 65, 13):
        piece = text[cache.length : cache.length + count]
        segments = [Segment(model.new_cache(), len(other), 0), Segment(cache, count, count)]
        found.append(model.forward(Pass(other + piece, segments)).logits)
    cache = model.new_cache()
    model.forward(Pass(text[:83], [Segment(cache, 83, 0)]))
    cache, path = cache.fork(81), [1, 3, 5]
    guesses = [text[82 + path.index(node)] if node in path else 0 for node in range(len(TREE))]
    logits = model.forward(Pass([text[81], *guesses], [Segment(cache, 8, 8, TREE)])).logits
    found.append(logits[[0, *(1 + node for node in path)]])
    cache.roll_back(82, keep=[82 + node for node in path])
    found.append(model.forward(Pass(text[85:], [Segment(cache, 5, 5)])).logits)
    assert torch.equal(torch.cat(found), whole)
