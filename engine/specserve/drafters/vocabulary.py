"""The embedding and the output layer of an EAGLE3 or DFlash head: its own, or the target's."""

from typing import NamedTuple

import torch
from torch import Tensor

from specserve.errors import SpecserveError
from specserve.models.config import DecoderConfig
from specserve.models.network import Network
from specserve.models.weights import Matrix, StoredWeights


class Vocabulary(NamedTuple):
    embedding: Matrix
    output: Matrix
    token_ids: Tensor  # The target's id for each row of `output`.


def head_vocabulary(
    weights: StoredWeights, config: DecoderConfig, draft_size: object, target: Network
) -> Vocabulary:
    """`t2d` marks the tokens that the head drafts, and `d2t` leads from its own rows to them."""
    checkpoint, embedding, output = weights.checkpoint, target.embedding, target.output
    if "embed_tokens.weight" in weights:
        embedding = weights.linear("embed_tokens", config.vocab_size, config.hidden_size)
    if not isinstance(rows := draft_size or config.vocab_size, int):
        raise SpecserveError(
            f"{checkpoint.folder}: the config needs draft_vocab_size as an integer"
        )
    if "lm_head.weight" in weights or rows != config.vocab_size:
        output = weights.linear("lm_head", rows, config.hidden_size)
    elif "t2d" in weights:
        token_ids = checkpoint.read("t2d").flatten().nonzero().flatten()
        return Vocabulary(embedding, shortlist(weights, "t2d", token_ids, output), token_ids)
    token_ids = torch.arange(output.rows)
    if "d2t" in weights:
        offsets = checkpoint.read("d2t").long()
        if offsets.shape != token_ids.shape or not _within(token_ids + offsets, config.vocab_size):
            raise SpecserveError(
                f"{checkpoint.folder}: d2t must lead from each row of lm_head to a token"
            )
        token_ids += offsets
    return Vocabulary(embedding, output, token_ids)


def shortlist(weights: StoredWeights, name: str, token_ids: Tensor, output: Matrix) -> Matrix:
    """Keeps only these rows, since the target's whole output layer costs more than a head does."""
    checkpoint = weights.checkpoint
    if not _within(token_ids, output.rows):
        raise SpecserveError(f"{checkpoint.files[0]}: {name} must hold the model's tokens")
    return output.select(token_ids).converted(checkpoint.weight_format, "the output layer")


def _within(token_ids: Tensor, vocab_size: int) -> bool:
    return bool(len(token_ids) and token_ids.min() >= 0 and token_ids.max() < vocab_size)
