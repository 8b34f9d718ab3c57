"""What a command may replace, and how commands that write to one folder take turns.

A command replaces a file only if it recognises the content as its own. It checks before it starts
its work, so a refusal costs nothing.
"""

import logging
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from specserve.errors import SpecserveError
from specserve.files import read_json

log = logging.getLogger(__name__)
OWN_PREFIX = ".specserve-"
LOCK_FILE = f"{OWN_PREFIX}lock"
SCRATCH_PREFIX = f"{OWN_PREFIX}partial-"
SEARCHED_BYTES = 10**7


@dataclass(frozen=True)
class Output:
    """A kind of file that a command writes, and the content by which it is recognised."""

    command: str
    keys: Collection[str] = ()  # Of its JSON object.
    phrases: Collection[str] = ()

    def recognises(self, file: Path) -> bool:
        try:
            with file.open("rb") as opened:
                start = opened.read(SEARCHED_BYTES)
            has_phrases = all(phrase.encode() in start for phrase in self.phrases)
            return has_phrases and (not self.keys or read_json(file).keys() >= set(self.keys))
        except (OSError, SpecserveError):
            return False

    def check_file(self, file: Path, flag: str = "--output_path") -> None:
        """Refuses another's file. An empty file or a pipe has nothing to lose."""
        if file.is_dir() or (file.is_file() and file.stat().st_size and not self.recognises(file)):
            raise self._refusal(f"{file} exists and", flag)

    def check_folder(self, marker: Path, flag: str, besides: Collection[Path] = ()) -> None:
        """Refuses the marker's folder unless it is empty, or the marker is of this kind."""
        folder, expected = marker.parent, {path.resolve() for path in besides}
        entries = (each for each in folder.glob("*") if not each.name.startswith(OWN_PREFIX))
        if not self.recognises(marker) and any(each.resolve() not in expected for each in entries):
            raise self._refusal(f"{folder} holds other files, and", flag)

    def _refusal(self, subject: str, flag: str) -> SpecserveError:
        return SpecserveError(
            f"{subject} was not made by {self.command}; move it, or choose another {flag}"
        )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other command writes to the folder, and deletes what a killed one left."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another specserve command that writes to %s", folder)
        lock.acquire()
    try:
        for leftover in folder.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        # A waiting command notices that the file is gone. On Windows, releasing deletes it.
        with suppress(OSError):
            (folder / LOCK_FILE).unlink()
        lock.release()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Gives a temporary folder inside `parent`, which the caller must have locked."""
    (folder := parent / f"{SCRATCH_PREFIX}{uuid.uuid4().hex[:8]}").mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Gives a path to write to, which then replaces `file` whole. Its folder must be locked."""
    with scratch_folder(file.parent) as scratch:
        yield scratch / file.name
        (scratch / file.name).replace(file)


def set_aside(file: Path) -> Path:
    """Renames a file to the first free one of NAME.old, NAME.old.old and so on."""
    kept = file
    while os.path.lexists(kept):
        kept = kept.with_name(f"{kept.name}.old")
    return file.rename(kept)
