"""`check --watch` checks again whenever a file that matters is saved."""

import sys
from collections.abc import Callable
from pathlib import Path

from watchfiles import watch

from runthrough.errors import UsageError
from runthrough.pages.formats import format_of
from runthrough.pages.search import walk
from runthrough.reports.console import new_console

_SETTINGS_SUFFIXES = (".toml", ".yml", ".yaml", ".gitignore")


def keep_checking(paths: list[Path], check: Callable[[set[Path]], object]) -> None:
    """`check` prints a report, and adds to the set the files other than pages that it has read."""
    inputs: set[Path] = set()
    while True:
        folders = _folders_to_watch(paths, inputs)
        is_first = True
        # The first check waits until the watch is set, so that no change falls between the two.
        for changes in watch(
            *folders, watch_filter=None, recursive=False, rust_timeout=200, yield_on_timeout=True
        ):
            known = {file.resolve() for file in inputs} | folders
            if is_first or any(_matters(Path(name), known) for _, name in changes):
                is_first = False
                _show_report(check, inputs)
                if _folders_to_watch(paths, inputs) != folders:
                    break


def _show_report(check: Callable[[set[Path]], object], inputs: set[Path]) -> None:
    new_console().clear()
    try:
        check(inputs)
    except UsageError as error:  # A file may be half written, or gone for a moment.
        print(f"runthrough: {error}")
    sys.stdout.flush()
    print("Watching for changes. Press Ctrl+C to stop.", file=sys.stderr, flush=True)


def _folders_to_watch(paths: list[Path], inputs: set[Path]) -> set[Path]:
    """Each is watched by itself, since a recursive watch would take in `.venv` and the like."""
    searched = (folder for path in paths if path.is_dir() for folder, _ in walk(path))
    folders = {*searched, *(file.resolve().parent for file in (*paths, *inputs))}
    return {folder.resolve() for folder in folders if folder.is_dir()} or {Path.cwd()}


def _matters(path: Path, known: set[Path]) -> bool:
    is_settings = path.name.endswith(_SETTINGS_SUFFIXES)
    return bool(format_of(path)) or is_settings or path in known or path.is_dir()
