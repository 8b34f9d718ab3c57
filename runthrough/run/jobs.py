"""A job is one command given to a shell, with the files in which its driver reports on it."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runthrough.pages.model import Line
from runthrough.run.isolation.spawning import Child
from runthrough.run.logs import MAX_OUTPUT_BYTES, Output, Printed


class Command(NamedTuple):
    """What a reader types before one press of Enter."""

    line: int
    text: str
    python_mode: str = ""  # An "example" at `>>>` prints its value. It and a "cell" may `await`.

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "Command":
        return cls(lines[0].number, "\n".join(line.text for line in lines))

    @property
    def end_line(self) -> int:
        return self.line + self.text.count("\n")

    @property
    def at_page_line(self) -> str:
        """The text follows enough blank lines that a shell's messages give the page's numbers."""
        return "\n" * (self.line - 1) + self.text + "\n"


class Outcome(NamedTuple):
    status: int
    line: int | None = None  # where in the command it failed, if the driver can tell


@dataclass(eq=False)
class Job:
    command: Command
    script: Path  # The job's other files differ from this one only in their suffix.
    output: Output
    shell: Child
    page: str = ""  # the path of the page that holds the command
    not_probed: str = ""  # why only the command's last status is seen
    started: float = field(default_factory=time.monotonic)
    printed_in_turn: float = 0  # Any more bytes come from something that it left running.
    holds_terminal: bool = False  # It was left running in the foreground, as a server is.
    is_python_prompt: bool = False  # The route's Python session has taken it over.
    has_served: bool = False  # Something that it started has listened on a port.

    @property
    def name(self) -> str:
        return self.script.stem

    @property
    def line(self) -> int:
        return self.command.line

    def file(self, suffix: str) -> Path:
        return self.script.with_suffix(suffix)

    def printed(self, limit: int = MAX_OUTPUT_BYTES) -> Printed:
        """Returns its output, in which a shell's messages name the page and not the script."""
        any_script = re.compile(re.escape(str(self.script.parent)) + r"[/\\]\d+\.(?:sh|py|ps1)\b")
        return self.output.read(limit).changed(partial(any_script.sub, lambda _: self.page))

    def rows(self, suffix: str) -> list[str]:
        """Returns the lines of that file that the driver has finished writing."""
        try:
            return self.file(suffix).read_text("utf-8", "replace").split("\n")[:-1]
        except OSError:
            return []

    def outcomes(self, suffix: str) -> list[Outcome]:
        return [Outcome(*map(int, row.split())) for row in self.rows(suffix)]
