"""Tiny random checkpoints in the published layouts. They need only torch to write."""

import json

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

HIDDEN, INNER, HEADS, KV_HEADS, HEAD_DIM, LAYERS = 32, 48, 4, 2, 8, 6
END, VOCAB = 257, 258
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}{{ eos_token }}\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
MTP_NAMES = {
    "mimo": (
        "model.mtp_layers.0.",
        "input_proj",
        "token_layernorm hidden_layernorm final_layernorm",
    ),
    "deepseek": (f"model.layers.{LAYERS}.", "eh_proj", "enorm hnorm shared_head.norm"),
    "qwen": ("mtp.", "fc", "pre_fc_norm_embedding pre_fc_norm_hidden norm"),
    "speculators": (
        "mtp_layers.0.",
        "input_proj",
        "token_layernorm hidden_layernorm final_layernorm",
    ),
}


def config(model_type="llama", **changes):
    return {
        "model_type": model_type,
        "vocab_size": VOCAB,
        "hidden_size": HIDDEN,
        "intermediate_size": INNER,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "head_dim": HEAD_DIM,
        "max_position_embeddings": 1024,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1000.0,
        "tie_word_embeddings": False,
        "eos_token_id": END,
    } | changes


def write_target(folder, model_type="llama", seed=0, **changes):
    """Each token is one byte, so most of what it writes is split characters."""
    torch.manual_seed(seed)
    settings = config(model_type, **changes)
    vocab, hidden = settings["vocab_size"], settings["hidden_size"]
    tensors = {"model.embed_tokens.weight": _matrix(vocab, hidden, 4)}
    tensors["model.norm.weight"] = _norm(hidden)
    if not settings["tie_word_embeddings"]:
        tensors["lm_head.weight"] = _matrix(vocab, hidden, 3)
    for index in range(settings["num_hidden_layers"]):
        tensors |= _layer(f"model.layers.{index}.", settings, hidden)
    write_tokenizer(_save(folder, settings, tensors))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": END}))
    return folder


def write_fast_draft(folder, target, noise=0.15, padding=0, **changes):
    """The target with noise added, so that it is often right and often wrong."""
    torch.manual_seed(1)
    settings = json.loads((target / "config.json").read_text()) | changes
    settings["vocab_size"] = VOCAB + padding
    tensors = load_file(target / "model.safetensors")
    tensors = {name: x + noise * x.std() * torch.randn_like(x) for name, x in tensors.items()}
    for name in {"model.embed_tokens.weight", "lm_head.weight"} & set(tensors):
        tensors[name] = torch.cat([tensors[name][:VOCAB], 100 * torch.randn(padding, HIDDEN)])
    write_tokenizer(_save(folder, settings, tensors))
    return folder


def write_eagle3(folder, layout="specforge", hidden=HIDDEN, **changes):
    torch.manual_seed(2)
    layer = config(num_hidden_layers=1, hidden_size=hidden)
    prefix = "midlayer." if layout == "specforge" else "layers.0."
    options = changes | changes.get("eagle_config", {})
    taps = len(options.get("eagle_aux_hidden_state_layer_ids", range(3)))
    ids = torch.arange(VOCAB)[torch.arange(VOCAB) % 5 > 0]
    tensors = _layer(prefix, layer, 2 * hidden) | {
        "fc.weight": _matrix(hidden, taps * hidden),
        f"{prefix}hidden_norm.weight": _norm(hidden),
        "norm.weight": _norm(hidden),
        "lm_head.weight": _matrix(len(ids), hidden, 3),
        "d2t": ids - torch.arange(len(ids)),
    }
    if options.get("norm_before_fc"):
        tensors["input_norm.weight"] = _norm(taps * hidden)
    if options.get("fc_norm"):
        tensors |= {f"fc_norm.{tap}.weight": _norm(hidden) for tap in range(taps)}
    if layout == "speculators":
        layer = {"speculators_model_type": "eagle3", "transformer_layer_config": layer}
        tensors["embed_tokens.weight"] = _matrix(VOCAB, hidden, 4)
    return _save(folder, layer | {"draft_vocab_size": len(ids)} | changes, tensors)


def write_dflash(folder, layout="z-lab", hidden=HIDDEN, layers=2, **changes):
    torch.manual_seed(4)
    settings = config("qwen3", num_hidden_layers=layers, hidden_size=hidden)
    options = {"mask_token_id": 256, "target_layer_ids": [0, 2, 3]}
    options |= changes.pop("dflash_config", {})
    taps = len(options["target_layer_ids"] or range(layers))
    tensors = {"fc.weight": _matrix(hidden, taps * hidden)}
    tensors |= {"hidden_norm.weight": _norm(hidden), "norm.weight": _norm(hidden)}
    for index in range(layers):
        tensors |= _layer(f"layers.{index}.", settings, hidden)
    if layout == "z-lab":
        settings |= {"architectures": ["DFlashDraftModel"], "dflash_config": options}
    else:
        ids = torch.arange(VOCAB)[torch.arange(VOCAB) % 5 > 0]
        settings = {"speculators_model_type": "dflash", "transformer_layer_config": settings}
        settings |= {"mask_token_id": 256, "aux_hidden_state_layer_ids": [0, 2, 3]}
        settings["draft_vocab_size"] = len(ids)
        tensors["embed_tokens.weight"] = _matrix(VOCAB, hidden, 4)
        tensors["lm_head.weight"] = _matrix(len(ids), hidden, 3)
        tensors["d2t"] = ids - torch.arange(len(ids))
    return _save(folder, settings | {"block_size": 5} | changes, tensors)


def write_mtp(folder, layout="mimo"):
    """Into `folder`'s checkpoint if it is a target, and otherwise as a head of its own."""
    torch.manual_seed(3)
    prefix, projection, norms = MTP_NAMES[layout]
    settings, tensors = config(), {}
    if (folder / "config.json").exists():
        settings = json.loads((folder / "config.json").read_text())
        tensors = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    tensors |= _layer("mtp.layers.0." if layout == "qwen" else prefix, settings, HIDDEN)
    tensors |= {f"{prefix}{name}.weight": _norm(HIDDEN) for name in norms.split()}
    tensors[f"{prefix}{projection}.weight"] = _matrix(HIDDEN, 2 * HIDDEN)
    if layout == "deepseek":
        tensors[f"{prefix}embed_tokens.weight"] = _matrix(VOCAB, HIDDEN, 4)
        tensors[f"{prefix}shared_head.head.weight"] = _matrix(VOCAB, HIDDEN, 3)
    return _save(folder, settings | {"num_nextn_predict_layers": 1}, tensors)


def write_tokenizer(folder, template=TEMPLATE, reverse=False, special=(), words=()):
    letters = sorted(pre_tokenizers.ByteLevel.alphabet(), reverse=reverse)
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|start|>", "<|end|>", *special])
    tokenizer.add_tokens(list(words))
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"eos_token": "<|end|>", "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def _layer(prefix, settings, inputs):
    hidden, dim, inner = (settings[key] for key in ("hidden_size", "head_dim", "intermediate_size"))
    queries, keys = settings["num_attention_heads"], settings["num_key_value_heads"]
    tensors = {
        "input_layernorm.weight": _norm(hidden),
        "post_attention_layernorm.weight": _norm(hidden),
        "self_attn.o_proj.weight": _matrix(hidden, queries * dim, 0.5),
        "mlp.gate_proj.weight": _matrix(inner, hidden),
        "mlp.up_proj.weight": _matrix(inner, hidden),
        "mlp.down_proj.weight": _matrix(hidden, inner, 0.5),
    }
    for name, heads in (("q", queries), ("k", keys), ("v", keys)):
        tensors[f"self_attn.{name}_proj.weight"] = _matrix(heads * dim, inputs, 1.5)
        if settings["model_type"] in ("qwen2", "mimo"):
            tensors[f"self_attn.{name}_proj.bias"] = _matrix(1, heads * dim)[0]
        if settings["model_type"] == "qwen3" and name != "v":
            tensors[f"self_attn.{name}_norm.weight"] = _norm(dim)
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _matrix(rows, columns, gain=1.0):
    """Values that fp16 holds exactly, so that an fp32 reference sees the same weights."""
    return (torch.randn(rows, columns) * gain / columns**0.5).half().float()


def _norm(size):
    return 1 + 0.2 * torch.randn(size)


def _save(folder, settings, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(settings))
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder
