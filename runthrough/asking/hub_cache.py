"""Keeps the hub's answers on disk, and its refusals for as long as the process runs."""

import hashlib
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from runthrough.models.files import Missing, NotAsked


class HubCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._locks: dict[str, threading.Lock] = {}
        self._refusals: dict[str, Missing | NotAsked] = {}
        self._unsaved: dict[str, bytes] = {}  # A full or read-only disk would not take these.

    def get(self, key: str, fetch: Callable[[], bytes], lifetime: float | None = None) -> bytes:
        """Returns what is kept under the key, unless it is older than `lifetime` seconds."""
        with self._locks.setdefault(key, threading.Lock()):
            if key in self._refusals:
                raise self._refusals[key]
            if data := self._unsaved.get(key) or self._load(key, lifetime):
                return data
            try:
                data = fetch()
            except (Missing, NotAsked) as refusal:
                self._refusals[key] = refusal
                raise
            try:
                self._save(key, data)
            except OSError:
                self._unsaved[key] = data
            return data

    def _load(self, key: str, lifetime: float | None) -> bytes | None:
        """A file starts with the hash of its data, so that a damaged one is fetched again."""
        file = self._file(key)
        with suppress(OSError):
            if lifetime is None or abs(time.time() - file.stat().st_mtime) < lifetime:
                kept = file.read_bytes()
                return kept[32:] if hashlib.sha256(kept[32:]).digest() == kept[:32] else None
        return None

    def _save(self, key: str, data: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # Only its owner can read a temporary file, as befits a private model's.
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as draft:
            draft.write(hashlib.sha256(data).digest() + data)
        Path(draft.name).replace(self._file(key))

    def _file(self, key: str) -> Path:
        return self.folder / hashlib.sha256(key.encode()).hexdigest()
