"""Puts a model and its draft into a repository: all of it, or nothing."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from specserve.drafters.identify import identify
from specserve.errors import SpecserveError
from specserve.exporting.conversion import converted, converted_to_gguf
from specserve.files import write_json
from specserve.models.checkpoint import MTP_FILE, WEIGHTS_FILE
from specserve.models.folder import (
    GENERATION_FILE,
    MANIFEST_FILE,
    MANIFEST_VERSION,
    ModelFolder,
    read_manifest,
)
from specserve.models.tokenizer import TOKENIZER_FILES

GGUF_FILE = "model.gguf"


@dataclass
class Part:
    folder: ModelFolder
    weight_format: str
    as_gguf: bool = False

    @property
    def name(self) -> str:
        return self.folder.name

    def weights(self) -> Path:
        if self.as_gguf:
            return converted_to_gguf(self.folder, self.weight_format)
        return converted(self.folder.checkpoint, self.weight_format, self.name)


def export(target: Part, draft: Part | None, repository: Path) -> tuple[Path, str | None]:
    """Returns the model's folder, and the draft's path from there."""
    destination = repository / target.name
    if destination.exists() and any(destination.iterdir()) and not read_manifest(destination):
        raise SpecserveError(
            f"{destination} exists and was not made by export; move it, "
            "or choose another --model_repository_path"
        )
    _ = target.folder.config, target.folder.end_tokens  # Refuse before the slow part.
    draft_path = None
    method = identify(draft.folder, target.folder) if draft else None
    if target.as_gguf:
        _check_gguf(target, draft, method)
    with _staged(destination) as staging:
        _write(target, staging)
        if draft and method == "mtp":
            draft_path = "."
            if draft.folder is not target.folder:
                _link(draft.weights(), staging / MTP_FILE)
        elif draft:
            draft_path = draft.name.replace("/", "-")
            _write(draft, staging / draft_path)
    return destination, draft_path


def _check_gguf(target: Part, draft: Part | None, method: str | None) -> None:
    from specserve.exporting.gguf_file import check_convertible

    if draft and method != "fast_draft":
        raise SpecserveError(
            f"the draft {draft.name} is a head for {method}; "
            "only a whole model can be written as GGUF"
        )
    for part in filter(None, (target, draft)):
        check_convertible(part.folder)


def _write(part: Part, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    _link(part.weights(), folder / (GGUF_FILE if part.as_gguf else WEIGHTS_FILE))
    write_json(_vacant(folder / "config.json"), part.folder.raw_config)
    manifest = {"source_model": part.name, "weight_format": part.weight_format}
    write_json(_vacant(folder / MANIFEST_FILE), {"format_version": MANIFEST_VERSION} | manifest)
    # People keep their own defaults in the generation config, so theirs stays.
    names = TOKENIZER_FILES + (() if (folder / GENERATION_FILE).exists() else (GENERATION_FILE,))
    for name in names:
        if (part.folder.path / name).exists():
            shutil.copyfile(part.folder.path / name, _vacant(folder / name))


@contextmanager
def _staged(destination: Path) -> Iterator[Path]:
    """A linked copy of the folder, with its other drafts and files, that then takes its place."""
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    staging = destination.with_name(f".{destination.name}.{uuid.uuid4().hex[:8]}")
    previous = staging.with_name(f"{staging.name}.previous")
    try:
        if destination.exists():
            shutil.copytree(destination, staging, symlinks=True, copy_function=_link)
        yield staging
        if destination.exists():
            destination.rename(previous)
        staging.rename(destination)
    finally:
        if previous.exists() and not destination.exists():
            previous.rename(destination)
        for leftover in (staging, previous):
            shutil.rmtree(leftover, ignore_errors=True)


def _link(source: str | Path, name: str | Path) -> None:
    try:
        os.link(source, _vacant(Path(name)))
    except OSError:  # Another disk, or one without hard links.
        shutil.copy2(source, name)


def _vacant(file: Path) -> Path:
    """Staged files are links, and writing through one would change the folder still in use."""
    file.unlink(missing_ok=True)
    return file
