"""The weights of a Llama, Qwen2 or Qwen3 model, or of a draft head. A back end runs them."""

from dataclasses import dataclass, replace

from specserve.errors import SpecserveError
from specserve.models.config import DecoderConfig
from specserve.models.heads import Head
from specserve.models.layers import Layer, Norm, Rope
from specserve.models.weights import Matrix, StoredWeights

EMBEDDING = "model.embed_tokens"


def output_layer_name(config: DecoderConfig) -> str:
    return EMBEDDING if config.tied_embeddings else "lm_head"


@dataclass(frozen=True)
class Network:
    config: DecoderConfig
    embedding: Matrix
    rope: Rope
    layers: list[Layer]
    norm: Norm
    output: Matrix
    head: Head | None = None  # If so, the layer and the norm are its own.

    @classmethod
    def of_decoder(cls, config: DecoderConfig, weights: StoredWeights) -> "Network":
        shape = (config.vocab_size, config.hidden_size)
        embedding = weights.linear(EMBEDDING, *shape)
        output = embedding if config.tied_embeddings else weights.linear("lm_head", *shape)
        layers = [Layer(weights, f"model.layers.{n}.", config) for n in range(config.layers)]
        norm = Norm(weights, "model.norm", config)
        return cls(config, embedding, Rope(config), layers, norm, output)

    @classmethod
    def of_head(cls, head: Head, embedding: Matrix, output: Matrix) -> "Network":
        if (width := embedding.values.shape[1]) != head.config.hidden_size:
            raise SpecserveError(
                f"the head has a hidden size of {head.config.hidden_size} and no embedding of "
                f"its own, and the model's has {width}"
            )
        return cls(head.config, embedding, head.rope, [head.layer], head.norm, output, head)

    def part(self, start: int, count: int) -> "Network":
        """Some of the layers alone, for timing."""
        layers = (self.layers * 2)[start % len(self.layers) :][:count]
        return replace(self, config=replace(self.config, layers=len(layers)), layers=layers)
