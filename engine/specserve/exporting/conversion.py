"""Converts weights once, and keeps the result for every later export."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.progress import track

from specserve.errors import SpecserveError
from specserve.files import cache_folder
from specserve.models.checkpoint import Checkpoint
from specserve.models.folder import ModelFolder
from specserve.models.tokenizer import TOKENIZER_FILES
from specserve.outputs import locked, replacing


def converted(checkpoint: Checkpoint, weight_format: str, label: str) -> Path:
    if checkpoint.exported_format == weight_format and len(checkpoint.files) == 1:
        return checkpoint.files[0].resolve()
    return _cached(
        [weight_format, *map(_identity, checkpoint.files)],
        ".safetensors",
        lambda file: _convert(checkpoint, weight_format, file, label),
    )


def converted_to_gguf(folder: ModelFolder, weight_format: str) -> Path:
    from specserve.exporting.gguf_file import write_gguf

    def write(file: Path) -> None:
        Console(stderr=True).print(f"Converting {folder.name} to GGUF", markup=False)
        write_gguf(folder, weight_format, file)

    # The file holds the config and the tokenizer too.
    return _cached(["gguf", weight_format, folder.name, *source_identity(folder)], ".gguf", write)


def source_identity(folder: ModelFolder) -> list[str]:
    files = [*folder.checkpoint.files, *(folder.path / name for name in TOKENIZER_FILES)]
    return [str(folder.raw_config), *map(_identity, filter(Path.exists, files))]


def is_converted_from(stored: Checkpoint, source: Checkpoint) -> bool:
    from specserve.models import formats

    return all(
        formats.convert(name, source.view(name), stored.weight_format)[name].equal(
            stored.view(name)
        )
        for name in source.shapes
    )


def _cached(identity: list[str], suffix: str, write: Callable[[Path], None]) -> Path:
    key = hashlib.sha256(os.fsencode("\n".join(identity))).hexdigest()[:24]
    weights = cache_folder() / f"{key}{suffix}"
    # Exports are hard links to this file, so a write to one of them changes it too.
    stamp = weights.with_suffix(".stamp")

    def is_intact() -> bool:
        return weights.exists() and stamp.exists() and stamp.read_text() == size_and_date(weights)

    if not is_intact():
        with locked(weights.parent):
            if not is_intact():  # Another export may have converted it meanwhile.
                with replacing(weights) as partial:
                    write(partial)
                stamp.write_text(size_and_date(weights))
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


def _identity(file: Path) -> str:
    return f"{file.resolve()} {size_and_date(file)}"


def size_and_date(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
