"""The acceptance rule, for chains and trees, greedy and sampled alike.

The target draws each token exactly as it would with no draft. A guess is accepted if it is the
token drawn, because then the logits for the next draw are already there. This is rejection
sampling against a fixed proposal x: x is kept with probability p(x), and otherwise the token
comes from p without x. No guess can change what is drawn.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from specserve.decoding.generation import Generation
from specserve.decoding.penalties import penalise
from specserve.drafters.base import ROOT, Draft
from specserve.sampling.sampler import Sampler


@dataclass
class Verification:
    """One draft, and how far down it the target has agreed so far."""

    generation: Generation
    draft: Draft
    logits: Tensor  # [1 + nodes, vocab]: what follows the root, then each node.
    accepted: list[int] = field(default_factory=list)

    @property
    def node(self) -> int:
        return self.accepted[-1] if self.accepted else ROOT


def accept(verifications: Sequence[Verification], sampler: Sampler) -> None:
    """Appends at least one token to each generation, and records the nodes accepted.

    Tokens are appended one by one, so penalties, grammars, stop strings and caps need no
    special case.
    """
    while verifications:
        generations = [each.generation for each in verifications]
        logits = [each.logits[each.node + 1] for each in verifications]
        rows = list(map(_adjusted, logits, generations))
        adjusted = torch.stack(rows) if len(rows) > 1 else rows[0][None]  # One needs no copy.
        tokens = sampler.sample(adjusted, [generation.draw() for generation in generations])
        going_on = []
        for each, token, row in zip(verifications, tokens, logits, strict=True):
            each.generation.append(token, row)
            if (child := each.draft.child(each.node, token)) is not None:
                each.accepted.append(child)
                if each.generation.finish_reason is None:
                    going_on.append(each)
        verifications = going_on


def _adjusted(logits: Tensor, generation: Generation) -> Tensor:
    penalised = penalise(logits, generation)
    return generation.constraint.mask(penalised) if generation.constraint else penalised
