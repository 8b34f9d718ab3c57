"""The weights of a decoder, or of a draft head. A back end runs them."""

import logging
from dataclasses import dataclass

from specserve.errors import SpecserveError
from specserve.models.block_head import BlockHead
from specserve.models.config import DecoderConfig
from specserve.models.heads import Head
from specserve.models.layers import Layer, Norm, layer_stack
from specserve.models.mtp_layouts import DEEPSEEK
from specserve.models.weights import Matrix, StoredWeights

log = logging.getLogger(__name__)
EMBEDDING = "model.embed_tokens"


def output_layer_name(config: DecoderConfig) -> str:
    return EMBEDDING if config.tied_embeddings else "lm_head"


@dataclass(frozen=True)
class Network:
    config: DecoderConfig
    embedding: Matrix
    layers: list[Layer]
    norm: Norm
    output: Matrix
    head: Head | None = None  # If so, the layer and the norm are its own.
    block_head: BlockHead | None = None  # The same, for all the layers.

    @classmethod
    def of_decoder(cls, config: DecoderConfig, weights: StoredWeights) -> "Network":
        shape = (config.vocab_size, config.hidden_size)
        embedding = weights.linear(EMBEDDING, *shape)
        output = embedding if config.tied_embeddings else weights.linear("lm_head", *shape)
        layers = layer_stack(weights, "model.layers.", config)
        _warn_of_unused_layers(weights, config.layers)
        return cls(config, embedding, layers, Norm(weights, "model.norm", config), output)

    @classmethod
    def of_head(cls, head: Head | BlockHead, embedding: Matrix, output: Matrix) -> "Network":
        for name, matrix in (("embedding", embedding), ("output layer", output)):
            if (width := matrix.values.shape[1]) != head.config.hidden_size:
                raise SpecserveError(
                    f"the head has a hidden size of {head.config.hidden_size} and no {name} of "
                    f"its own, and the model's has {width}"
                )
        if isinstance(head, BlockHead):
            return cls(head.config, embedding, head.layers, head.norm, output, block_head=head)
        return cls(head.config, embedding, [head.layer], head.norm, output, head)

    @property
    def weight_bytes(self) -> int:
        """The size of the matrices that each pass reads."""
        matrices = [self.output, *(matrix for layer in self.layers for matrix in layer.matrices)]
        return sum(matrix.values.nbytes for matrix in matrices if isinstance(matrix, Matrix))


def _warn_of_unused_layers(weights: StoredWeights, layers: int) -> None:
    """Not an error, since a config may cut a model down on purpose."""
    after = f"model.layers.{layers}."
    is_mtp_layer = f"{after}{DEEPSEEK.projection}.weight" in weights
    if f"{after}input_layernorm.weight" in weights and not is_mtp_layer:
        log.warning(
            "The config in %s has %d layers, but the weights have more, which are not used.",
            *(weights.checkpoint.folder, layers),
        )
