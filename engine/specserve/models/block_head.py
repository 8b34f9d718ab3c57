"""DFlash: a few layers that fill in a whole block of tokens in one pass.

The block is the last certain token, followed by mask tokens. Each mask becomes the guess for its
own position. The text before the block passes through no layer: every layer makes its keys and
values straight from the target's states.
"""

from torch import Tensor

from specserve.models.config import DecoderConfig
from specserve.models.layers import Norm, layer_stack
from specserve.models.weights import Weights


class BlockHead:
    def __init__(
        self, weights: Weights, config: DecoderConfig, target_size: int, mask_token: int
    ) -> None:
        """`target_size` is the width of all the target's states that it reads."""
        self.config = config
        self.target_size = target_size
        self.mask_token = mask_token
        self.fc = weights.linear("fc", config.hidden_size, target_size)
        self.context_norm = Norm(weights, "hidden_norm", config)
        self.layers = layer_stack(weights, "layers.", config)
        self.norm = Norm(weights, "norm", config)

    def keys_and_values(self, states: Tensor, positions: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Returns what each layer caches for the tokens that have these states in the target."""
        context = self.context_norm(self.fc(states))
        return [
            layer.attention.keys_and_values(context, layer.rope.at(positions))
            for layer in self.layers
        ]
