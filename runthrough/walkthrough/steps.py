"""A step: a block, as one reader meets it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from runthrough.pages.model import PLAIN_LANGUAGES, Block, Line, Shell
from runthrough.shells.syntax import Script, Statement
from runthrough.walkthrough.transcripts import transcript_of
from runthrough.walkthrough.trees import tree_of

_ANNOUNCES_OUTPUT = re.compile(
    r"\b(?:output|respon[sd]|result|repl(?:y|ies)|answer|print|show|see|returns?|looks? like"
    r"|expect|you get|gives)",
    re.IGNORECASE,
)


class Kind(Enum):
    COMMANDS = auto()
    PYTHON = auto()
    FILE = auto()  # to be saved
    OUTPUT = auto()  # of the step before it
    TREE = auto()
    TEXT = auto()  # nothing is done with it


@dataclass(frozen=True, slots=True)
class Step:
    block: Block
    output: Block | None = None  # what the page says that it prints
    kind: Kind = Kind.COMMANDS
    after: Block | None = None  # what must have run for a comparison to mean anything
    shell: Shell | None = None  # into which the reader pastes it
    # In the shell that it was written for. Commands in a plain-text block are read, but not run.
    parsed: Script | None = None
    omitted: frozenset[Statement] = frozenset()  # those that belong to another alternative

    def __hash__(self) -> int:
        return id(self.block)

    @property
    def is_run(self) -> bool:
        return self.kind in (Kind.COMMANDS, Kind.PYTHON)

    @property
    def statements(self) -> list[Statement]:
        return [s for s in self.parsed.statements if s not in self.omitted] if self.parsed else []

    @property
    def lines(self) -> Sequence[Line]:
        """As written, less a transcript's prompts and output."""
        if self.omitted and self.parsed:
            left_out = {line.span for statement in self.omitted for line in statement.lines}
            return [
                line for line in transcript_of(self.block).commands if line.span not in left_out
            ]
        return transcript_of(self.block).commands if self.block.is_commands else self.block.lines

    @property
    def script(self) -> str:
        return "".join(line.text + "\n" for line in self.lines)

    @property
    def summary(self) -> str:
        if self.kind is Kind.FILE:
            return f"(save {self.argument('file')})"
        if not self.is_run:
            return "(the tree shown)" if self.kind is Kind.TREE else "(the output shown)"
        texts = [line.text.strip() for line in self.lines if line.text.strip()[:1] not in "#"]
        if self.kind is Kind.PYTHON:
            texts = [text for text in texts if not text.startswith(("import ", "from "))] or texts
        return re.sub(r"[\\^`]\n", "", "\n".join(texts)).partition("\n")[0]

    @property
    def varies(self) -> list[str]:
        names = (d.argument for d in self.block.directives if d.name == "varies")
        return " ".join(names).replace(",", " ").split()

    def argument(self, directive: str) -> str | None:
        """None if the block lacks the directive, and empty if it has it with no argument."""
        found = self.block.directive(directive)
        return found.argument if found else None

    def without(self, parts: Collection[object]) -> "Step | None":
        """None if this block, or each of its statements, is among the parts."""
        omitted = frozenset(s for s in self.statements if s in parts)
        if self.block in parts or (omitted and len(omitted) == len(self.statements)):
            return None
        return replace(self, omitted=self.omitted | omitted) if omitted else self


def classified(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Gives each step its kind and its output, which depend on the steps around it."""
    done: list[Step] = []
    last_run = None
    for step in steps:
        block, kind = step.block, Kind.TEXT
        if block.directive("file"):
            kind = Kind.FILE
        elif block.is_commands or block.is_python:
            kind, last_run = Kind.PYTHON if block.is_python else Kind.COMMANDS, block
        elif last_run and tree_of(block) and not block.directive("output"):
            kind = Kind.TREE
        elif done and done[-1].is_run and shows_output_of(done[-1].block, block):
            kind, done[-1] = Kind.OUTPUT, replace(done[-1], output=block)
        after = last_run if kind in (Kind.OUTPUT, Kind.TREE) else None
        done.append(Step(block, None, kind, after, step.shell, step.parsed, step.omitted))
    return tuple(done)


def shows_output_of(command: Block, block: Block) -> bool:
    """Whether `block`, which comes next after `command`, is its output and not some example."""
    if block.directive("output"):
        return True
    if block.language not in PLAIN_LANGUAGES and block.language != "json":
        return False
    if block.section is not command.section:
        return False
    own_tabs = [tab.label for tab in block.tabs if tab not in command.tabs]
    said = " ".join([block.title, *own_tabs, *(prose.text for prose in block.lead_in[-1:])])
    return not said.strip() or _ANNOUNCES_OUTPUT.search(said) is not None
