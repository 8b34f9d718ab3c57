"""Saves a trained head in its published layout, with a card that says how it was made."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch

from specserve.drafters.mtp import SHORTLIST
from specserve.exporting.sources import fetch
from specserve.files import fingerprint, read_text, write_json
from specserve.models import formats
from specserve.models.checkpoint import WEIGHTS_FILE
from specserve.models.folder import ModelFolder
from specserve.outputs import Output, locked, replacing, set_aside
from specserve.training.generate import TEMPERATURE
from specserve.training.heads import TrainableHead
from specserve.training.recipe import Recipe
from specserve.training.targets import Targets

log = logging.getLogger(__name__)
CARD = "README.md"
SIGNATURE = "\n<!-- specserve: "
OWN_CARD = Output("train", phrases=["specserve train --source_model ", "| Drafted position |"])
LAYOUTS = {
    "eagle3": "An EAGLE3 head, in the SpecForge layout",
    "mtp": "An MTP layer, in the MiMo layout",
    "dflash": "A DFlash head, in the z-lab layout",
}


@dataclass
class Score:
    accuracy: list[float]  # By drafted position, given that the text before it was right.
    positions: int


def check_output_folder(recipe: Recipe) -> None:
    """An earlier head, which is known by its card, may be replaced; anything else may not."""
    OWN_CARD.check_folder(recipe.output_path / CARD, "--output_path", besides=[recipe.work_path])


def save_head(
    head: TrainableHead, targets: Targets, recipe: Recipe, target: ModelFolder, score: Score
) -> None:
    folder = recipe.output_path
    tensors = {name: tensor.half() for name, tensor in head.weights.folded().items()}
    config = head.config | {"target_model": target.name}
    ids = targets.vocabulary.cpu()
    if recipe.method == "mtp":
        tensors[SHORTLIST] = ids
    else:
        tensors["t2d"] = torch.isin(torch.arange(target.config.vocab_size), ids)
    if recipe.method == "eagle3":  # The others are served with rows of the target's output layer.
        config["draft_vocab_size"] = len(ids)
        tensors["lm_head.weight"] = targets.output.cpu()[ids].half()
        tensors["d2t"] = ids - torch.arange(len(ids))
    if recipe.method == "dflash":
        config["block_size"] = 1 + recipe.unroll
    parameters = sum(tensor.numel() for tensor in tensors.values() if tensor.is_floating_point())
    card = _card(recipe, target, score, parameters, targets.dataset.rows * targets.dataset.length)
    with locked(folder), replacing(folder / WEIGHTS_FILE) as partial:
        formats.save(tensors, partial)
        _write_card(folder / CARD, card)
        write_json(folder / "config.json", config)


def _write_card(file: Path, text: str) -> None:
    """A card ends with a fingerprint of its text, so one that the user has edited is kept."""
    earlier = read_text(file) if file.exists() else _signed("")
    if earlier != _signed(earlier.rpartition(SIGNATURE)[0]):
        log.info("The earlier model card is kept as %s", set_aside(file))
    file.write_text(_signed(text), encoding="utf-8")


def _signed(text: str) -> str:
    return f"{text}{SIGNATURE}{fingerprint(text)} -->\n"


def _commands(recipe: Recipe) -> list[str]:
    """All that made the head, since the card of the one it went on from may be lost."""
    card = fetch(recipe.initial_head) / CARD if recipe.initial_head else None
    lines = card.read_text("utf-8", "replace").splitlines() if card and card.is_file() else []
    return [*(line for line in lines if line.startswith("specserve train ")), recipe.command()]


def _card(recipe: Recipe, target: ModelFolder, score: Score, parameters: int, tokens: int) -> str:
    prompts = f"the prompts in `{recipe.prompts.name}`" if recipe.prompts else "built-in prompts"
    table = "\n".join(f"| {at} | {share:.1%} |" for at, share in enumerate(score.accuracy, 1))
    commands = "\n".join(_commands(recipe))
    before = (
        "\nThat comes on top of what its initial head had learnt." if recipe.initial_head else ""
    )
    return f"""# {recipe.output_path.name}

{LAYOUTS[recipe.method]}, for `{target.name}`.
It has {parameters / 1e6:.1f} million parameters, in fp16. It is derived from that model, whose
licence applies to it.

## Data

{tokens:,} tokens of conversation: {prompts}, and the model's own answers at temperature
{TEMPERATURE}. The labels are the model's next-token distributions and final states.{before}

## Command

```text
{commands}
```

## Accuracy

How often the head's guess is the model's likeliest token, when the tokens before it are right.
Measured on {score.positions:,} answer tokens of the same kind, held out from training.

| Drafted position | Right |
|---|---|
{table}
"""
