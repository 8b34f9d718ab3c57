"""The parsers produce a tree for each statement, and its simple commands as a flat list.

Offsets count characters in the block's lines, joined by line breaks.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from runthrough.pages.model import Shell
from runthrough.pages.spans import Line, Span, Text

CONTINUATIONS = {Shell.BASH: "\\", Shell.CMD: "^", Shell.POWERSHELL: "`"}


class Variable(NamedTuple):
    name: str
    quoted: bool
    default: str | None = None


class Substitution(NamedTuple):
    """This is `$(...)`, or any other expression whose value only a run would reveal."""

    text: str
    quoted: bool


class Placeholder(NamedTuple):
    """This is a text such as `<model>`, which the reader must fill in."""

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
        """Makes one word of text that no shell has read, such as a file's."""
        source = Text(lines)
        return cls((source.text[:-1],), source.text[:-1], lines[0].number, source, 0)

    @property
    def end(self) -> int:
        return self.start + len(self.raw)

    @property
    def span(self) -> Span:
        return self.part(0, len(self.raw))

    @property
    def literal(self) -> str | None:
        """This is the word's value, or None if any of it is expanded."""
        texts = [part for part in self.parts if isinstance(part, str)]
        return "".join(texts) if len(texts) == len(self.parts) else None

    def part(self, start: int, end: int) -> Span:
        return self.source.part(self.start + start, self.start + end)

    def span_of(self, text: str) -> Span:
        """Returns where `text` first stands in the word, or else the whole word's span."""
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


class Command(Struct, eq=False):
    """This is a simple command. bash's `[[ ... ]]` and `(( ... ))` count as simple commands."""

    first: Word  # which may be an assignment, or the target of a redirection
    last: Word
    start: int = 0
    words: list[Word] = []
    assignments: list[Assignment] = []
    redirections: list[Redirection] = []  # to and from files
    duplications: list[str] = []  # such as `2>&1`
    here_text: list[Line] | None = None
    expands_here_text: bool = False
    substitutions: "tuple[Compound, ...]" = ()  # in its words and its here-documents
    comments: list[Line] = []  # just above it, or at its end

    # These fields say where the command stands in the tree, for readers of the flat list.
    piped_from: "Command | None" = None
    terminator: str = ""  # the operator that ends it, if any
    negated: bool = False
    conditional: bool = False  # inside a branch, a loop or a function
    subshells: tuple[int, ...] = ()  # those around it, outermost first, each by an offset

    @property
    def end(self) -> int:
        return self.last.end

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


class Compound(Struct, eq=False):
    """This command holds others. It is a group, a branch, a loop, a function or a substitution.

    A substitution has the keyword `$(`, and its offsets leave out its delimiters.
    """

    keyword: str
    line: int
    start: int
    end: int = 0
    header: Command | None = None  # `for f in *`, `case $x`, cmd's `if exist f`, a function's name
    conditions: "list[Body]" = []
    bodies: "list[Body]" = []
    trailer: Command | None = None  # the redirections after its end


Node = Command | Compound


class Pipeline(Struct, eq=False):
    start: int  # of any `!` or `time` before its first command
    nodes: list[Node]
    negated: bool = False
    operator: str = ""  # that follows it
    operator_start: int = 0

    @property
    def end(self) -> int:
        return self.nodes[-1].end


Chain = list[Pipeline]  # joined by `&&` and `||`
Body = list[Chain]


class ProblemKind(Enum):
    MISSING_CONTINUATION = auto()
    WRONG_CONTINUATION = auto()
    SPACE_AFTER_CONTINUATION = auto()
    DANGLING_CONTINUATION = auto()
    SPARE_CONTINUATION = auto()
    UNCLOSED = auto()


class SyntaxProblem(NamedTuple):
    """This is a mistake in a continuation or a quote, which the parser repairs if it can."""

    kind: ProblemKind
    span: Span
    text: str = ""
    other: Span | None = None

    @property
    def line(self) -> int:
        return self.span.page_line


class ParseError(NamedTuple):
    """The text does not follow the grammar here, so this part of the tree is unreliable."""

    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}"


class Statement(Struct, frozen=True, eq=False):
    """A statement is the whole lines that the shell takes at once, such as a list or a loop."""

    lines: Sequence[Line]
    commands: list[Command]  # without those inside substitutions
    tree: Body = []


class Script(Struct, eq=False):
    shell: Shell
    commands: list[Command] = []
    statements: list[Statement] = []
    problems: list[SyntaxProblem] = []
    errors: list[ParseError] = []
    comments: list[Line] = []
    output: list[Line] = []  # pasted in among the commands
    unread: Sequence[Line] = ()  # from the statement at which the parser had to stop
    complete: bool = True  # false if an unclosed quote or deep nesting hides some of the words
    unfinished: bool = False  # true if the shell would wait for another line
