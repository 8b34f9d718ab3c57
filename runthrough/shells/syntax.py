"""What the three shells' parsers produce."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from runthrough.pages.model import Line, Shell

CONTINUATIONS = {Shell.BASH: "\\", Shell.CMD: "^", Shell.POWERSHELL: "`"}


class Variable(NamedTuple):
    name: str
    quoted: bool
    default: str | None = None


class Substitution(NamedTuple):
    """`$(...)`, or any other expression that only running it would reveal."""

    text: str
    quoted: bool


class Placeholder(NamedTuple):
    """`<model>`, left for the reader to fill in."""

    text: str


Part = str | Variable | Substitution | Placeholder


class Word(NamedTuple):
    parts: tuple[Part, ...]  # with quotes and escapes removed
    raw: str
    line: int
    end_line: int

    def line_of(self, text: str) -> int:
        """The line on which `text` stands, in a word that spans several."""
        return min(self.line + self.raw.count("\n", 0, max(self.raw.find(text), 0)), self.end_line)


class Assignment(NamedTuple):
    name: str
    value: Word


class Redirection(NamedTuple):
    operator: str
    target: Word


@dataclass(slots=True, eq=False)
class Command:
    line: int
    end_line: int
    words: list[Word] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    redirections: list[Redirection] = field(default_factory=list)
    here_text: list[Line] | None = None
    expands_here_text: bool = False
    piped_from: "Command | None" = None
    terminator: str = ""  # the operator that ends it, if any
    conditional: bool = False  # inside a branch, a loop or a function
    comments: list[Line] = field(default_factory=list)  # just above it, or at its end

    @property
    def name(self) -> str:
        return self.words[0].raw if self.words else ""


class ProblemKind(Enum):
    MISSING_CONTINUATION = auto()
    WRONG_CONTINUATION = auto()
    SPACE_AFTER_CONTINUATION = auto()
    DANGLING_CONTINUATION = auto()
    SPARE_CONTINUATION = auto()
    STRANDED_OPTIONS = auto()
    UNCLOSED = auto()


class SyntaxProblem(NamedTuple):
    """Malformed syntax. The parser goes on as if the author had written what they meant."""

    kind: ProblemKind
    line: int
    text: str = ""
    other_line: int | None = None


@dataclass(slots=True, eq=False)
class Script:
    shell: Shell
    commands: list[Command] = field(default_factory=list)
    problems: list[SyntaxProblem] = field(default_factory=list)
    comments: list[Line] = field(default_factory=list)
    output: list[Line] = field(default_factory=list)  # pasted in among the commands
    complete: bool = True  # false when an unclosed quote made the rest unreadable
