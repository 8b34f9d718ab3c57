"""A stand-in for a cloned repository holds whatever the page goes on to use from it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from runthrough.running.terminals.base import Command, Terminal
from runthrough.standins.placeholders import clone_around, placeholder_for

_WORD = r"""["']?([\w./\\:~-]+)["']?(?=\s|$|[;&|)])"""
_USE = re.compile(
    rf"(?<![\w-])(?P<enters>cd(?: /d)?|pushd|Set-Location) +{_WORD}"
    rf"|(?<![\w-])(?:python[\d.]*|py|-r|--requirement|--[\w-]*(?:template|dataset)[\w-]*) +{_WORD}",
    re.IGNORECASE,
)


def fill_clones(command: Command, terminal: Terminal) -> None:
    """Makes the folders that the command enters and the files that it reads, inside a clone."""
    folder = terminal.state().folder
    for use in _USE.finditer(command.text):
        written = (use[2] or use[3]).replace("\\", "/")
        is_relative = ":" not in written and not written.startswith(("/", "~"))
        path = Path(os.path.normpath(folder / written if is_relative else terminal.locate(written)))
        if clone_around(path):
            with suppress(OSError):  # the command then says what is wrong
                _make(path, is_folder=bool(use["enters"]))
        if use["enters"]:
            folder = path


def _make(path: Path, is_folder: bool) -> None:
    if is_folder:
        path.mkdir(parents=True, exist_ok=True)
    elif path.suffix and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(placeholder_for(path.name))
