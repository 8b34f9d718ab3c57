"""A target is one shell statement or one Python block, in which faults are planted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import Span
from runthrough.programs.invocation import Invocation
from runthrough.syntax.syntax import CONTINUATIONS, Command, Word

_FLAG = re.compile(r"--?[A-Za-z][\w.-]*(?:=|$)")


class Row(NamedTuple):
    """This is a whole line of the page's file."""

    number: int
    text: str


class Flag(NamedTuple):
    word: Word
    value: Word | None  # the next word, unless the flag is known to take none


@dataclass(frozen=True)
class Target:
    block: Block
    rows: tuple[Row, ...]
    shell: Shell = Shell.BASH
    commands: tuple[Command, ...] = ()  # none for Python
    invocations: tuple[Invocation, ...] = ()  # of described programs
    serves: bool = False

    @property
    def line(self) -> int:
        return self.rows[0].number

    @cached_property
    def words(self) -> list[Word]:
        """These are in page order, and include assigned values and redirections' targets."""
        words = [word for command in self.commands for word in command.words]
        words += (each.value for command in self.commands for each in command.assignments)
        words += (each.target for command in self.commands for each in command.redirections)
        return sorted(words, key=lambda word: word.start)

    @cached_property
    def text(self) -> str:
        """This is the target on one line, without comments and continuations."""
        if not self.commands:
            return " ".join(row.text.strip() for row in self.rows)
        here = [line.text for command in self.commands for line in command.here_text or ()]
        return " ".join([*(word.raw for word in self.words), *here]).replace("\n", " ")

    def continuations(self) -> Iterator[Span]:
        """Yields each continuation mark that follows a space."""
        mark = f" {CONTINUATIONS[self.shell]}\n"
        for word, following in pairwise(self.words):
            if (at := word.source.text.find(mark, word.end, following.start)) >= 0:
                yield word.source.part(at + 1, at + 2)

    def flags(self) -> Iterator[Flag]:
        options = [option for each in self.invocations for option in each.options]
        described = {option.word.word.start for option in options}
        with_value = {option.word.word.start for option in options if option.values}
        for command in self.commands:
            for word, following in pairwise([*command.words[1:], None]):
                if word is None or not _FLAG.match(word.raw):
                    continue
                if word.start in described:
                    has_value = word.start in with_value
                else:
                    has_value = following is not None and not following.raw.startswith("-")
                yield Flag(word, following if has_value and "=" not in word.raw else None)

    def flags_for(self, *roles: str) -> Iterator[Flag]:
        """Yields the flags that have one of these roles in the target's programs."""
        options = (
            o for each in self.invocations for role in roles for o in each.role_options(role)
        )
        starts = {option.word.word.start for option in options}
        return (flag for flag in self.flags() if flag.word.start in starts)

    def values_for(self, *roles: str) -> Iterator[tuple[Span, str]]:
        """Yields the place and the text of each value that has one of these roles."""
        values = (invocation.role(role) for invocation in self.invocations for role in roles)
        for text in dict.fromkeys(value.text for value in values if value and value.known):
            yield from self.find(rf"(?<![^ =\"'])({re.escape(text)})(?![^ \"'])")

    def find(self, pattern: str) -> Iterator[tuple[Span, str]]:
        """Yields the place and the text of the pattern's group, wherever it is not in a comment."""
        comments = {c.number: c.span.column for each in self.commands for c in each.comments}
        for row in self.rows:
            code = row.text[: comments[row.number] - 1] if row.number in comments else row.text
            yield from find_in(Row(row.number, code), pattern)


def find_in(row: Row, pattern: str) -> Iterator[tuple[Span, str]]:
    for found in re.finditer(pattern, row.text):
        yield Span(row.number, found.start(1) + 1, row.number, found.end(1) + 1), found[1]


def find_in_word(word: Word, pattern: str) -> Iterator[tuple[Span, str]]:
    return ((word.part(*found.span(1)), found[1]) for found in re.finditer(pattern, word.raw))
