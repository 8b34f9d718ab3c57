"""A step is a block as one reader meets it, together with what the tester does with it."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from runthrough.pages.directives import unquoted, varying_items
from runthrough.pages.model import Block, Line, Shell
from runthrough.plan.transcripts import Exchange
from runthrough.syntax.syntax import Script, Statement

# A site draws these, so their readers see no code.
DIAGRAM_LANGUAGES = ("mermaid", "math", "plantuml", "graphviz", "d2")


class Kind(Enum):
    COMMANDS = auto()  # pasted into a shell
    PYTHON = auto()  # run in the Python session
    DOCTEST = auto()  # `>>>` examples, run in the Python session
    FILE = auto()  # saved as a file
    APPEND = auto()  # added to the end of a file
    PATCH = auto()  # applied to a file
    OUTPUT = auto()  # compared with what an earlier step printed
    TREE = auto()  # compared with a folder
    TEXT = auto()  # passed over, and listed with the reason


_VERBS = {Kind.FILE: "save", Kind.APPEND: "append to", Kind.PATCH: "patch"}


class Wait(NamedTuple):
    """What a `wait-for` directive waits for: a URL, a port, or a text in a server's log."""

    line: int
    url: str = ""
    port: int = 0
    text: str = ""


class Step(Struct, frozen=True):
    block: Block
    kind: Kind
    # What is run or written, in order. Only a transcript or a doctest has more than one.
    exchanges: tuple[Exchange, ...] = ()
    shell: Shell | None = None  # into which the reader pastes it
    parsed: Script | None = None  # Commands in a `text` fence are checked, though not run.
    file: str = ""  # that it writes; or, for TEXT, that the page tells the reader to edit
    output: Block | None = None  # the block that shows what it prints
    after: Block | None = None  # for OUTPUT and TREE, the block whose result it shows
    is_labelled_output: bool = False  # by a directive, its language or a label such as "Output:"
    why_passed_over: str = ""  # for TEXT
    remedy: str = ""  # for TEXT, the directive that would settle what the block is

    def __hash__(self) -> int:
        return id(self.block)

    @property
    def is_run(self) -> bool:
        return self.kind in (Kind.COMMANDS, Kind.PYTHON, Kind.DOCTEST)

    @property
    def writes_file(self) -> bool:
        return self.kind in _VERBS

    @property
    def is_passed_over_by_tester(self) -> bool:
        """Whether nothing is done with the block, though its author did not ask for that."""
        is_diagram = self.block.language in DIAGRAM_LANGUAGES
        return self.kind is Kind.TEXT and not (is_diagram or self.block.directive("skip"))

    @property
    def statements(self) -> list[Statement]:
        return self.parsed.statements if self.parsed else []

    @property
    def lines(self) -> Sequence[Line]:
        """The lines that are run or written. Prompts and shown output are left out."""
        if not self.exchanges:
            return self.block.lines
        return [line for exchange in self.exchanges for line in exchange.command]

    @property
    def script(self) -> str:
        return "".join(line.text + "\n" for line in self.lines)

    @property
    def summary(self) -> str:
        """The line that stands for this step in a report."""
        if self.writes_file:
            return f"({_VERBS[self.kind]} {self.file})"
        if self.kind is Kind.TEXT:
            return f"({self.block.language or 'text'})"
        if not self.is_run:
            return "(the tree shown)" if self.kind is Kind.TREE else "(the output shown)"
        texts = [line.text.strip() for line in self.lines if line.text.strip()[:1] not in "#"]
        if self.kind is not Kind.COMMANDS:
            texts = [text for text in texts if not text.startswith(("import ", "from "))] or texts
        return re.sub(r"[\\^`]\n", "", "\n".join(texts)).partition("\n")[0]

    @property
    def varies(self) -> list[str]:
        arguments = (each.argument for each in self.block.directives if each.name == "varies")
        return [item for argument in arguments for item in varying_items(argument)]

    @property
    def inputs(self) -> list[str]:
        """The lines to type at the block's prompts, in order."""
        return [unquoted(each.argument) for each in self.block.directives if each.name == "input"]

    @property
    def waits(self) -> list[Wait]:
        """What must be ready before the block starts."""
        directives = (each for each in self.block.directives if each.name == "wait-for")
        return [_wait(each.line, each.argument) for each in directives]

    def argument(self, directive: str) -> str | None:
        """Returns None if the block lacks the directive, and "" if that has no argument."""
        found = self.block.directive(directive)
        return found.argument if found else None


def _wait(line: int, argument: str) -> Wait:
    if argument.isdigit():
        return Wait(line, port=int(argument))
    if argument.startswith("http"):
        return Wait(line, url=argument)
    return Wait(line, text=unquoted(argument))
