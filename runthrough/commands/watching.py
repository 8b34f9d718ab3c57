"""`check --watch` checks again whenever a file that matters is saved."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from watchfiles import watch

from runthrough.errors import UsageError
from runthrough.pages.formats import format_of
from runthrough.pages.search import walk
from runthrough.reports.console import new_console

_SETTINGS_SUFFIXES = (".toml", ".yml", ".yaml", ".gitignore")


class Check(Protocol):
    @property
    def inputs(self) -> set[Path]: ...

    def finish(self) -> int: ...


def keep_checking(paths: list[Path], check: Callable[[], Check]) -> None:
    inputs: set[Path] = set()
    while True:
        folders = _folders_to_watch(paths, inputs)
        for _ in _saves(folders, inputs):
            new_console().clear()
            try:
                checked = check()
                inputs |= checked.inputs
                if _folders_to_watch(paths, inputs) != folders:
                    break  # The new watch starts with a check of its own, and shows that one.
                checked.finish()
            except UsageError as error:  # A file may be half written, or gone for a moment.
                if _folders_to_watch(paths, inputs) != folders:
                    break
                print(f"runthrough: {error}")
            sys.stdout.flush()
            print("Watching for changes. Press Ctrl+C to stop.", file=sys.stderr, flush=True)


def _saves(folders: set[Path], inputs: set[Path]) -> Iterator[None]:
    """Yields once the watch is set, so that no change is lost, and then after each that matters."""
    batches = watch(
        *folders, watch_filter=None, recursive=False, rust_timeout=200, yield_on_timeout=True
    )
    next(batches)
    yield
    for changes in batches:
        known = {file.resolve() for file in inputs} | folders
        if any(_matters(Path(name), known) for _, name in changes):
            yield


def _folders_to_watch(paths: list[Path], inputs: set[Path]) -> set[Path]:
    """Each is watched by itself, since a recursive watch would take in `.venv` and the like."""
    searched = (folder for path in paths if path.is_dir() for folder, _ in walk(path))
    folders = {*searched, *(file.resolve().parent for file in (*paths, *inputs))}
    return {folder.resolve() for folder in folders if folder.is_dir()} or {Path.cwd()}


def _matters(path: Path, known: set[Path]) -> bool:
    is_settings = path.name.endswith(_SETTINGS_SUFFIXES)
    return bool(format_of(path)) or is_settings or path in known or path.is_dir()
