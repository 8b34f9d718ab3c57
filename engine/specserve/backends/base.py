"""The seam between the engine and whatever runs its networks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from specserve.models.cache import KVCache
from specserve.models.config import LAST_OUTPUT
from specserve.models.network import Network


@dataclass
class Segment:
    """`count` new tokens for one cache, of which the last `outputs` get logits.

    They are a chain, unless `parents` makes a tree of the cache's last slots, the new ones among
    them. It has an earlier index for each of those slots, or -1 for the slot before them all.
    """

    cache: KVCache
    count: int
    outputs: int = 1
    parents: Sequence[int] = ()


@dataclass
class Pass:
    """The tokens of all segments, one segment after another."""

    tokens: Sequence[int]
    segments: Sequence[Segment]
    # For a decoder: the layers whose inputs are wanted. One past the last layer is the final
    # state, as in transformers' `hidden_states`. LAST_OUTPUT is that state before its norm.
    taps: Sequence[int] = ()
    # For a head: a state for each token, either the target's tapped ones or the head's own. A
    # block head only caches the target's, and is otherwise a decoder.
    states: Tensor | None = None
    from_target: bool = False


class Outputs(NamedTuple):
    logits: Tensor  # [outputs, vocabulary]
    # For each token: a decoder's tapped states side by side, or a head's next state. A head's pass
    # with no outputs only fills the cache, and leaves these undefined.
    states: Tensor


class Model(ABC):
    """A network, ready to run."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.config = network.config
        self.device = network.output.device
        self.passes = 0  # How many it has run.

    @abstractmethod
    def new_cache(self) -> KVCache: ...

    def forward(self, work: Pass) -> Outputs:
        """Adds the tokens to their caches."""
        self._check(work)
        for segment in work.segments:
            segment.cache.extend(segment.count)
        self.passes += 1
        return self._run(work)

    @abstractmethod
    def _run(self, work: Pass) -> Outputs:
        """The caches already have slots for the tokens."""

    def _check(self, work: Pass) -> None:
        """Native code would follow a wrong size or index out of bounds."""
        tokens, config = work.tokens, self.config
        if not tokens or len(tokens) != sum(s.count * s.cache.rows for s in work.segments):
            raise ValueError("the segments must hold all of the tokens, and at least one")
        if min(tokens) < 0 or max(tokens) >= self.network.embedding.rows:
            raise ValueError("a token lies outside the vocabulary")
        if not all(LAST_OUTPUT <= tap <= config.layers for tap in work.taps):
            raise ValueError("a tap names no layer")
        if len({id(segment.cache) for segment in work.segments}) < len(work.segments):
            raise ValueError("two segments share a cache")
        for segment in work.segments:
            self._check_segment(segment)
        if self.network.head or work.from_target:
            self._check_states(work)

    def _check_states(self, work: Pass) -> None:
        head = self.network.head or self.network.block_head
        if not head:
            raise ValueError("only a head reads the target's states")
        shape = len(work.tokens), head.target_size if work.from_target else head.config.hidden_size
        if work.states is None or work.states.shape != shape:
            raise ValueError(f"this head needs states of shape {shape}")
        if self.network.block_head and (work.taps or any(s.outputs for s in work.segments)):
            raise ValueError("a block head has no outputs for the target's states")

    def _check_segment(self, segment: Segment) -> None:
        cache, parents = segment.cache, segment.parents
        if not cache.fits(self.config):
            raise ValueError("the cache was made for another model")
        if segment.count < 1 or not 0 <= segment.outputs <= segment.count:
            raise ValueError("a segment needs a token, and no more outputs than tokens")
        is_tree = all(-1 <= parent < node for node, parent in enumerate(parents))
        if not is_tree or len(parents) > cache.length + segment.count:
            raise ValueError("the parents are not a tree over the cache's last slots")


class Backend(Protocol):
    device: torch.device

    def load(self, network: Network) -> Model: ...

    def describe(self) -> str:
        """Names the back end and its settings, for the log."""
