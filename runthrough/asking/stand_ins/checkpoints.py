"""Stand-ins for a model in the layout of transformers: a config, and weights in shards."""

import json
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from safetensors.numpy import save_file

from runthrough.asking.hub import HubModel
from runthrough.asking.stand_ins import WIDTHS, pickles
from runthrough.asking.stand_ins.plans import Plan, make_plan
from runthrough.asking.stand_ins.shrinking import Shape
from runthrough.asking.stand_ins.wiring import Wiring, sentence_in
from runthrough.models.files import INDEXES, NotAsked, number

# Mistral's models hold their weights a second time, under other names.
_SHARDS = (r"(?!consolidated)[^/]*\.safetensors", r"pytorch_model[^/]*\.bin")
# A stand-in is not quantized, so it has none of these.
_SCALES = re.compile(r"(?:_scale(?:_inv)?|_zero_point)$")
_PACKED = re.compile(r"(?:qweight|weight_packed|_blocks|_scale_2|\.absmax)$")
_ENCODERS = ("vision_config", "audio_config")
_HEADERS_BYTES = 500_000  # This allows for all the shards' headers, and their index.


def shards_of(model: HubModel) -> list[str]:
    found = ([file for file in model.files if re.fullmatch(each, file)] for each in _SHARDS)
    return next(filter(None, found), [])


def shrink_checkpoint(
    model: HubModel, other_bytes: int, target: Wiring | None
) -> tuple[dict[str, bytes | Path], Wiring]:
    """Returns the files that change. A head takes its width and its sentence from its `target`."""
    shards, config = shards_of(model), model.decoder_config()
    if encoder := next((key for key in _ENCODERS if config.get(key)), None):
        raise NotAsked(f"only text models have one, and its config has a `{encoder}`")
    with ThreadPoolExecutor(8) as pool:
        headers = dict(zip(shards, pool.map(partial(_shapes, model), shards), strict=True))
    shard_of = {name: shard for shard, header in headers.items() for name in header}
    if packed := next(filter(_PACKED.search, shard_of), None):
        raise NotAsked(f"its weights are packed by a quantizer, as in `{packed}`")
    shapes = {
        name: headers[shard][name] for name, shard in shard_of.items() if not _SCALES.search(name)
    }
    sentence, widths = (target.sentence, (target.width,)) if target else (_sentence(model), WIDTHS)
    plan = make_plan(config, shapes, sentence, other_bytes + _HEADERS_BYTES, widths)
    new_shard_of = {new: shard_of[real] for new, real in plan.shrunk.real_names.items()}

    small_config = plan.shrunk.config(model.config())
    small_config.pop("quantization_config", None)
    files: dict[str, bytes | Path] = {"config.json": json.dumps(small_config, indent=2).encode()}
    for shard in shards:
        write = partial(_write, plan, new_shard_of, shard)
        files[shard] = plan.cached(f"{model.name}/{model.commit}/{shard}", write)
    for index in INDEXES:
        if listed := set(model.json(index).get("weight_map", {}).values()) & set(shards):
            weight_map = {name: shard for name, shard in new_shard_of.items() if shard in listed}
            files[index] = json.dumps({"metadata": {}, "weight_map": weight_map}).encode()
    return files, plan.wiring


def _shapes(model: HubModel, shard: str) -> dict[str, Shape]:
    if shard.endswith(".bin"):
        return pickles.read_shapes(model.open(shard))
    return {name: tuple(shape) for name, shape in model.shapes(shard).items()}


def _sentence(model: HubModel) -> tuple[int, ...]:
    config = model.decoder_config()
    ends = model.json("generation_config.json").get("eos_token_id", config.get("eos_token_id"))
    end = next(iter(ends), None) if isinstance(ends, list) else ends
    return sentence_in(model.vocabulary(), number(config, "vocab_size") or 0, end)


def _write(plan: Plan, shard_of: Mapping[str, str], shard: str, path: Path) -> None:
    tensors = {name: plan.tensor(name) for name in shard_of if shard_of[name] == shard}
    if shard.endswith(".bin"):
        pickles.write(path, tensors)
    else:
        save_file(tensors, path, metadata={"format": "pt"})
