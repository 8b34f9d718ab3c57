"""Writes a model as one GGUF file, for llama.cpp."""

import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
import torch
from gguf import MODEL_ARCH, GGMLQuantizationType, LlamaFileType
from torch import Tensor

from specserve.errors import SpecserveError
from specserve.exporting.gguf_vocabulary import add_vocabulary, pre_tokenizer
from specserve.models import formats
from specserve.models.config import YARN_OPTIONS, DecoderConfig
from specserve.models.folder import ModelFolder
from specserve.models.network import Network
from specserve.models.rope import Rope
from specserve.models.weights import StoredWeights

ARCHITECTURES = {
    "llama": MODEL_ARCH.LLAMA,
    "mistral": MODEL_ARCH.LLAMA,
    "smollm3": MODEL_ARCH.SMOLLM3,
    "qwen2": MODEL_ARCH.QWEN2,
    "mimo": MODEL_ARCH.QWEN2,
    "qwen3": MODEL_ARCH.QWEN3,
}
# For these llama.cpp rotates neighbouring channels, where a checkpoint pairs a head's two halves.
INTERLEAVED = (MODEL_ARCH.LLAMA, MODEL_ARCH.SMOLLM3)
TYPES = {
    "fp32": (GGMLQuantizationType.F32, LlamaFileType.ALL_F32),
    "fp16": (GGMLQuantizationType.F16, LlamaFileType.MOSTLY_F16),
    "bf16": (GGMLQuantizationType.BF16, LlamaFileType.MOSTLY_BF16),
    "int8": (GGMLQuantizationType.Q8_0, LlamaFileType.MOSTLY_Q8_0),
}


def check_convertible(folder: ModelFolder) -> None:
    """Refuses what llama.cpp would not load, or would load and then compute otherwise."""
    config, model_type = folder.config, folder.raw_config.get("model_type", "")
    architecture, layers = ARCHITECTURES.get(model_type), config.attention
    rotates = [architecture != MODEL_ARCH.SMOLLM3 or n % 4 != 3 for n in range(config.layers)]
    problems = {
        f"is of type {model_type}": architecture is None,
        "has a sliding window": any(0 < (each.window or 0) < config.context for each in layers),
        "leaves RoPE out of unusual layers": rotates != [bool(each.rope) for each in layers],
        "has options for YaRN": any(map(config.rope.get, YARN_OPTIONS))
        or not config.rope.get("truncate", True),
        "has llama3 RoPE": config.rope["rope_type"] == "llama3"
        and architecture != MODEL_ARCH.LLAMA,
        "is in int8 already": folder.checkpoint.weight_format == "int8",
    }
    if problem := next(filter(problems.get, problems), None):
        raise SpecserveError(f"{folder.name} cannot be written as GGUF, since it {problem}")
    pre_tokenizer(folder)


def write_gguf(folder: ModelFolder, weight_format: str, file: Path) -> None:
    # Building the network checks that each tensor is there, in its shape.
    Network.of_decoder(folder.config, StoredWeights(folder.checkpoint, torch.device("cpu")))
    architecture = ARCHITECTURES[folder.raw_config["model_type"]]
    matrix_type, file_type = TYPES[weight_format]
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_name(folder.name)
    writer.add_file_type(file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_config(writer, folder.config)
    add_vocabulary(writer, folder)
    # The header lists all tensors first, so that they can then be converted one at a time.
    for name, tensor in _tensors(folder, architecture):
        kind = _stored_type(tensor, matrix_type)
        shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
        writer.add_tensor_info(name, shape, np.dtype(np.uint8), math.prod(shape), kind)
    with closing(writer):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor in _tensors(folder, architecture):
            kind = _stored_type(tensor, matrix_type)
            if kind == GGMLQuantizationType.F16 and not formats.fits(tensor, torch.float16):
                raise SpecserveError(f"{name} has values too large for fp16; use bf16 or fp32")
            writer.write_tensor_data(gguf.quantize(tensor.float().numpy(), kind))


def _stored_type(tensor: Tensor, matrix_type: GGMLQuantizationType) -> GGMLQuantizationType:
    """Vectors stay in fp32, as does a matrix whose rows are not whole blocks of its type."""
    block_size = gguf.GGML_QUANT_SIZES[matrix_type][0]
    fills_blocks = tensor.dim() == 2 and tensor.shape[1] % block_size == 0
    return matrix_type if fills_blocks else GGMLQuantizationType.F32


def _add_config(writer: gguf.GGUFWriter, config: DecoderConfig) -> None:
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.context)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope["rope_theta"])
    if (scaling := config.rope["rope_type"]) in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(scaling))
        writer.add_rope_scaling_factor(config.rope["factor"])
    if scaling == "yarn":
        writer.add_rope_scaling_orig_ctx_len(int(config.rope["original_max_position_embeddings"]))


def _tensors(folder: ModelFolder, architecture: MODEL_ARCH) -> Iterator[tuple[str, Tensor]]:
    """Under GGUF's names. An MTP layer has none, and is left out."""
    config, checkpoint = folder.config, folder.checkpoint
    names = gguf.get_tensor_name_map(architecture, config.layers)
    for name in checkpoint.shapes:
        stored_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        is_needless = "rotary_emb" in name or (config.tied_embeddings and "lm_head" in name)
        if stored_name is None or is_needless:
            continue
        tensor = checkpoint.view(name)
        if architecture in INTERLEAVED and (".q_proj." in name or ".k_proj." in name):
            halves = torch.unflatten(tensor, 0, (-1, 2, config.head_dim // 2))
            tensor = halves.transpose(1, 2).reshape(tensor.shape)
        yield stored_name, tensor
    if config.rope["rope_type"] == "llama3":  # Stored as what each frequency is divided by
        plain = Rope(config.head_dim, config.rope | {"rope_type": "default"}).frequencies
        yield "rope_freqs.weight", plain / Rope(config.head_dim, config.rope).frequencies
