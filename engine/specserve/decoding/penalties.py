"""A reply's penalties, on the target's logits."""

from torch import Tensor

from specserve.decoding.generation import Generation
from specserve.sampling.penalties import apply_penalties
from specserve.sampling.sampler import Draw


def penalise(logits: Tensor, generation: Generation) -> Tensor:
    draw = Draw(generation.request.sampling, generation.written)
    return apply_penalties(logits, generation.tokens, draw)
