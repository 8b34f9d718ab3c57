"""One run of the program, and the answer that it gives."""

from __future__ import annotations

import json
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, NoReturn, TextIO

UNKNOWN = "\ue000"  # It is the same as in programs/arguments.py.


class Stop(BaseException):
    """Unwinds the program, once there is an answer."""


def _callers() -> Iterator[FrameType]:
    return (frame for frame, _ in traceback.walk_stack(sys._getframe()))


def is_called_by(*modules: str) -> bool:
    return any(frame.f_globals.get("__name__") in modules for frame in _callers())


def is_importing() -> bool:
    return is_called_by("importlib._bootstrap", "_frozen_importlib")


class Attempt:
    def __init__(self, answers: TextIO) -> None:
        self._answers = answers
        self._read_the_words: set[str] = set()  # These modules did so while they were imported.
        self.imports_list_folder = False
        self.imported_with: dict[str, str | None] = {}  # Imports read these variables.
        self.begin([], {})

    def begin(self, words: list[str], variables: dict[str, str]) -> None:
        for name in self._read_the_words:
            sys.modules.pop(name, None)
        self._read_the_words = set()
        self.words, self.variables = words, variables
        self.is_answered = False
        self.has_reached_parser = False
        self.error: Callable[[], str] | None = None  # It gives the latest parser's error.
        self.unrecognized: Sequence[str] = ()  # The latest parser left these words over.
        self.looked_for: set[str] = set()  # These words were taken for files.
        self.reads_folder = False  # It has looked for some other file in its working folder.

    def reach_parser(self) -> None:
        self.has_reached_parser, self.error, self.unrecognized = True, None, ()
        importing = (frame for frame in _callers() if frame.f_code.co_name == "<module>")
        self._read_the_words |= {frame.f_globals["__name__"] for frame in importing} - {"__main__"}

    def refuse(self, message: Callable[[], str]) -> None:
        """Notes a parser's error. It is the answer only if the program then ends."""
        cause = sys.exc_info()[1]
        while cause and not isinstance(cause, (OSError, ImportError)):
            cause = cause.__context__
        if cause:
            self.give_up(f"its error is about this machine: {cause}")
        self.error = message

    def names_unrecognized(self, message: str) -> bool:
        flags = [word for word in self.unrecognized if word.startswith("--")]
        return bool(flags) and all(flag in message for flag in flags)

    def accept(self) -> NoReturn:
        self._answer(verdict="accepted")
        raise Stop

    def give_up(self, reason: str) -> NoReturn:
        self._answer(verdict="unknown", message=reason)
        raise Stop

    def end(self, error: BaseException | None) -> None:
        """The program has ended by itself."""
        if self.error is None and self.names_unrecognized(str(error)):
            self.error = str(error).__str__  # The program refuses what its parser left over.
        if self.error is not None:
            self._answer(verdict="refused", message=self.error(), unrecognized=self.unrecognized)
        elif error and not isinstance(error, SystemExit):
            said = traceback.format_exception_only(type(error), error)[-1].strip()
            self._answer(verdict="unknown", message=f"it fails here with {said}")
        else:
            self._answer(verdict="unknown", message="no argparse, click or typer judges its words")

    def _answer(self, **fields: Any) -> None:
        if not self.is_answered:
            self.is_answered = True
            fields["looked_for"] = list(self.looked_for)
            fields["reads_folder"] = self.reads_folder or self.imports_list_folder
            fields["reached_parser"] = self.has_reached_parser
            fields["is_stale"] = any(
                self.variables.get(name) != text for name, text in self.imported_with.items()
            )
            print(json.dumps(fields), file=self._answers)
