"""What the three shells' parsers produce."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from runthrough.pages.model import Shell
from runthrough.pages.spans import Line, Span, Text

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
    source: Text
    start: int  # of `raw` in `source`

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "Word":
        """Text that no shell has read, such as a file's."""
        source = Text(lines)
        return cls((source.text[:-1],), source.text[:-1], lines[0].number, source, 0)

    @property
    def span(self) -> Span:
        return self.part(0, len(self.raw))

    def part(self, start: int, end: int) -> Span:
        return self.source.part(self.start + start, self.start + end)

    def span_of(self, text: str) -> Span:
        """Where `text` first stands in the word, or else the whole word."""
        start = self.raw.find(text)
        return self.part(start, start + len(text)) if start >= 0 else self.span

    def cut(self, start: int) -> "Word":
        return self._replace(raw=self.raw[start:], start=self.start + start)

    @property
    def end_line(self) -> int:
        return self.line if "\n" not in self.raw else self.span.included_at or self.span.end_line


class Assignment(NamedTuple):
    name: str
    value: Word


class Redirection(NamedTuple):
    operator: str
    target: Word


@dataclass(slots=True, eq=False)
class Command:
    first: Word  # which may be an assignment's, a keyword's or a redirection's
    last: Word
    words: list[Word] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    redirections: list[Redirection] = field(default_factory=list)
    here_text: list[Line] | None = None
    expands_here_text: bool = False
    piped_from: "Command | None" = None
    terminator: str = ""  # the operator that ends it, if any
    conditional: bool = False  # inside a branch, a loop or a function
    comments: list[Line] = field(default_factory=list)  # just above it, or at its end
    subshells: tuple[int, ...] = ()  # those around it, outermost first, each by its offset

    @property
    def span(self) -> Span:
        return self.first.span.to(self.last.span)

    @property
    def line(self) -> int:
        return self.first.line

    @property
    def end_line(self) -> int:
        return self.last.end_line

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
    span: Span
    text: str = ""
    other: Span | None = None

    @property
    def line(self) -> int:
        return self.span.page_line


@dataclass(frozen=True, slots=True, eq=False)
class Statement:
    """Whole lines that the shell takes at once: a list of commands, a loop or a subshell."""

    lines: Sequence[Line]
    commands: list[Command]


@dataclass(slots=True, eq=False)
class Script:
    shell: Shell
    commands: list[Command] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    problems: list[SyntaxProblem] = field(default_factory=list)
    comments: list[Line] = field(default_factory=list)
    output: list[Line] = field(default_factory=list)  # pasted in among the commands
    complete: bool = True  # false when an unclosed quote made the rest unreadable
