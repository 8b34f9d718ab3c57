"""Changes to the logits that depend on the text so far, for the target and its drafter alike."""

import numpy as np
import torch
from torch import Tensor

from specserve.sampling.sampler import Draw
from specserve.sampling.settings import Sampling


def has_penalties(sampling: Sampling) -> bool:
    counted = sampling.presence_penalty or sampling.frequency_penalty
    return bool(counted or sampling.logit_bias or sampling.repetition_penalty != 1)


def apply_penalties(
    logits: Tensor, tokens: list[int], draw: Draw, token_ids: Tensor | None = None
) -> Tensor:
    """One row of logits for what follows `tokens`, of which the reply is the last `draw.position`.

    Repetition counts the prompt too; presence and frequency count the reply alone. `token_ids`
    names the columns of logits that cover only part of the vocabulary.
    """
    sampling, written = draw

    def by_column(ids: list[int], weights: list[float] | None = None) -> Tensor:
        size = len(logits) if token_ids is None else int(token_ids.max()) + 1
        sums = torch.from_numpy(np.bincount(ids, weights, size)).to(logits)
        return sums if token_ids is None else sums[token_ids]

    if (factor := sampling.repetition_penalty) != 1:
        lowered = torch.where(logits > 0, logits / factor, logits * factor)
        logits = torch.where(by_column(tokens) > 0, lowered, logits)
    if written and (sampling.presence_penalty or sampling.frequency_penalty):
        counts = by_column(tokens[-written:])
        logits = logits - counts * sampling.frequency_penalty
        logits = logits - (counts > 0) * sampling.presence_penalty
    if bias := sampling.logit_bias:
        logits = logits + by_column(list(bias), list(bias.values()))
    return logits
