"""The training loop, with checkpoints."""

import logging
import math
import random
import time
from pathlib import Path

import torch

from specserve.models import formats
from specserve.models.checkpoint import Checkpoint
from specserve.models.devices import fast_products
from specserve.outputs import Output, locked, replacing
from specserve.training.heads import TrainableHead
from specserve.training.recipe import Recipe
from specserve.training.soap import Soap
from specserve.training.targets import Targets

log = logging.getLogger(__name__)
BATCH_ROWS = 16
LEARNING_RATE = 2e-3
FOLLOW_UP_RATE = 1e-3  # For a trained head, whose earlier text is not shown again.
WEIGHT_DECAY = 0.2
WARM_UP_STEPS = 10
DECAY_SHARE = 0.6  # Of the run, over which the rate falls to zero.
# Each later position costs as much as the first, and helps less until that one is good. So only
# this last share of a run has them. A block's later masks learn little from its first.
UNROLLED_SHARE = {"eagle3": 0.25, "mtp": 0.25, "dflash": 0.6}
REPORT_SECONDS = 60
CHECKPOINT = Output("train", phrases=['"command":"specserve train '])


def checkpoint_file(recipe: Recipe) -> Path:
    return recipe.work_path / f"{recipe.method}-checkpoint.safetensors"


def fit(head: TrainableHead, targets: Targets, rows: range, recipe: Recipe, inputs: str) -> None:
    """`inputs` is a fingerprint of the text and of the initial head."""
    checkpoint, run = checkpoint_file(recipe), {"command": recipe.command(), "inputs": inputs}
    weights, batches = head.weights, _batches(rows, recipe.epochs)
    done, device = _resume(head, checkpoint, run), targets.embedding.device
    optimizer, reported = Soap(weights.tensors), time.monotonic()
    rate = FOLLOW_UP_RATE if recipe.initial_head else LEARNING_RATE
    for step in range(done, len(batches)):
        left = 1 - step / len(batches)
        batch = targets.dataset.batch(batches[step], device)
        positions = recipe.unroll if left <= UNROLLED_SHARE[recipe.method] else 1
        with fast_products(device):
            loss = targets.loss(head.model, batch, positions)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(weights.tensors.values(), 1.0)
        ramp = min(1, (optimizer.steps + 1) / WARM_UP_STEPS) * min(1, left / DECAY_SHARE)
        optimizer.step(rate * ramp, WEIGHT_DECAY)
        if time.monotonic() - reported > REPORT_SECONDS or step + 1 == len(batches):
            log.info("Training: step %d of %d, loss %.3f", step + 1, len(batches), loss.item())
            with locked(checkpoint.parent), replacing(checkpoint) as partial:
                formats.save(weights.folded(), partial, run | {"steps": str(step + 1)})
            reported = time.monotonic()


def _batches(rows: range, epochs: float) -> list[list[int]]:
    rng = random.Random(0)
    order = [row for _ in range(math.ceil(epochs)) for row in rng.sample(rows, len(rows))]
    order = order[: math.ceil(epochs * len(rows))]
    return [order[at : at + BATCH_ROWS] for at in range(0, len(order), BATCH_ROWS)]


def _resume(head: TrainableHead, file: Path, run: dict[str, str]) -> int:
    """The steps already done. The optimizer's moments are not kept: it warms up again."""
    saved = Checkpoint([file]) if file.exists() else None
    if saved is None or not saved.metadata.items() >= run.items():
        return 0
    head.weights.restore(saved)
    log.info("Resuming after step %s", saved.metadata["steps"])
    return int(saved.metadata["steps"])
