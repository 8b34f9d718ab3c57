"""Noting the files that a program looks for. The reader may have them, and here there are none."""

from __future__ import annotations

import os
import sys
from functools import wraps
from pathlib import Path
from typing import Any

from .attempt import Attempt, is_called_by, is_importing

_LIST = {"os.listdir", "os.scandir"}
_NAME_A_FILE = {"open", "os.mkdir", *_LIST}
# These raise no audit event. In some versions of Python, the others do without `os.stat`.
_LOOK = ((os, "stat access"), (os.path, "exists isfile isdir"), (Path, "stat"))


def install(attempt: Attempt) -> None:
    folder = Path.cwd()

    def note(given: Any, is_listed: bool = False) -> None:
        if not isinstance(given, (str, os.PathLike)):
            return
        path = folder / os.fsdecode(given)
        is_in_folder = folder in path.parents or (is_listed and path == folder)
        if is_importing():  # Libraries then try many names, but seldom list a folder.
            attempt.imports_list_folder |= is_in_folder and is_listed
        elif words := [word for word in attempt.words if _names(word, path.name)]:
            attempt.looked_for.update(words)
        elif is_in_folder and not is_called_by("linecache", "inspect"):  # They look for source.
            attempt.reads_folder = True

    def audit(event: str, details: tuple[Any, ...]) -> None:
        if event in _NAME_A_FILE:
            note("." if details[0] is None else details[0], event in _LIST)

    def noting(look: Any) -> Any:
        @wraps(look)
        def noted(path: Any, *args: Any, **options: Any) -> Any:
            note(path)
            return look(path, *args, **options)

        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            able.update([noted] if look in able else [])
        return noted

    for owner, names in _LOOK:
        for name in names.split():
            setattr(owner, name, noting(getattr(owner, name)))
    sys.addaudithook(audit)


def _names(word: str, name: str) -> bool:
    value = word.rpartition("=")[2].lstrip("@")
    return name in value.replace("\\", "/").replace(",", "/").split("/") and name != ""
