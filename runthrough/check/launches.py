"""The commands that start a program, and what the real program says of them when it is asked."""

from enum import Enum, auto
from typing import Literal

from msgspec import Struct

from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import Span
from runthrough.programs.arguments import Argument
from runthrough.syntax.syntax import Command

# A program is started by its name, by `python -m`, or by `python FILE`.
StartedAs = Literal["command", "module", "script"]


class Launch(Struct, frozen=True):
    started_as: StartedAs
    words: list[Argument]  # The first names the program.
    file: str | None  # This is the program's source in the page's repository.
    block: Block
    command: Command
    shell: Shell
    variables: dict[str, str]
    variables_known: bool  # A sourced script may have set any.
    packages: tuple[Argument, ...]  # The page has asked installers for these by then.
    is_elsewhere: bool  # It runs in a container, or on another machine.


class Outcome(Enum):
    ACCEPTED = auto()  # Its parser accepts the command.
    FLAGS_EXIST = auto()  # A help text can show no more than this.
    REFUSED = auto()
    UNLISTED = auto()  # Its help lacks a flag, and the program would not say more.


class Verdict(Struct, frozen=True):
    launch: Launch
    outcome: Outcome
    program: str = ""  # This is its name and version.
    message: str = ""  # The program said this. For UNLISTED, it is the command for its help.
    at: Argument | None = None  # This word is at fault.
    judged: tuple[Argument, ...] = ()  # The program has seen these words as they are written.

    def covers(self, span: Span) -> bool:
        spans = (each.word.span for each in self.judged)
        return any(each.path == span.path and each[:2] <= span[:2] < each[2:4] for each in spans)
