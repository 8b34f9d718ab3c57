"""Models as they are published, at their real sizes, but with headers in place of weights.

transformers says which tensors each config has.
"""

import io
import json
import re
from functools import cache

import gguf
import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.core_model_loading import revert_weight_conversion

from runthrough.asking.stand_ins import SENTENCE
from tests.runthrough.asking.hubs import safetensors

END = "<|end|>"
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"


def sizes(hidden, layers, heads, kv_heads, intermediate, vocab, **others):
    return others | {
        "hidden_size": hidden,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "intermediate_size": intermediate,
        "vocab_size": vocab,
    }


def experts(key, count, used, size, **others):
    return {key: count, "num_experts_per_tok": used, "moe_intermediate_size": size, **others}


TIED = {"tie_word_embeddings": True}
LATENT = {"q_lora_rank": 1536, "kv_lora_rank": 512, "v_head_dim": 128}
LATENT |= {"qk_nope_head_dim": 128, "qk_rope_head_dim": 64}
MTP = {"n_shared_experts": 1, "first_k_dense_replace": 1, "num_nextn_predict_layers": 1}
# The mixtures have fewer layers than the published ones, since listing every expert is slow.
CONFIGS = {
    "llama-8b": ("llama", sizes(4096, 32, 32, 8, 14336, 128256)),
    "llama-1b": ("llama", sizes(2048, 16, 32, 8, 8192, 128256, head_dim=64, **TIED)),
    "qwen2-7b": ("qwen2", sizes(3584, 28, 28, 4, 18944, 152064)),
    "qwen3-8b": ("qwen3", sizes(4096, 36, 32, 8, 12288, 151936, head_dim=128)),
    "qwen3-0.6b": ("qwen3", sizes(1024, 28, 16, 8, 3072, 151936, head_dim=128, **TIED)),
    "qwen3-moe": (
        "qwen3_moe",
        sizes(2048, 3, 32, 4, 6144, 151936, head_dim=128, **experts("num_experts", 128, 8, 768)),
    ),
    "qwen3-next": (
        "qwen3_next",
        sizes(2048, 4, 16, 2, 5120, 151936, head_dim=256, **experts("num_experts", 32, 10, 512)),
    ),
    "mistral-7b": ("mistral", sizes(4096, 32, 32, 8, 14336, 32768)),
    "mixtral": ("mixtral", sizes(4096, 14, 32, 8, 14336, 32000, num_local_experts=8)),
    "gemma2-9b": ("gemma2", sizes(3584, 42, 16, 8, 14336, 256000, head_dim=256, **TIED)),
    "gemma3-1b": ("gemma3_text", sizes(1152, 26, 4, 1, 6912, 262144, head_dim=256, **TIED)),
    "deepseek-v3": (
        "deepseek_v3",
        sizes(7168, 2, 128, 128, 18432, 129280, **LATENT, **MTP)
        | experts("n_routed_experts", 256, 8, 2048, n_group=8, topk_group=4),
    ),
    "glm4-9b": ("glm4", sizes(4096, 40, 32, 2, 13696, 151552, head_dim=128)),
    "glm4-moe": (
        "glm4_moe",
        sizes(4096, 14, 96, 8, 10944, 151552, head_dim=128, **MTP)
        | experts("n_routed_experts", 16, 8, 1408),
    ),
    "phi3": ("phi3", sizes(3072, 32, 32, 32, 8192, 32064)),
}


@cache
def tokenizer():
    """Returns a byte-level tokenizer in which each word of the sentence is one token."""
    first, *others = SENTENCE.split()
    words = [first, *(f"Ġ{word}" for word in others)]
    merges = list(dict.fromkeys((word[:n], word[n]) for word in words for n in range(1, len(word))))
    tokens = [END, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    made = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, merges))
    made.pre_tokenizer, made.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    made.add_special_tokens([END])
    return made


@cache
def config_and_shapes(name):
    kind, settings = CONFIGS[name]
    tokens = {"eos_token_id": 0, "bos_token_id": 0, "pad_token_id": 0}
    config = AutoConfig.for_model(kind, **{"tie_word_embeddings": False} | settings | tokens)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    tensors = revert_weight_conversion(model, model.state_dict())
    shapes = {key: list(tensor.shape) for key, tensor in tensors.items()}
    if config.tie_word_embeddings:
        del shapes["lm_head.weight"]
    stored = json.loads(config.to_json_string()) | settings | {"dtype": "bfloat16"}
    return stored | {"architectures": [type(model).__name__]}, shapes


def published(name, mtp=False, **changes):
    """Returns a model's files, with its tensors in three shards."""
    config, shapes = config_and_shapes(name)
    if mtp or "num_nextn_predict_layers" in config:
        shapes = shapes | _mtp_layer(config, shapes)
        changes = {"num_nextn_predict_layers": 1} | changes
    shard_of = {
        key: f"model-{1 + 3 * n // len(shapes)}.safetensors" for n, key in enumerate(shapes)
    }
    shards = {
        shard: safetensors({key: shapes[key] for key in shapes if shard_of[key] == shard})
        for shard in dict.fromkeys(shard_of.values())
    }
    settings = {"eos_token": END, "chat_template": TEMPLATE}
    return shards | {
        "config.json": config | changes,
        "generation_config.json": {"eos_token_id": [0]},
        "tokenizer.json": tokenizer().to_str().encode(),
        "tokenizer_config.json": settings | {"tokenizer_class": "PreTrainedTokenizerFast"},
        "model.safetensors.index.json": {"metadata": {}, "weight_map": shard_of},
    }


def _mtp_layer(config, shapes):
    """DeepSeek and GLM store it as one more layer, with its own copy of both vocabularies."""
    layers, hidden = config["num_hidden_layers"], config["hidden_size"]
    last, table = f"model.layers.{layers - 1}.", [config["vocab_size"], hidden]
    own = {key.removeprefix(last): shape for key, shape in shapes.items() if key.startswith(last)}
    own |= {f"{norm}.weight": [hidden] for norm in ("enorm", "hnorm", "shared_head.norm")}
    own |= {"embed_tokens.weight": table, "shared_head.head.weight": table}
    own["eh_proj.weight"] = [hidden, 2 * hidden]
    return {f"model.layers.{layers}.{key}": shape for key, shape in own.items()}


def eagle3_head(target, pickled=False):
    config, shapes = config_and_shapes(target)
    hidden, vocab, first = config["hidden_size"], config["vocab_size"], "model.layers.0."
    layer = {key.removeprefix(first): shapes[key] for key in shapes if key.startswith(first)}
    layer = {key: shape for key, shape in layer.items() if "_norm" not in key}
    for key in ("self_attn.q_proj.weight", "self_attn.k_proj.weight", "self_attn.v_proj.weight"):
        layer[key] = [layer[key][0], 2 * hidden]
    shapes = {f"midlayer.{key}": shape for key, shape in layer.items()} | {
        "midlayer.hidden_norm.weight": [hidden],
        "fc.weight": [hidden, 3 * hidden],
        "norm.weight": [hidden],
        "lm_head.weight": [32000, hidden],
        "d2t": [32000],
        "t2d": [vocab],
    }
    own = CONFIGS[target][1] | {"num_hidden_layers": 1, "draft_vocab_size": 32000}
    own |= {"model_type": "llama", "architectures": ["LlamaForCausalLMEagle3"]}
    own |= {"tie_word_embeddings": False, "max_position_embeddings": 2048}
    if not pickled:
        return {"config.json": own, "model.safetensors": safetensors(shapes)}
    torch.save({key: torch.zeros(()).expand(shapes[key]) for key in shapes}, file := io.BytesIO())
    return {"config.json": own, "pytorch_model.bin": file.getvalue()}


def dflash_head(target, layer_ids=(1, 9, 17, 25, 33)):
    config, shapes = config_and_shapes(target)
    hidden, kept = config["hidden_size"], re.compile(r"model\.(layers\.[0-4]\..*|norm\.weight)")
    shapes = {found[1]: shapes[key] for key in shapes if (found := kept.fullmatch(key))}
    shapes |= {"fc.weight": [hidden, len(layer_ids) * hidden], "hidden_norm.weight": [hidden]}
    own = CONFIGS[target][1] | {"num_hidden_layers": 5, "layer_types": ["full_attention"] * 5}
    own |= {"model_type": "qwen3", "architectures": ["DFlashDraftModel"], "block_size": 16}
    own["num_target_layers"] = config["num_hidden_layers"]
    own["dflash_config"] = {"mask_token_id": 151669, "target_layer_ids": list(layer_ids)}
    return {"config.json": own, "model.safetensors": safetensors(shapes)}


def as_gguf(name, path):
    """Returns the header of a model's GGUF file, with a few bytes of weights behind it."""
    config, shapes = config_and_shapes(name)
    kind = {"mistral": "llama", "qwen3_moe": "qwen3moe"}.get(
        config["model_type"], config["model_type"]
    )
    layers, vocabulary = config["num_hidden_layers"], tokenizer().get_vocab()
    writer = gguf.GGUFWriter(path, kind)
    writer.add_block_count(layers)
    writer.add_context_length(4096)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    unused = [f"<unused{n}>" for n in range(config["vocab_size"] - len(vocabulary))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*sorted(vocabulary, key=vocabulary.get), *unused])
    writer.add_token_types([3] + [1] * (len(vocabulary) - 1) + [5] * len(unused))
    writer.add_token_merges(
        list(map(" ".join, json.loads(tokenizer().to_str())["model"]["merges"]))
    )
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)
    writer.add_chat_template(TEMPLATE)
    architecture = next(key for key, each in gguf.MODEL_ARCH_NAMES.items() if each == kind)
    names = gguf.get_tensor_name_map(architecture, layers)
    if count := config.get("num_experts"):
        writer.add_expert_count(count)
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_expert_feed_forward_length(config["moe_intermediate_size"])
        shapes = {
            re.sub(r"experts\.\d+", "experts", key): [count] * (".experts." in key) + shape
            for key, shape in shapes.items()
        }
    for key, shape in shapes.items():
        writer.add_tensor_info(names.get_name(key, [".weight"]), shape, np.dtype("f2"), 32)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    return path.read_bytes() + bytes(64)
