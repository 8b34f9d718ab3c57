"""An untrained head for each method: its shape, its first weights, and how it is saved."""

from dataclasses import dataclass

import torch
from torch import Tensor

from specserve.drafters.identify import default_taps
from specserve.files import Json
from specserve.models.config import DecoderConfig
from specserve.models.folder import ModelFolder
from specserve.models.heads import Eagle3Head, Head, MtpHead
from specserve.models.mtp_layouts import MIMO, MIMO_PREFIX
from specserve.training.dataset import TrainingBatch
from specserve.training.parameters import TrainableWeights


@dataclass
class TrainableHead:
    model: Head
    weights: TrainableWeights
    config: Json
    own_output_layer: bool  # Otherwise it is served with rows of the target's.


def state_columns(method: str, hidden_size: int) -> slice:
    """Saved states are EAGLE3's three taps, then the final state for MTP."""
    return slice(0, 3 * hidden_size) if method == "eagle3" else slice(3 * hidden_size, None)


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
    return TrainableHead(head, weights, config, own_output_layer=True)


def mtp(target: ModelFolder, sample: TrainingBatch, weights: TrainableWeights) -> TrainableHead:
    shape = target.config
    config = _layer_config(shape) | {"num_nextn_predict_layers": 1}
    head = MtpHead(weights, shape)
    scale = channel_scale(sample.final_states)
    input_scale = torch.cat([scale.square().mean().sqrt() / scale, torch.ones_like(scale)])
    weights.input_scales[f"{MIMO_PREFIX}{MIMO.projection}.weight"] = input_scale
    weights.assign(f"{MIMO_PREFIX}{MIMO.final_norm}.weight", scale)
    return TrainableHead(head, weights, config, own_output_layer=False)


NEW_HEAD = {"eagle3": eagle3, "mtp": mtp}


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
