"""`specserve train`, from start to end: generate text, fit a head, score it, save it."""

import logging

import torch

from specserve.drafters.identify import check_is_model, identify
from specserve.errors import SpecserveError
from specserve.exporting.sources import fetch, folder_name
from specserve.files import content_digest, fingerprint
from specserve.models.checkpoint import Checkpoint
from specserve.models.devices import choose_device
from specserve.models.folder import ModelFolder
from specserve.models.network import EMBEDDING, output_layer_name
from specserve.training.card import Score, check_output_folder, save_head
from specserve.training.dataset import Dataset, TrainingBatch
from specserve.training.fit import CHECKPOINT, checkpoint_file, fit
from specserve.training.heads import NEW_HEAD, TrainableHead, channel_scale, state_columns
from specserve.training.parameters import TrainableWeights
from specserve.training.recipe import Recipe
from specserve.training.shards import ensure_shards
from specserve.training.targets import Targets

log = logging.getLogger(__name__)
HELD_OUT_ROWS = 48
SCORED_POSITIONS = 3


def train(recipe: Recipe) -> None:
    device = choose_device(recipe.target_device)
    target = ModelFolder.open(fetch(recipe.source_model))
    target.name = folder_name(recipe.source_model)
    check_is_model(target)
    if target.checkpoint.weight_format == "int8":
        raise SpecserveError(f"{target.name} is in int8; train on the original model")
    check_output_folder(recipe)
    CHECKPOINT.check_file(checkpoint_file(recipe), "--work_path")
    initial = _initial_head(recipe, target)

    size = target.config.hidden_size
    shards, origin = ensure_shards(recipe, target, device)
    dataset = Dataset(shards, state_columns(recipe.method, size), size)
    held_out = range(min(HELD_OUT_ROWS, dataset.rows // 4))
    sample = dataset.batch(held_out, device)
    head = NEW_HEAD[recipe.method](target, sample, TrainableWeights(device, seed=0))
    targets = _targets(recipe, target, dataset, sample)
    if initial:
        head.weights.restore(initial)
    inputs = fingerprint([origin, initial and content_digest(initial.files)])
    fit(head, targets, range(len(held_out), dataset.rows), recipe, inputs)
    # A block's masks see each other, so it is scored at the size that it is served with.
    steps = recipe.unroll if recipe.method == "dflash" else SCORED_POSITIONS
    score = _score(head, targets, held_out, steps)
    accuracy = " ".join(f"{x:.1%}" for x in score.accuracy)
    log.info("Right on held-out text, by position: %s", accuracy)
    save_head(head, targets, recipe, target, score)


def _initial_head(recipe: Recipe, target: ModelFolder) -> Checkpoint | None:
    if not recipe.initial_head:
        return None
    folder = ModelFolder.open(fetch(recipe.initial_head))
    if (method := identify(folder, target)) != recipe.method:
        raise SpecserveError(f"{recipe.initial_head} is a draft for {method}, not {recipe.method}")
    if folder.checkpoint.weight_format == "int8":
        raise SpecserveError(f"{recipe.initial_head} is in int8; go on from the head as trained")
    return folder.checkpoint


def _targets(
    recipe: Recipe, target: ModelFolder, dataset: Dataset, sample: TrainingBatch
) -> Targets:
    device = sample.tokens.device
    embedding, output = (
        target.checkpoint.read(f"{name}.weight").to(device)
        for name in (EMBEDDING, output_layer_name(target.config))
    )
    frequency = dataset.token_frequency(target.config.vocab_size)[: len(output)].to(device)
    known = frequency[: target.vocab_size]
    vocabulary = known.topk(min(recipe.draft_vocab_size, len(known))).indices.sort().values
    scale = channel_scale(sample.final_states)
    return Targets(dataset, embedding, output, frequency, vocabulary, scale)


def _score(head: TrainableHead, targets: Targets, rows: range, steps: int) -> Score:
    correct, positions = torch.zeros(steps), 0
    for row in rows:
        batch = targets.dataset.batch([row], targets.embedding.device)
        correct += targets.count_correct(head.model, batch, steps).cpu()
        positions += int(batch.answering.sum())
    return Score((correct / max(positions, 1)).tolist(), positions)
