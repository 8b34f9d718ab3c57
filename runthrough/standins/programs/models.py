"""A model's folder: placeholders for its files, and a record of what they stand for."""

import json
import os
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from runthrough.programs.models import Model
from runthrough.standins.placeholders import clone_around, placeholder_for

# The record goes into a file that is there anyway: a hidden one would trip up `Remove-Item`.
_CONFIG = "config.json"
_WITHOUT_CONFIG = ".stand-in.json"


def leave_model(folder: Path, model: Model, files: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in files:
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"{}\n" if name.endswith(".json") else placeholder_for(name))
    record = _record_in(folder)
    record.write_text(json.dumps(_read(record) | {"stand_in": pickle.dumps(model).hex()}) + "\n")


def model_in(folder: Path) -> Model | None:
    record = _read(_record_in(folder)).get("stand_in")
    return pickle.loads(bytes.fromhex(record)) if record else None


def _record_in(folder: Path) -> Path:
    return folder / (_CONFIG if os.access(folder / _CONFIG, os.F_OK) else _WITHOUT_CONFIG)


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def why_no_model(path: Path, about: str, what: str = "model") -> str | None:
    if model_in(path) or path.is_file() or clone_around(path):
        return None
    if not path.is_dir():
        return (
            f"{about} does not exist"
            if path.suffix == ".json"
            else f"the {what}'s folder {about} does not exist"
        )
    # The page may have put one together itself. A repository of models has only JSON and folders.
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    if any(e.name.isdigit() or (e.is_file() and e.suffix != ".json") for e in entries):
        return None
    holds = ", ".join(sorted(entry.name for entry in entries)[:5]) or "nothing"
    return f"there is no {what} in {about}, which holds {holds}"
