"""A reply's penalties, on the target's logits."""

from torch import Tensor

from specserve.decoding.generation import Generation
from specserve.sampling.penalties import apply_penalties


def penalise(logits: Tensor, generation: Generation) -> Tensor:
    return apply_penalties(logits, generation.tokens, generation.draw())
