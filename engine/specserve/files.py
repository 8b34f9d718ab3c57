"""Text and JSON files, however they were saved, their fingerprints, and the folder for caches."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from specserve.errors import SpecserveError

Json = dict[str, Any]


def cache_folder() -> Path:
    if own := os.environ.get("SPECSERVE_CACHE"):
        return Path(own)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "specserve"


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise SpecserveError(f"cannot read {path}: {error.strerror}") from error
    # Imported late, so that the command starts without its dependencies, and can name one it lacks.
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n")


def read_json(path: Path) -> Json:
    try:
        value = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise SpecserveError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise SpecserveError(f"{path} must hold a JSON object")
    return value


def read_optional_json(path: Path) -> Json:
    return read_json(path) if path.exists() else {}


def write_json(path: Path, value: Json) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def content_digest(files: Iterable[Path]) -> str:
    """Depends on what the files hold, and not on their names or dates."""
    digests = []
    for file in files:
        with file.open("rb") as opened:
            digests.append(hashlib.file_digest(opened, "sha256").hexdigest())
    return fingerprint(digests)


def read_prompts(path: Path) -> list[str]:
    prompts = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if not prompts:
        raise SpecserveError(f"{path} has no prompts; put one on each line")
    return prompts
