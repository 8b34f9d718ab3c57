"""Handing a command on to the real program."""

import os
import shutil
from typing import NoReturn

from runthrough.standins.notes import settings
from runthrough.standins.programs.errors import CannotRun


def run_real(name: str, arguments: list[str]) -> NoReturn:
    program = shutil.which(name, path=settings().real_path)
    if program is None:
        raise CannotRun(
            f"`{' '.join([name, *arguments[:1]])}` has no stand-in, and is not installed"
        )
    os.execv(program, [program, *arguments])


def run_on_path(words: list[str]) -> NoReturn:
    """As the shell would, so that it may be a stand-in again."""
    try:
        os.execvp(words[0], words)
    except FileNotFoundError as error:
        if "/" in words[0]:
            raise
        raise CannotRun(f"`{words[0]}` is not installed, and has no stand-in") from error
