"""The text in the work folder: written a shard at a time, so that a stopped run loses little."""

import hashlib
import logging
from pathlib import Path

import torch

from specserve.backends.reference import TorchModel
from specserve.errors import SpecserveError
from specserve.files import read_optional_json, read_prompts, write_json
from specserve.models import formats
from specserve.models.devices import multiplies_bf16
from specserve.models.folder import ModelFolder
from specserve.models.network import Network
from specserve.models.weights import StoredWeights
from specserve.training import prompts
from specserve.training.generate import TextGenerator
from specserve.training.heads import saved_taps
from specserve.training.recipe import Recipe

log = logging.getLogger(__name__)
ROW_TOKENS = 160
SHARD_ROWS = 128
MIN_ROWS = 4


def ensure_shards(recipe: Recipe, target: ModelFolder, device: torch.device) -> list[Path]:
    folder = recipe.work_path / "text"
    source = prompts.from_file(recipe.prompts) if recipe.prompts else prompts.built_in()
    wanted = max(-(-recipe.text_tokens // ROW_TOKENS), MIN_ROWS)
    rows = min(wanted, SHARD_ROWS)
    _check_and_record_origin(folder, recipe, target, rows)
    files = [folder / f"shard-{index:04}.safetensors" for index in range(-(-wanted // rows))]
    if all(file.exists() for file in files):
        return files
    weights = StoredWeights(target.checkpoint, device, bf16_products=multiplies_bf16(device))
    decoder = TorchModel(Network.of_decoder(target.config, weights))
    generator = TextGenerator(
        decoder, target.tokenizer, target.end_tokens, source, saved_taps(target.config)
    )
    for index, file in enumerate(files):
        if not file.exists():
            log.info("Writing text: part %d of %d", index + 1, len(files))
            formats.save(generator.generate_shard(rows, ROW_TOKENS, seed=index), file)
    return files


def _check_and_record_origin(folder: Path, recipe: Recipe, target: ModelFolder, rows: int) -> None:
    own = "\n".join(read_prompts(recipe.prompts)) if recipe.prompts else None
    origin = {
        "source_model": target.name,
        "prompts": own and hashlib.sha256(own.encode()).hexdigest(),
        "text_tokens_per_part": rows * ROW_TOKENS,
    }
    folder.mkdir(parents=True, exist_ok=True)
    before = read_optional_json(folder / "origin.json") or origin
    if differing := [key for key in origin if before.get(key) != origin[key]]:
        raise SpecserveError(
            f"the text in {folder} was written with other {' and '.join(differing)}; "
            "choose another --work_path"
        )
    write_json(folder / "origin.json", origin)
