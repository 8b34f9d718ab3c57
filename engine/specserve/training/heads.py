"""An untrained head for each method: its shape, its first weights, and how it is saved."""

from dataclasses import dataclass, replace
from itertools import cycle, islice

import torch
from torch import Tensor

from specserve.drafters.head_configs import default_taps
from specserve.files import Json
from specserve.models.block_head import BlockHead
from specserve.models.config import FULL, DecoderConfig
from specserve.models.folder import ModelFolder
from specserve.models.heads import Eagle3Head, Head, MtpHead
from specserve.models.mtp_layouts import MIMO, MIMO_PREFIX
from specserve.models.rope import Rope
from specserve.training.dataset import TrainingBatch
from specserve.training.parameters import TrainableWeights

# How a DFlash head's attention starts: see `_look_back`.
DISTANCES = (1, 2, 1, 2, 3)
SLOWEST_FREQUENCY = 0.07  # Slower rotations hardly tell neighbours apart.
BIAS_SIZE = 16.0  # It must outweigh the random matrix beside it.
SCORE_PER_FREQUENCY = 4.0


@dataclass
class TrainableHead:
    model: Head | BlockHead
    weights: TrainableWeights
    config: Json


def state_columns(method: str, hidden_size: int) -> slice:
    """Saved states are three taps for EAGLE3 and DFlash, then the final state for MTP."""
    return slice(3 * hidden_size, None) if method == "mtp" else slice(0, 3 * hidden_size)


def saved_taps(config: DecoderConfig) -> tuple[int, ...]:
    return (*default_taps(config.layers), config.layers)


def channel_scale(states: Tensor) -> Tensor:
    return states.flatten(0, -2).square().mean(0).sqrt().clamp(min=1e-6)


def eagle3(target: ModelFolder, sample: TrainingBatch, weights: TrainableWeights) -> TrainableHead:
    shape = target.config
    config = _layer_config(shape) | {
        "architectures": ["LlamaForCausalLMEagle3"],
        "num_hidden_layers": 1,
        # The new token reaches the layer only through attention, so its values are kept wide.
        "num_key_value_heads": shape.heads,
        "intermediate_size": -(-shape.hidden_size * 11 // 6 // 64) * 64,
        "target_hidden_size": shape.hidden_size,
        "eagle_aux_hidden_state_layer_ids": list(default_taps(shape.layers)),
    }
    head = Eagle3Head(weights, DecoderConfig.parse(config, "the new head"), shape.hidden_size)
    weights.input_scales["fc.weight"] = 1 / channel_scale(sample.states)
    weights.assign("norm.weight", channel_scale(sample.final_states))
    # With keys equal to queries, each token starts out attending to itself and its like.
    queries = weights.tensors["midlayer.self_attn.q_proj.weight"]
    weights.assign("midlayer.self_attn.k_proj.weight", queries)
    return TrainableHead(head, weights, config)


def mtp(target: ModelFolder, sample: TrainingBatch, weights: TrainableWeights) -> TrainableHead:
    shape = target.config
    config = _layer_config(shape) | {"num_nextn_predict_layers": 1}
    head = MtpHead(weights, shape)
    scale = channel_scale(sample.final_states)
    input_scale = torch.cat([scale.square().mean().sqrt() / scale, torch.ones_like(scale)])
    weights.input_scales[f"{MIMO_PREFIX}{MIMO.projection}.weight"] = input_scale
    weights.assign(f"{MIMO_PREFIX}{MIMO.final_norm}.weight", scale)
    return TrainableHead(head, weights, config)


def dflash(target: ModelFolder, sample: TrainingBatch, weights: TrainableWeights) -> TrainableHead:
    shape, taps = target.config, default_taps(target.config.layers)
    mask_token = target.vocab_size - 1  # Any token will do, and the last is a rare one.
    config = _layer_config(shape) | {
        "architectures": ["DFlashDraftModel"],
        "model_type": "qwen3",
        # All masks are alike, so only a second layer can ask for what the first has found.
        "num_hidden_layers": 2,
        "layer_types": [FULL] * 2,
        "num_key_value_heads": shape.heads,  # As for EAGLE3, and `draft_blocks` needs it.
        "intermediate_size": -(-shape.hidden_size * 5 // 3 // 64) * 64,
        "attention_bias": True,
        "num_target_layers": shape.layers,
        "dflash_config": {"mask_token_id": mask_token, "target_layer_ids": [t - 1 for t in taps]},
    }
    parsed = DecoderConfig.parse(config, "the new head")
    parsed = replace(parsed, embedding_scale=shape.embedding_scale)
    weights.optional = ("q_norm.weight", *(f"{each}_proj.bias" for each in "qkvo"))
    head = BlockHead(weights, parsed, len(taps) * shape.hidden_size, mask_token)
    weights.input_scales["fc.weight"] = 1 / channel_scale(sample.states)
    weights.assign("norm.weight", channel_scale(sample.final_states))
    for index, layer in enumerate(head.layers):
        _look_back(weights, f"layers.{index}.self_attn.", layer.rope, shape.heads)
    return TrainableHead(head, weights, config)


def _look_back(weights: TrainableWeights, prefix: str, rope: Rope, heads: int) -> None:
    """Starts each attention head on the token a fixed distance back.

    A mask knows nothing until it attends to the right tokens, and would take long to find them.
    Under RoPE, a constant query meets a constant key best at the distance that it was rotated by.
    """
    fast = (rope.frequencies > SLOWEST_FREQUENCY).float()
    key = BIAS_SIZE * torch.cat([fast, torch.zeros_like(fast)]).expand(heads, 1, -1)
    distances = torch.tensor(list(islice(cycle(DISTANCES), heads)))
    weights.assign(f"{prefix}k_proj.bias", key.flatten())
    weights.assign(f"{prefix}q_proj.bias", rope.at(-distances)(key).flatten())
    gain = (SCORE_PER_FREQUENCY * fast.sum() / key.shape[-1] ** 0.5).sqrt()
    for norm in ("q_norm", "k_norm"):
        weights.assign(f"{prefix}{norm}.weight", gain)


NEW_HEAD = {"eagle3": eagle3, "mtp": mtp, "dflash": dflash}


def _layer_config(shape: DecoderConfig) -> Json:
    scaling = {key: value for key, value in shape.rope.items() if key != "rope_theta"}
    return {
        "model_type": "llama",
        "vocab_size": shape.vocab_size,
        "hidden_size": shape.hidden_size,
        "intermediate_size": shape.intermediate_size,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "head_dim": shape.head_dim,
        "hidden_act": shape.activation,
        "max_position_embeddings": shape.context,
        "rms_norm_eps": shape.norm_eps,
        "rope_theta": shape.rope["rope_theta"],
        "rope_scaling": None if scaling["rope_type"] == "default" else scaling,
    }
