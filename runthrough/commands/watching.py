"""`check --watch`: checking again whenever a file that matters is saved."""

import io
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from watchfiles import watch

from runthrough.errors import UsageError
from runthrough.pages.formats import format_of
from runthrough.pages.search import walk

_SETTINGS = (".toml", ".yml", ".yaml", ".gitignore")
_CLEAR = "\x1b[2J\x1b[H"


def keep_checking(paths: list[Path], check: Callable[[set[Path]], object]) -> None:
    """`check` prints a report, and adds to the set whatever else it has read."""
    read: set[Path] = set()
    shown = None
    while True:
        folders, is_first = _folders(paths, read), True
        # The first check waits for the watch to be set, so that no change falls between the two.
        for changes in watch(
            *folders, watch_filter=None, recursive=False, rust_timeout=200, yield_on_timeout=True
        ):
            is_changed = any(_matters(Path(name), read | folders) for _, name in changes)
            if not (is_first or is_changed):
                continue
            is_first, report = False, _printed_by(check, read)
            if is_changed or report != shown:
                shown = report
                print(_CLEAR * sys.stdout.isatty() + report, end="", flush=True)
                print("Watching for changes. Press Ctrl+C to stop.", file=sys.stderr, flush=True)
            if _folders(paths, read) != folders:
                break


def _printed_by(check: Callable[[set[Path]], object], read: set[Path]) -> str:
    with redirect_stdout(_Captured()) as output, redirect_stderr(output):
        try:
            check(read)
        except UsageError as error:  # a file may be half written, or gone for a moment
            print(f"runthrough: {error}")
    return output.getvalue()


class _Captured(io.StringIO):
    encoding = sys.stdout.encoding

    def isatty(self) -> bool:
        return bool(sys.__stdout__ and sys.__stdout__.isatty())


def _folders(paths: list[Path], read: set[Path]) -> set[Path]:
    """Each by itself: a recursive watch would take in `.venv` and `node_modules`."""
    searched = (folder for path in paths if path.is_dir() for folder, _ in walk(path))
    folders = {*searched, *(file.parent for file in (*paths, *read))}
    return {folder.resolve() for folder in folders if folder.is_dir()} or {Path.cwd()}


def _matters(path: Path, known: set[Path]) -> bool:
    return bool(format_of(path)) or path.name.endswith(_SETTINGS) or path in known or path.is_dir()
