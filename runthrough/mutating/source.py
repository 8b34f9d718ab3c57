"""A page's text, cut into the pieces that faults are planted in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple

from runthrough.mutating.mutant import Mutant
from runthrough.pages.model import Block, Page, Shell
from runthrough.programs.description import load_catalog
from runthrough.walkthrough.transcripts import transcript_of

VALUE = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|[^\s'"]+)"""

_CONTINUED = re.compile(r"[\\^`]$")
_CMDLET = re.compile(r"\(?[A-Z][a-z]+-[A-Z]")
_SERVES = re.compile(r"\bvllm serve\b|vllm-openai\S* +\S|--rest_port\b")


class Row(NamedTuple):
    """A line of the page's file."""

    number: int
    text: str


@dataclass(frozen=True)
class Statement:
    """One command, over as many lines as its continuations and quotes take."""

    block: Block
    rows: tuple[Row, ...]

    @cached_property
    def text(self) -> str:
        return " ".join(_CONTINUED.sub("", row.text).strip() for row in self.rows)

    @property
    def line(self) -> int:
        return self.rows[0].number

    @property
    def shell(self) -> Shell:
        return self.block.shell or Shell.BASH

    @property
    def serves(self) -> bool:
        return _SERVES.search(self.text) is not None and "..." not in self.text

    def find(self, pattern: str) -> Iterator[tuple[Row, re.Match[str]]]:
        for row in self.rows:
            for match in re.finditer(pattern, row.text):
                yield row, match


class Source:
    def __init__(self, page: Page, random: Random) -> None:
        self.page = page
        self.random = random
        self.commands = [
            s for block in page.blocks if block.is_commands for s in self._split(block)
        ]
        self.python = [
            Statement(b, self.rows_of(b)) for b in page.blocks if b.is_python and b.lines
        ]
        self.first_server = min((s.line for s in self.commands if s.serves), default=None)

    def rows_of(self, block: Block) -> tuple[Row, ...]:
        """Its lines as the file has them. Text that is included from elsewhere is left out."""
        rows = (Row(n, self.page.lines[n - 1]) for n, _ in block.lines)
        return tuple(
            r for r, line in zip(rows, block.lines, strict=True) if r.text.endswith(line.text)
        )

    def _split(self, block: Block) -> Iterator[Statement]:
        commands = dict(transcript_of(block).commands)
        rows: list[Row] = []
        for row in self.rows_of(block):
            text = commands.get(row.number, "").strip()
            if rows or load_catalog().starts_command(text) or _CMDLET.match(text):
                rows.append(row)
                in_quote = sum(r.text.count("'") for r in rows) % 2 and "'{" in "".join(
                    r.text for r in rows
                )
                if not in_quote and not _CONTINUED.search(row.text):
                    yield Statement(block, tuple(rows))
                    rows = []

    def after_server(self, statement: Statement) -> bool:
        return self.first_server is not None and statement.line > self.first_server

    def occurs_elsewhere(self, text: str, statement: Statement) -> bool:
        """Whether another command or client names it too, and so would disagree with a change."""
        pattern = re.compile(rf"(?<![\w.-]){re.escape(text)}(?![\w.-])")
        return any(
            s is not statement and pattern.search(s.text) for s in self.commands + self.python
        )

    def misspell(self, word: str) -> str:
        """The word with one letter dropped, or with two swapped."""
        spots = [
            n
            for n in range(1, len(word) - 1)
            if word[n : n + 2].isalpha() and word[n] != word[n + 1]
        ]
        if not spots:
            return word + "x"
        at = self.random.choice(spots)
        swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
        return self.random.choice([word[:at] + word[at + 1 :], swapped])

    def rename(self, name: str) -> str:
        """A slip in the name's last part, or a name left over from an older page."""
        start = max(name.rstrip("/\\").rfind("/"), name.rfind("\\")) + 1
        stem, dot, suffix = name[start:].rstrip("/").rpartition(".")
        if not (dot and suffix.isalpha()):
            stem, dot, suffix = name[start:].rstrip("/"), "", ""
        new = self.random.choice([self.misspell(stem), f"{stem}-v2", f"old-{stem}"])
        return name[:start] + new + dot + suffix

    def other_number(self, number: str) -> str:
        return str(self.random.choice([int(number) * 2 or 2, int(number) + 1]))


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
