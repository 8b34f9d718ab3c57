"""A page's text, cut into the pieces that faults are planted in."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple, TypeVar

from runthrough.check.analysis import analyse_page
from runthrough.mutate.mutant import Mutant
from runthrough.pages.model import Block, Line, Page, Shell
from runthrough.plan.steps import Kind
from runthrough.programs.description import Catalog, load_catalog
from runthrough.programs.invocation import Invocation

T = TypeVar("T")

VALUE = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|[^\s'"]+)"""

_CONTINUED = re.compile(r"[\\^`]$")
_CMDLET = re.compile(r"\(?[A-Z][a-z]+-[A-Z]")


class Row(NamedTuple):
    """A line of the page's file."""

    number: int
    text: str


@dataclass(frozen=True)
class Statement:
    """One command, over as many lines as its continuations and quotes take."""

    block: Block
    rows: tuple[Row, ...]
    shell: Shell = Shell.BASH
    invocations: tuple[Invocation, ...] = ()  # of described programs
    serves: bool = False

    @cached_property
    def text(self) -> str:
        return " ".join(_CONTINUED.sub("", row.text).strip() for row in self.rows)

    @property
    def line(self) -> int:
        return self.rows[0].number

    def flags_for(self, *roles: str) -> str:
        """A pattern for the flags that have one of these roles in the statement's programs."""
        options = (
            option.written
            for invocation in self.invocations
            for role in roles
            for option in invocation.options
            if option.flag in invocation.description.roles.get(role, ())
        )
        return f"(?:{'|'.join(map(re.escape, options)) or '(?!)'})"

    def given_for(self, *roles: str) -> Iterator[tuple[Row, re.Match[str]]]:
        """Where the plain values stand that fill these roles."""
        found = (invocation.role(role) for invocation in self.invocations for role in roles)
        for text in dict.fromkeys(value.text for value in found if value and value.known):
            yield from self.find(rf"(?<![^ =\"'])({re.escape(text)})(?![^ \"'])")

    def find(self, pattern: str) -> Iterator[tuple[Row, re.Match[str]]]:
        for row in self.rows:
            for match in re.finditer(pattern, row.text):
                yield row, match


class Source:
    def __init__(self, page: Page, random: Random, catalog: Catalog | None = None) -> None:
        self.page = page
        self._salt = random.random()
        self.analysis = analyse_page(page, catalog or load_catalog())
        systems = self.analysis.walkthrough.systems
        self.steps = list({s.block: s for route in systems for s in route.all_steps}.values())
        self.steps.sort(key=lambda step: step.block.line)
        self.commands = list(self._commands())
        self.python = [
            Statement(step.block, self.rows_of(step.block.lines))
            for step in self.steps
            if step.block.is_python and step.block.lines
        ]
        self.first_server = min((s.line for s in self.commands if s.serves), default=None)

    def rows_of(self, lines: Sequence[Line]) -> tuple[Row, ...]:
        """As the file has them. Text that is included from elsewhere is left out."""
        own = (line.number for line in lines if not line.span.path)
        return tuple(Row(n, self.page.lines[n - 1]) for n in own)

    def _commands(self) -> Iterator[Statement]:
        """Those that start with a known program, since any other line may be pasted output."""
        called = defaultdict(list)
        for invocation in self.analysis.invocations:
            called[invocation.command].append(invocation)
        worlds = self.analysis.worlds
        serving = {s.invocation.command for w in worlds for s in w.servers if s.invocation}
        for step in self.steps:
            for statement in step.statements if step.kind is Kind.COMMANDS else ():
                first, rows = statement.lines[0].text.strip(), self.rows_of(statement.lines)
                invocations = tuple(each for c in statement.commands for each in called[c])
                is_known = self.analysis.catalog.starts_command(first) or _CMDLET.match(first)
                if rows and step.parsed and (is_known or invocations):
                    is_pattern = any(invocation.elided for invocation in invocations)
                    serves = not is_pattern and not serving.isdisjoint(statement.commands)
                    yield Statement(step.block, rows, step.parsed.shell, invocations, serves)

    def after_server(self, statement: Statement) -> bool:
        return self.first_server is not None and statement.line > self.first_server

    def occurs_elsewhere(self, text: str, statement: Statement) -> bool:
        """Whether another command or client names it too, and so would disagree with a change."""
        pattern = re.compile(rf"(?<![\w.-]){re.escape(text)}(?![\w.-])")
        return any(
            s is not statement and pattern.search(s.text) for s in self.commands + self.python
        )

    def choose(self, about: str, options: Sequence[T]) -> T:
        """The same for the same word, so that each tab gets the same wrong value."""
        return Random(f"{self._salt} {about}").choice(options)

    def misspell(self, word: str) -> str:
        """The word with one letter dropped, or with two swapped."""
        spots = [
            n
            for n in range(1, len(word) - 1)
            if word[n : n + 2].isalpha() and word[n] != word[n + 1]
        ]
        if not spots:
            return word + "x"
        at = self.choose(word, spots)
        swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
        return self.choose(word, [word[:at] + word[at + 1 :], swapped])

    def rename(self, name: str) -> str:
        """A slip in the name's last part, or a name left over from an older page."""
        start = max(name.rstrip("/\\").rfind("/"), name.rfind("\\")) + 1
        stem, dot, suffix = name[start:].rstrip("/").rpartition(".")
        if not (dot and suffix.isalpha()):
            stem, dot, suffix = name[start:].rstrip("/"), "", ""
        new = self.choose(stem, [self.misspell(stem), f"{stem}-v2", f"old-{stem}"])
        return name[:start] + new + dot + suffix

    def other_number(self, number: str) -> str:
        return str(self.choose(number, [int(number) * 2 or 2, int(number) + 1]))


def replaced(kind: str, row: Row, match: re.Match[str], new: str, harmless: str = "") -> Mutant:
    """The mutant in which the match's first group, or the whole match, becomes `new`."""
    start, end = match.span(1 if match.re.groups else 0)
    return Mutant(kind, {row.number: [row.text[:start] + new + row.text[end:]]}, harmless)


def without(
    kind: str, statement: Statement, row: Row, match: re.Match[str], harmless: str = ""
) -> Mutant:
    """The mutant without the matched words, its continuations still in order."""
    rest = row.text[: match.start()] + row.text[match.end() :]
    changes = {row.number: [rest]}
    if not _CONTINUED.sub("", rest).strip():
        changes = {row.number: []}
        if row is statement.rows[-1] and len(statement.rows) > 1:
            before = statement.rows[-2]
            changes[before.number] = [_CONTINUED.sub("", before.text).rstrip()]
    return Mutant(kind, changes, harmless)
