"""The text in the work folder: written a shard at a time, so that a stopped run loses little."""

import hashlib
import logging
from pathlib import Path

import torch

from specserve.backends.reference import TorchModel
from specserve.errors import SpecserveError
from specserve.files import (
    Json,
    content_digest,
    fingerprint,
    read_optional_json,
    read_prompts,
    write_json,
)
from specserve.models import formats
from specserve.models.devices import multiplies_bf16
from specserve.models.folder import ModelFolder
from specserve.models.network import Network
from specserve.models.tokenizer import TOKENIZER_FILES
from specserve.models.weights import StoredWeights
from specserve.outputs import Output, locked, replacing
from specserve.training import prompts
from specserve.training.generate import TextGenerator
from specserve.training.heads import saved_taps
from specserve.training.recipe import Recipe

log = logging.getLogger(__name__)
ROW_TOKENS = 160
ANSWER_TOKENS = 80  # The least room that a row leaves after its prompt.
SHARD_TOKENS = 128 * ROW_TOKENS
MIN_ROWS = 4
ORIGIN_FILE = "origin.json"
ORIGIN = Output("train", keys=["source_model", "prompts", "text_tokens_per_part"])


def ensure_shards(
    recipe: Recipe, target: ModelFolder, device: torch.device
) -> tuple[list[Path], Json]:
    """Returns the text's files, and a description of all that went into it."""
    folder, length = recipe.work_path / "text", _row_length(recipe, target)
    wanted = max(-(-recipe.text_tokens // length), MIN_ROWS)
    rows = min(wanted, max(SHARD_TOKENS // length, MIN_ROWS))
    files = [folder / f"shard-{index:04}.safetensors" for index in range(-(-wanted // rows))]
    origin = _origin(recipe, target, rows * length)
    with locked(folder):
        _check_and_record_origin(folder, origin)
        if not all(file.exists() for file in files):
            generator = _generator(recipe, target, device)
        for index, file in enumerate(files):
            if not file.exists():
                log.info("Writing text: part %d of %d", index + 1, len(files))
                with replacing(file) as partial:
                    formats.save(generator.generate_shard(rows, length, seed=index), partial)
    return files, origin


def _row_length(recipe: Recipe, target: ModelFolder) -> int:
    """A head learns only from answers, so a row must hold more than the longest prompt."""
    if not recipe.prompts:
        return ROW_TOKENS
    chats = ([{"role": "user", "content": each}] for each in read_prompts(recipe.prompts))
    longest = max(len(target.tokenizer.encode_chat(chat)) for chat in chats)
    if longest + ANSWER_TOKENS > target.config.context:
        raise SpecserveError(
            f"{recipe.prompts} has a prompt of {longest} tokens, which leaves no room for an "
            f"answer in the model's context of {target.config.context}; shorten it"
        )
    return max(ROW_TOKENS, longest + ANSWER_TOKENS)


def _generator(recipe: Recipe, target: ModelFolder, device: torch.device) -> TextGenerator:
    source = prompts.from_file(recipe.prompts) if recipe.prompts else prompts.built_in()
    weights = StoredWeights(target.checkpoint, device, bf16_products=multiplies_bf16(device))
    decoder = TorchModel(Network.of_decoder(target.config, weights))
    return TextGenerator(
        decoder, target.tokenizer, target.end_tokens, source, saved_taps(target.config)
    )


def _origin(recipe: Recipe, target: ModelFolder, shard_tokens: int) -> Json:
    own = "\n".join(read_prompts(recipe.prompts)) if recipe.prompts else None
    tokenizer_files = filter(Path.exists, (target.path / name for name in TOKENIZER_FILES))
    return {
        "source_model": target.name,
        "weights": content_digest(target.checkpoint.files),
        "config": fingerprint([target.raw_config, sorted(target.end_tokens)]),
        "tokenizer": content_digest(tokenizer_files),
        "prompts": own and hashlib.sha256(own.encode()).hexdigest(),
        "text_tokens_per_part": shard_tokens,
    }


def _check_and_record_origin(folder: Path, origin: Json) -> None:
    file = folder / ORIGIN_FILE
    ORIGIN.check_folder(file, "--work_path")
    before = read_optional_json(file) or origin
    if differing := [key for key in origin if before.get(key, origin[key]) != origin[key]]:
        raise SpecserveError(
            f"the text in {folder} was written with other {' and '.join(differing)}; "
            "delete it, or choose another --work_path"
        )
    if "weights" not in before:
        log.info(
            "The text in %s does not say which weights wrote it, so it is written anew", folder
        )
        for shard in folder.glob("shard-*.safetensors"):
            shard.unlink()
    with replacing(file) as partial:
        write_json(partial, origin)
