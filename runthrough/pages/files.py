"""Reading and writing text files, however they were saved."""

import contextlib
import logging
import os
import re
import shutil
from functools import partial
from pathlib import Path
from typing import BinaryIO

from runthrough.errors import UsageError

MAX_BYTES = 5_000_000

# Beautiful Soup would warn that it could not decode an empty file.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)

_ROW = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class PageError(UsageError):
    """A file cannot be read as a page."""


def read_text(path: Path, limit: int = MAX_BYTES) -> tuple[str, str]:
    """Returns the file's text and its encoding, as `decode` does."""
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
    text, encoding = decode(data)
    if "\0" in text:
        raise PageError(f"{name}: a binary file, or UTF-16 without a byte order mark")
    return text, encoding


def decode(data: bytes) -> tuple[str, str]:
    """Returns the text and its encoding. A byte order mark stays, so the text encodes back."""
    from bs4.dammit import UnicodeDammit  # slow to import

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    mark = "\ufeff" if decoded.detector.sniffed_encoding else ""
    return mark + (decoded.unicode_markup or ""), decoded.original_encoding or "utf-8"


def write_text(path: Path, text: str, encoding: str) -> None:
    """Replaces the file in one step, so a failure loses nothing. It keeps mode, owner and links."""
    try:
        data = text.encode(encoding)
    except UnicodeEncodeError as error:
        cause = f"{text[error.start]!r} does not exist in {encoding}; save the file as UTF-8"
        raise PageError(f"{path}: cannot write: {cause}") from error
    target = path.resolve()
    draft = target.with_name(f".runthrough-{os.urandom(16).hex()}.tmp")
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
