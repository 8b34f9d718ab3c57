"""A command's output is kept in files, and read back as a terminal would show it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MAX_OUTPUT_BYTES = 4_000_000
LEFT_OUT = "[earlier output left out]\n"

_CURSOR_UP = re.compile(r"\x1b\[(\d*)[AF]")
_TO_FIRST_COLUMN = re.compile(r"\x1b\[[01]?G")
_ERASE_LINE = re.compile(r"\r\x1b\[0?K|\x1b\[2K")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()].|[=>78])|\a")
_BACKSPACE = re.compile(r"[^\n\x08]\x08")


class Log(NamedTuple):
    """A file to which output is appended, from the byte `start` on."""

    path: Path
    start: int = 0

    def size(self) -> int:
        return self.path.stat().st_size - self.start if self.path.exists() else 0

    def read(self, limit: int = MAX_OUTPUT_BYTES) -> str:
        """Returns at most the last `limit` bytes, as they would stand on the screen."""
        size = self.size()
        if size <= 0:
            return ""
        with self.path.open("rb") as file:
            file.seek(self.start + max(0, size - limit))
            text = file.read(limit).decode(errors="replace")
        if size > limit:  # The first line may start in the middle of a secret.
            return LEFT_OUT + rendered("".join(re.split("[\r\n]", text, maxsplit=1)[1:]))
        return rendered(text)


class Printed(NamedTuple):
    """What a command printed."""

    screen: str  # both streams
    stdout: str
    stderr: str
    is_in_order: bool = True  # Without a terminal, `screen` is one stream and then the other.

    def changed(self, change: Callable[[str], str]) -> "Printed":
        texts = (change(self.screen), change(self.stdout), change(self.stderr))
        return Printed(*texts, self.is_in_order)


class Output(NamedTuple):
    """The logs of one command. Only a shell that has a terminal fills `screen`."""

    stdout: Log
    stderr: Log
    screen: Log | None = None

    def size(self) -> int:
        return self.screen.size() if self.screen else self.stdout.size() + self.stderr.size()

    def text(self, limit: int = MAX_OUTPUT_BYTES) -> str:
        if self.screen:
            return self.screen.read(limit)
        return self.stdout.read(limit) + self.stderr.read(limit)

    def streams(self) -> list[str]:
        """Returns texts to search. In `screen`, a background job's streams may split each other's
        lines."""
        return [self.stdout.read(), self.stderr.read()]

    def read(self, limit: int = MAX_OUTPUT_BYTES) -> Printed:
        stdout, stderr = self.stdout.read(limit), self.stderr.read(limit)
        return Printed(self.text(limit), stdout, stderr, is_in_order=self.screen is not None)


def rendered(text: str) -> str:
    """Removes colours, and leaves only the last state of whatever a progress bar has redrawn."""
    lines = [""]
    for index, piece in enumerate(_CURSOR_UP.split(text)):
        if index % 2:
            lines[-1 - int(piece or 1) :] = [""]
        else:
            lines[-1:] = (lines[-1] + piece).split("\n")
    return "\n".join(map(_last_state, lines))


def _last_state(line: str) -> str:
    line = _ERASE_LINE.sub("\r\0", _TO_FIRST_COLUMN.sub("\r", line))
    line = _ESCAPE.sub("", line).rstrip("\r").rpartition("\r")[2]
    return _BACKSPACE.sub("", line.removeprefix("\0"))
