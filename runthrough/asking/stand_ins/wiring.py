"""Weights that make a decoder say one sentence and stop, whatever its architecture.

Every layer is zero, so the logits depend on the last token alone: they are its embedding, times the
final norm's weights, times the output matrix. That matrix equals the embedding, so that a model may
tie the two.

Each step of the sentence, from one token to the next, has two axes. The earlier token has (a, a) on
them, the later one (a, -a), and the norm's weights are (+, -). So the two tokens score 2a² against
each other, and 0 against themselves. Since `a` grows with each step, the next token beats the one
before. Every token outside the sentence leads to its first word.

A draft is wired to the same sentence, so the target accepts its guesses. A DFlash head reads mask
tokens, so its first layer copies the block's one real token to them, and each guesses the next.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runthrough.asking.stand_ins import SENTENCE
from runthrough.asking.stand_ins.shrinking import Shape

_GROWTH = 1.25
# It makes sampling as good as certain, and drowns the 1 that Gemma's norms add to their weights.
_GAIN = 16
_COPY_GAIN = 256  # The copied token must outweigh the mask, after a mean over a long text.
# With an unknown tokenizer, the sentence is ten tokens from here on: past any reserved ones.
_SOME_ORDINARY_TOKEN = 3000
_STATE_NORM = re.compile(r"hidden|hnorm|fc_norm\.")
_HEADS_INPUT = re.compile(r"\b(?:fc|eh_proj|input_proj)\.weight")

Array = NDArray[Any]


def sentence_in(vocabulary: Mapping[str, int], vocab_size: int, end: int | None) -> tuple[int, ...]:
    """Returns the sentence's tokens, and then `end`. A word that is no single token is left out."""
    first, *others = SENTENCE.split()
    spellings = [first, *(space + word for word in others for space in "Ġ▁")]
    tokens = [vocabulary[each] for each in spellings if each in vocabulary]
    if len(tokens) < len(others) // 2:
        start = min(_SOME_ORDINARY_TOKEN, vocab_size // 2)
        tokens = list(range(start, start + 10))
    return (*tokens[:10], *([] if end is None else [end]))


@dataclass(frozen=True, slots=True)
class Wiring:
    sentence: tuple[int, ...]
    width: int
    vocab_size: int
    draft_vocab_size: int  # A head may score only some of the tokens.
    drafts_blocks: bool

    def tensor(self, name: str, shape: Shape) -> Array:
        if name.endswith("d2t"):  # It holds the offset from a draft token to the target's.
            return self._draft_tokens() - np.arange(self.draft_vocab_size)
        if name.endswith("t2d"):
            return np.isin(np.arange(self.vocab_size), self._draft_tokens())
        return np.ascontiguousarray(self._weights(name, shape), np.float16)

    def _weights(self, name: str, shape: Shape) -> Array:
        signs = np.resize([1, -1], self.width)
        if shape == (self.vocab_size, self.width):
            return self._embedding()
        if shape == (self.draft_vocab_size, self.width):
            return self._embedding()[self._draft_tokens()]
        if len(shape) < 2 and "bias" not in name:
            # In an MTP layer, the token's norm must outweigh the state's.
            is_plain = shape != (self.width,) or _STATE_NORM.search(name)
            return np.ones(shape) if is_plain else _GAIN * signs
        if self.drafts_blocks:
            return self._copying_attention(name, shape, signs)
        if _HEADS_INPUT.search(name):
            # MTP reads a token and a state, and undoes the signs of the token's norm. EAGLE3 reads
            # only states, which are one token behind, so it moves them on by a step.
            parts = shape[1] // self.width
            return np.tile(np.diag(signs) if parts == 2 else np.eye(self.width, k=-2), parts)
        return np.zeros(shape, np.float16)

    def _copying_attention(self, name: str, shape: Shape, signs: Array) -> Array:
        """Queries are zero, so attention takes the mean of the values. Only one value is not 0."""
        if name.endswith("layers.0.self_attn.v_proj.weight"):
            # A mask is outside the sentence, so it has only the first two axes.
            return np.eye(shape[0], self.width) * signs * (np.arange(self.width) >= 2)
        if name.endswith("layers.0.self_attn.o_proj.weight"):
            return _COPY_GAIN * np.eye(self.width, shape[1])
        return np.zeros(shape)

    def _embedding(self) -> Array:
        rows = np.zeros((len(self.sentence) + 1, self.width), np.float16)
        for step in range(len(self.sentence)):
            a = _GROWTH**step
            rows[step : step + 2, 2 * step : 2 * step + 2] = [[a, a], [a, -a]]
        places = np.zeros(self.vocab_size, int)
        places[list(self.sentence)] = range(1, len(rows))
        return rows[places]

    def _draft_tokens(self) -> Array:
        tokens = dict.fromkeys([*self.sentence, *range(self.draft_vocab_size)])
        return np.sort(list(tokens)[: self.draft_vocab_size])
