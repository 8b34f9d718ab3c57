"""Reading and writing text files, however they were saved."""

import contextlib
import os
import re
import shutil
import uuid
from functools import partial
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import CharsetMatch, from_bytes

from runthrough.errors import UsageError

MAX_BYTES = 5_000_000
ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]

_ROW = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class PageError(UsageError):
    """A file cannot be read as a page."""


def read_text(path: Path, limit: int = MAX_BYTES) -> tuple[str, str]:
    """The file's text and its encoding. A byte order mark stays, so the text encodes back."""
    try:
        if path.exists() and not path.is_file():
            raise PageError(f"{path}: not a regular file")
        with path.open("rb") as file:
            return read_stream(file, path, limit)
    except OSError as error:
        raise PageError(f"{path}: {error.strerror}") from error


def read_stream(file: BinaryIO, name: Path, limit: int = MAX_BYTES) -> tuple[str, str]:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise PageError(f"{name}: larger than the limit of {limit // 1_000_000} MB")
    readings = from_bytes(data, steps=1, chunk_size=32, threshold=100, cp_isolation=ENCODINGS)
    reading = min(readings, key=_oddness, default=None)
    if reading is None or "\0" in str(reading):
        raise PageError(f"{name}: a binary file, not text")
    byte_order = "_le" if data.startswith(b"\xff") else "_be"
    encoding = reading.encoding + byte_order * (reading.encoding in ("utf_16", "utf_32"))
    return "\ufeff" * reading.bom + str(reading), encoding


def _oddness(reading: CharsetMatch) -> tuple[float, ...]:
    """The library's own rank would take a progress bar or an emoji for another encoding."""
    text = str(reading)
    lines = text.count("\n") / (len(text) + 1)
    return -lines, "\0" in text, " " not in text, ENCODINGS.index(reading.encoding)


def write_text(path: Path, text: str, encoding: str) -> None:
    """Replaces the file in one step, so a failure loses nothing. It keeps mode, owner and links."""
    data, target = text.encode(encoding), path.resolve()
    draft = target.with_name(f".runthrough-{uuid.uuid4().hex}.tmp")
    try:
        old = target.stat() if target.exists() else None
        _write_new(draft, data, 0o600 if old else 0o666)
        if old is None or (old.st_nlink == 1 and _take_rights(draft, target)):
            draft.replace(target)
        else:  # a new file would lose its hard links or its owner
            draft.unlink()  # it has shown that the disk has room
            with target.open("r+b") as file:
                file.write(data)
                file.truncate()
    except OSError as error:
        raise PageError(f"{path}: cannot write: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _write_new(path: Path, data: bytes, mode: int) -> None:
    with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _take_rights(draft: Path, original: Path) -> bool:
    """Returns False if this user cannot give a file the original's owner."""
    old = original.stat()
    if hasattr(os, "chown"):
        try:
            os.chown(draft, old.st_uid, old.st_gid)
        except OSError:
            return False
    shutil.copystat(original, draft)
    os.utime(draft)
    return True


def split_lines(text: str) -> list[str]:
    """Lines as an editor counts them; `str.splitlines` would also split at form feeds."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def split_rows(text: str) -> list[str]:
    """The same lines, each with its ending."""
    return _ROW.findall(text)
