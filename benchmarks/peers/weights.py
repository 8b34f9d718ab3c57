"""A SmolLM2 checkpoint as an F16 GGUF file, which llama.cpp and OpenVINO both read."""

import subprocess
import sys
from pathlib import Path

from specserve.exporting.sources import fetch
from specserve.files import read_json
from specserve.models.folder import ModelFolder

PEERS = Path(__file__).parents[2] / "build/peers"
sys.path.append(str(PEERS / "python"))


def as_gguf(model: str) -> Path:
    import gguf

    file = PEERS / model.replace("/", "-") / "model.gguf"
    if file.exists():
        return file
    file.parent.mkdir(exist_ok=True)
    folder, partial = ModelFolder.open(fetch(model)), file.with_suffix(".partial")
    writer, config = gguf.GGUFWriter(partial, "llama"), folder.config
    _describe(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.layers)
    for name in folder.checkpoint.shapes:
        tensor = folder.checkpoint.read(name)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # GGUF rotates neighbouring channels, where the checkpoint pairs a head's two halves.
            halves = tensor.view(-1, 2, config.head_dim // 2, config.hidden_size)
            tensor = halves.transpose(1, 2).reshape(tensor.shape)
        stored = tensor.half() if tensor.dim() == 2 else tensor.float()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return partial.rename(file)


def as_q8(model: str) -> Path:
    source = as_gguf(model)
    if not (file := source.with_name("q8.gguf")).exists():
        command = [PEERS / "llama/bin/llama-quantize", source, file, "Q8_0"]
        subprocess.run(command, check=True, capture_output=True)
    return file


def _describe(writer, folder: ModelFolder) -> None:
    import gguf

    config, tokenizer = folder.config, read_json(folder.path / "tokenizer.json")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(config.context)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope["rope_theta"])
    writer.add_layer_norm_rms_eps(config.norm_eps)

    tokens = sorted(folder.tokenizer.vocabulary, key=folder.tokenizer.vocabulary.get)
    added = {each["content"] for each in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in added else kinds.NORMAL for each in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(folder.raw_config["bos_token_id"])
    writer.add_eos_token_id(folder.tokenizer.end_token)
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(folder.path / "tokenizer_config.json")["chat_template"])
