"""Tiny random checkpoints of each architecture, written by transformers itself."""

import json

import pytest
import torch

from tests.engine import tiny

transformers = pytest.importorskip("transformers")
WINDOW = 9
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256}
LINEAR = {"rope_type": "linear", "factor": 8.0}
GEMMA = {"sliding_window": WINDOW, "query_pre_attn_scalar": 5, "rope_local_base_freq": 50.0}
# The keys as transformers 4 wrote them, and as the Hub's checkpoints have them
FAMILIES = {
    "smollm3": ("smollm3", {}),
    "smollm3, listed": ("smollm3", {"no_rope_layers": [0, 1, 1, 0, 0, 1], "rope_scaling": YARN}),
    "smollm3, window": (
        "smollm3",
        {"no_rope_layer_interval": 2, "use_sliding_window": True, "sliding_window": WINDOW},
    ),
    "mistral": ("mistral", {"sliding_window": WINDOW}),
    "mistral, no window": ("mistral", {"sliding_window": None, "head_dim": 16}),
    "ministral": (
        "ministral",
        {"sliding_window": WINDOW, "layer_types": ["full_attention", "sliding_attention"] * 3},
    ),
    "qwen2, window": (
        "qwen2",
        {"use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 2},
    ),
    "qwen2, window off": ("qwen2", {"sliding_window": WINDOW, "max_window_layers": 2}),
    "qwen3, yarn": ("qwen3", {"rope_scaling": YARN}),
    "llama, yarn options": (
        "llama",
        {
            "rope_scaling": YARN
            | {"beta_fast": 8.0, "beta_slow": 2.0, "truncate": False}
            | {"mscale": 2.0, "mscale_all_dim": 0.5}
        },
    ),
    "llama, yarn factor": (
        "llama",
        {"rope_scaling": {"type": "yarn", "factor": 2.0, "attention_factor": 0.8}},
    ),
    "gemma3": ("gemma3_text", GEMMA | {"sliding_window_pattern": 3, "head_dim": 16}),
    "gemma3, capped": (
        "gemma3_text",
        GEMMA | {"final_logit_softcapping": 2.0, "rope_scaling": YARN},
    ),
    "gemma3, multimodal": ("gemma3", GEMMA | {"rope_scaling": LINEAR}),
}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "image_size": 8}
VISION |= {"num_attention_heads": 1, "patch_size": 4}


def write(folder, family, old_keys=False):
    """Returns transformers' model. The config is the one that it saves, or else the old keys."""
    model_type, changes = FAMILIES[family]
    raw = tiny.config(model_type, pad_token_id=None, bos_token_id=None, **changes)
    if model_type.startswith(("gemma", "smollm")):
        del raw["tie_word_embeddings"]
    if model_type == "gemma3":
        text = raw | {"model_type": "gemma3_text"}
        raw = {"model_type": model_type, "text_config": text, "vision_config": VISION}
        raw["mm_tokens_per_image"] = 4
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(raw))
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_config(config).float().eval()
    for name, weight in model.named_parameters():  # Its own first weights hardly do anything.
        if weight.dim() == 2:
            gain = 0.5 if "o_proj" in name or "down_proj" in name else 1.5
            weight.data.normal_(std=gain / weight.shape[1] ** 0.5)
        else:
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tiny.write_tokenizer(folder)
    if old_keys:
        (folder / "config.json").write_text(json.dumps(raw))
    return model.requires_grad_(False)
