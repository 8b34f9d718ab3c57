"""The commands that start a program, and what the real program says of them when it is asked."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import Span
from runthrough.programs.arguments import Argument
from runthrough.syntax.syntax import Command

# By its name on the path, by `python -m`, or by `python FILE`.
StartedAs = Literal["command", "module", "script"]


class Launch(NamedTuple):
    started_as: StartedAs
    words: list[Argument]  # the program's first
    file: str | None  # of the program, in the page's repository
    block: Block
    command: Command
    shell: Shell
    variables: dict[str, str]
    variables_known: bool  # false once a script that may set any has been sourced
    packages: tuple[Argument, ...]  # what the page has asked installers for by then
    is_elsewhere: bool  # in a container, or on another machine


class Outcome(Enum):
    ACCEPTED = auto()  # by its parser
    FLAGS_EXIST = auto()  # which is all that a help text can show
    REFUSED = auto()
    UNLISTED = auto()  # its help lacks a flag, and the program would not say more


@dataclass(frozen=True, slots=True)
class Verdict:
    launch: Launch
    outcome: Outcome
    program: str = ""  # its name and version
    message: str = ""  # the program's; for an unlisted flag, the command that prints its help
    at: Argument | None = None  # the word at fault
    judged: tuple[Argument, ...] = ()  # the words that the program has seen as they are written

    def covers(self, span: Span) -> bool:
        spans = (each.word.span for each in self.judged)
        return any(each.path == span.path and each[:2] <= span[:2] < each[2:4] for each in spans)
