"""The forward pass of a Llama, Qwen2 or Qwen3 model."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch
from torch import Tensor

from specserve.models.batch import Batch, Segment
from specserve.models.cache import KVCache
from specserve.models.config import DecoderConfig
from specserve.models.layers import Layer, Norm, Rope
from specserve.models.weights import StoredWeights

EMBEDDING = "model.embed_tokens"
# Packing uses one core for each matrix, and each matrix in flight takes memory.
LOADING_THREADS = 4


def output_layer_name(config: DecoderConfig) -> str:
    return EMBEDDING if config.tied_embeddings else "lm_head"


class Decoder:
    def __init__(self, config: DecoderConfig, weights: StoredWeights) -> None:
        self.config = config
        self.device = weights.device
        vocab, hidden = config.vocab_size, config.hidden_size
        self.embed = weights.embedding(EMBEDDING, vocab, hidden)
        self._norm = Norm(weights, "model.norm", config)
        self._rope = Rope(config)
        with ThreadPoolExecutor(min(LOADING_THREADS, torch.get_num_threads())) as pool:
            output = pool.submit(weights.linear, {output_layer_name(config): vocab}, hidden)
            prefixes = [f"model.layers.{index}." for index in range(config.layers)]
            self._layers = list(pool.map(lambda prefix: Layer(weights, prefix, config), prefixes))
        self.logits = output.result()

    def part(self, start: int, layers: int) -> "Decoder":
        """Some of the layers alone, for timing."""
        other = copy.copy(self)
        other.config = replace(self.config, layers=layers)
        other._layers = (self._layers * 2)[start % len(self._layers) :][:layers]
        return other

    def new_cache(self) -> KVCache:
        return KVCache(self.config, self.device)

    def forward(
        self, tokens: Sequence[int], segments: Sequence[Segment], taps: Sequence[int] = ()
    ) -> tuple[Tensor, Tensor]:
        """Returns the final states, and the states that enter the layers in `taps`, side by side.

        The tap one past the last layer is the final state, as in transformers' `hidden_states`.
        """
        batch = Batch(segments)
        rotate = self._rope.at(batch.positions)
        x = self.embed(torch.tensor(tokens, device=self.device))
        tapped = {}
        for index, layer in enumerate(self._layers):
            if index in taps:
                tapped[index] = x
            x = layer(x, rotate, batch.attention(index))
        x = tapped[len(self._layers)] = self._norm(x)
        return x, torch.cat([tapped[tap] for tap in taps], -1) if taps else x[:, :0]
