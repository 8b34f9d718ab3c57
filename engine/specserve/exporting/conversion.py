"""Converts weights once, and keeps the result for every later export."""

import hashlib
import os
from pathlib import Path

from rich.console import Console
from rich.progress import track

from specserve.errors import SpecserveError
from specserve.files import cache_folder
from specserve.models.checkpoint import Checkpoint


def converted(checkpoint: Checkpoint, weight_format: str, label: str) -> Path:
    if checkpoint.exported_format == weight_format and len(checkpoint.files) == 1:
        return checkpoint.files[0].resolve()
    identity = [weight_format, *(f"{file.resolve()} {_stamp(file)}" for file in checkpoint.files)]
    key = hashlib.sha256(os.fsencode("\n".join(identity))).hexdigest()[:24]
    weights = cache_folder() / f"{key}.safetensors"
    # Exports are hard links to this file, so a write to one of them changes it too.
    stamp = weights.with_suffix(".stamp")
    if not (weights.exists() and stamp.exists() and stamp.read_text() == _stamp(weights)):
        weights.parent.mkdir(parents=True, exist_ok=True)
        _convert(checkpoint, weight_format, weights, label)
        stamp.write_text(_stamp(weights))
    return weights


def _convert(checkpoint: Checkpoint, weight_format: str, file: Path, label: str) -> None:
    from torch import Tensor

    from specserve.models import formats

    if checkpoint.weight_format == "int8" != weight_format:
        raise SpecserveError(f"{label} is in int8 already; export from the original model")
    tensors: dict[str, Tensor] = {}
    description = f"Converting {label} to {weight_format}".replace("[", "\\[")
    for name in track(checkpoint.shapes, description, console=Console(stderr=True)):
        tensors |= formats.convert(name, checkpoint.read(name), weight_format)
    formats.save(tensors, file, {"weight_format": weight_format})


def _stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
