"""Stand-ins for GGUF files, which hold a config, a tokenizer and weights in one."""

import re
import struct
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from gguf import GGUFValue, GGUFValueType, GGUFWriter, LlamaFileType

from runthrough.asking.hub import HubModel
from runthrough.asking.stand_ins.plans import Plan, make_plan
from runthrough.asking.stand_ins.shrinking import Shape
from runthrough.asking.stand_ins.wiring import sentence_in
from runthrough.models.files import Json, NotAsked

_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_QUANTIZATION = re.compile(r"[-._](?:UD-)?(?:[IT]?Q\d|B?FP?(?:16|32)|MXFP4)\w*", re.IGNORECASE)
# The format of each type of number, in the order of GGUFValueType.
_NUMBERS = "BbHhIif?  Qqd"
# The name in a config.json of each key that follows the architecture's name.
_KEYS = {
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "expert_feed_forward_length": "moe_intermediate_size",
    "expert_shared_feed_forward_length": "shared_expert_intermediate_size",
    "expert_count": "num_experts",
    "expert_used_count": "num_experts_per_tok",
    "expert_shared_count": "n_shared_experts",
    "expert_group_count": "n_group",
    "expert_group_used_count": "topk_group",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.value_length": "head_dim",
}


@dataclass(slots=True)
class _Header:
    values: dict[str, GGUFValue] = field(default_factory=dict)
    shapes: dict[str, Shape] = field(default_factory=dict)
    length: int = 0  # It counts bytes.

    def get(self, key: str, default: Any = None) -> Any:
        return self.values[key].value if key in self.values else default


def variants_of(model: HubModel) -> list[list[str]]:
    """Groups the files that hold one model, in any quantization. One stand-in serves for all."""
    groups: dict[str, list[str]] = {}
    for file in sorted(file for file in model.files if file.endswith(".gguf")):
        name = _QUANTIZATION.sub("", _PART.sub("", file.rpartition("/")[2]))
        groups.setdefault(name.lower(), []).append(file)
    return list(groups.values())


def shrink_gguf(model: HubModel, variants: list[str]) -> Path:
    header = _Header()
    whole = min(variants, key=lambda file: bool(_PART.search(file)))
    for part in (file for file in variants if _PART.sub("", file) == _PART.sub("", whole)):
        _read_header(model.open(part), header)
    prefix = f"{header.get('general.architecture')}."
    tokens = header.get("tokenizer.ggml.tokens", [])
    config = {ours: header.get(prefix + theirs) for theirs, ours in _KEYS.items()}
    layers = header.get(f"{prefix}block_count", 0) - header.get(f"{prefix}nextn_predict_layers", 0)
    config |= {"num_hidden_layers": layers, "vocab_size": len(tokens)}
    vocabulary = {token.decode(errors="replace"): index for index, token in enumerate(tokens)}
    sentence = sentence_in(vocabulary, len(tokens), header.get("tokenizer.ggml.eos_token_id"))
    plan = make_plan(config, header.shapes, sentence, header.length)
    write = partial(_write, header, _new_values(header, prefix, config, plan), plan)
    return plan.cached(f"{model.name}/{model.commit}/{whole}", write)


def _new_values(header: _Header, prefix: str, config: Json, plan: Plan) -> Json:
    sizes = plan.shrunk.sizes
    real = {
        key.removeprefix(prefix): header.get(key) for key in header.values if key.startswith(prefix)
    }
    values = plan.shrunk.config(real)
    values |= {key: sizes[_KEYS[key]] for key in real if _KEYS.get(key) in sizes}
    values["block_count"] += sizes["num_hidden_layers"] - config["num_hidden_layers"]
    if rotated := real.get("rope.dimension_count"):
        head_dim = config["head_dim"] or config["hidden_size"] // config["num_attention_heads"]
        values["rope.dimension_count"] = rotated * sizes["head_dim"] // head_dim
    unquantized = {"general.file_type": LlamaFileType.MOSTLY_F16}
    return {prefix + key: value for key, value in values.items()} | unquantized


def _write(header: _Header, new_values: Json, plan: Plan, path: Path) -> None:
    writer = GGUFWriter(path, header.get("general.architecture"))
    for key, real in header.values.items():
        is_about_the_file = key.startswith(("split.", "general.architecture", "general.alignment"))
        if not is_about_the_file and real.value != []:  # The library writes no empty list.
            writer.add_key_value(key, new_values.get(key, real.value), real.type, real.sub_type)
    for name, shape in plan.shrunk.shapes.items():
        # llama.cpp takes vectors only in 32 bits.
        writer.add_tensor(name, plan.tensor(name).astype("f2" if len(shape) > 1 else "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_header(file: IO[bytes], header: _Header) -> None:
    """Adds one file's keys and tensors. The library's own reader needs the whole file on disk."""

    def number(code: str) -> Any:
        return struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]

    def item(kind: GGUFValueType) -> Any:
        return file.read(number("Q")) if kind is GGUFValueType.STRING else number(_NUMBERS[kind])

    def value(kind: GGUFValueType) -> GGUFValue:
        if kind is not GGUFValueType.ARRAY:
            return GGUFValue(text() if kind is GGUFValueType.STRING else item(kind), kind)
        inner = GGUFValueType(number("I"))
        return GGUFValue([item(inner) for _ in range(number("Q"))], kind, inner)

    def text() -> str:
        return str(item(GGUFValueType.STRING).decode())

    try:
        if file.read(4) != b"GGUF" or number("I") not in (2, 3):
            raise ValueError("another format")
        tensors, keys = number("Q"), number("Q")
        for _ in range(keys):
            key = text()
            header.values[key] = value(GGUFValueType(number("I")))
        for _ in range(tensors):
            name = text()
            header.shapes[name] = tuple(number("Q") for _ in range(number("I")))[::-1]
            file.read(12)  # This skips its type and its offset.
    except (struct.error, ValueError, IndexError, OverflowError, MemoryError) as error:
        raise NotAsked("its GGUF header cannot be read") from error
    header.length += file.tell()
