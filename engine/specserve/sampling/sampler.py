"""Sampling as an argmax: the token with the best score, noise included, is a fair draw.

The noise (Gumbel's) depends only on the request's seed and the position in the reply. A drafter
sees the same noise, so where it is right about the distribution it is right about the token.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function_unary

from specserve.sampling.capture import Captured, Step
from specserve.sampling.noise import gumbel
from specserve.sampling.settings import Sampling, SamplingMode

MAX_ROWS = 16  # In one call of the captured step; bounds its memory and the shapes captured.


class Draw(NamedTuple):
    sampling: Sampling
    position: int


def noisy_scores(mode: SamplingMode, logits: Tensor, noise: Tensor, settings: Tensor) -> Tensor:
    """[rows, vocab] twice, and [rows, 4]. Only `mode` may steer Python here: this is captured."""
    temperature, top_k, top_p, min_p = (settings[:, at, None] for at in range(4))
    scaled = (logits - logits.amax(-1, keepdim=True)) / temperature
    cutoff = min_p.log()
    if mode.has_top_k or mode.has_top_p:
        ranked = descending(scaled)
    if mode.has_top_k:
        kth = ranked.gather(-1, top_k.long() - 1)
        ranked = ranked.masked_fill(ranked < kth, -torch.inf)
        cutoff = cutoff.maximum(kth)
    if mode.has_top_p:
        # Rounding must not cut the tail of a row that asked for all of it.
        short = (ranked.softmax(-1).cumsum(-1) < top_p) | (top_p >= 1)
        cutoff = cutoff.maximum(ranked.gather(-1, short[:, :-1].sum(-1, keepdim=True)))
    return (scaled + noise).masked_fill(scaled < cutoff, -torch.inf)


def descending(values: Tensor) -> Tensor:
    """Sorted rows. NumPy is far quicker at this on a CPU, as it makes no indices."""
    if has_torch_function_unary(values):  # A trace records the call as one operation.
        traced: Tensor = handle_torch_function(descending, (values,), values)
        return traced
    if values.is_cpu:
        return torch.from_numpy(np.sort(values.numpy())).flip(-1)
    return values.sort(-1, descending=True).values


class Sampler:
    def __init__(self, mode: SamplingMode, vocab_size: int, capture: bool = True) -> None:
        self.mode = mode
        self._vocab_size = vocab_size
        noisy = partial(noisy_scores, mode)
        self.noisy_step: Step = Captured(noisy) if capture else noisy

    def sample(self, logits: Tensor, draws: Sequence[Draw]) -> list[int]:
        scores = self.scores(logits, draws)
        # NumPy's argmax uses SIMD, and wakes no other thread.
        tokens: list[int] = (scores.numpy() if scores.is_cpu else scores).argmax(-1).tolist()
        return tokens

    def scores(
        self, logits: Tensor, draws: Sequence[Draw], token_ids: Tensor | None = None
    ) -> Tensor:
        """`token_ids` names the columns of logits that cover only part of the vocabulary."""
        parts = [
            self._scores(logits[at : at + MAX_ROWS], draws[at : at + MAX_ROWS], token_ids)
            for at in range(0, len(draws), MAX_ROWS)
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def _scores(self, logits: Tensor, draws: Sequence[Draw], token_ids: Tensor | None) -> Tensor:
        if all(draw.sampling.greedy for draw in draws):
            return logits
        noise = self._noise(draws, logits.device)
        settings = [_row_settings(draw.sampling, logits.shape[1]) for draw in draws]
        return self.noisy_step(
            logits,
            noise if token_ids is None else noise[:, token_ids],
            torch.tensor(settings, dtype=logits.dtype).to(logits.device, non_blocking=True),
        )

    def _noise(self, draws: Sequence[Draw], device: torch.device) -> Tensor:
        keys = [(sampling.seed, position) for sampling, position in draws if not sampling.greedy]
        rows = iter(gumbel(keys, self._vocab_size, device))
        silence = torch.zeros(self._vocab_size, device=device)
        return torch.stack([silence if draw.sampling.greedy else next(rows) for draw in draws])


def _row_settings(sampling: Sampling, width: int) -> list[float]:
    if sampling.greedy:
        return [1.0, width, 1.0, 0.0]
    top_k = min(sampling.top_k or width, width)
    return [sampling.temperature, top_k, sampling.top_p, sampling.min_p]
