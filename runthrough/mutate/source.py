"""Finds a page's targets, makes mutants that edit them, and chooses wrong values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import TypeVar

from runthrough.check.analysis import analyse_page
from runthrough.mutate.mutant import Mutant
from runthrough.mutate.targets import Flag, Row, Target
from runthrough.pages.model import Line, Page
from runthrough.pages.spans import Span
from runthrough.plan.steps import Kind
from runthrough.programs.catalog import Catalog, load_catalog
from runthrough.syntax.syntax import CONTINUATIONS

T = TypeVar("T")

_CMDLET = re.compile(r"\(?[A-Z][a-z]+-[A-Z]")


class Source:
    def __init__(self, page: Page, random: Random, catalog: Catalog | None = None) -> None:
        self.page = page
        self._salt = random.random()
        self._analysis = analyse_page(page, catalog or load_catalog())
        systems = self._analysis.walkthrough.systems
        self.steps = list({s.block: s for route in systems for s in route.all_steps}.values())
        self.steps.sort(key=lambda step: step.block.line)
        self.commands = list(self._shell_targets())
        self.python = [
            Target(step.block, rows)
            for step in self.steps
            if step.block.is_python and (rows := self.rows_of(step.block.lines))
        ]
        self.first_server = min((each.line for each in self.commands if each.serves), default=None)

    def row(self, number: int) -> Row:
        return Row(number, self.page.lines[number - 1])

    def rows_of(self, lines: Sequence[Line]) -> tuple[Row, ...]:
        """Returns the lines as the file has them, without those included from other files."""
        return tuple(self.row(line.number) for line in lines if not line.span.path)

    def _shell_targets(self) -> Iterator[Target]:
        """Yields the statements that start with a known program. Any other may be pasted output."""
        analysis, calls = self._analysis, defaultdict(list)
        for invocation in analysis.invocations:
            calls[invocation.command].append(invocation)
        serving = {s.invocation.command for w in analysis.worlds for s in w.servers if s.invocation}
        for step in self.steps:
            for statement in step.statements if step.kind is Kind.COMMANDS else ():
                first, rows = statement.lines[0].text.strip(), self.rows_of(statement.lines)
                commands = tuple(statement.commands)
                invocations = tuple(each for command in commands for each in calls[command])
                is_known = analysis.catalog.starts_command(first) or _CMDLET.match(first)
                if rows and step.parsed and (is_known or invocations):
                    is_sketch = any(invocation.elided for invocation in invocations)
                    serves = not is_sketch and not serving.isdisjoint(commands)
                    yield Target(step.block, rows, step.parsed.shell, commands, invocations, serves)

    def follows_server(self, target: Target) -> bool:
        return self.first_server is not None and target.line > self.first_server

    def occurs_elsewhere(self, text: str, target: Target) -> bool:
        """Tells whether another target has this text too, and so would disagree with a change."""
        pattern = re.compile(rf"(?<![\w.-]){re.escape(text)}(?![\w.-])")
        others = (each for each in self.commands + self.python if each is not target)
        return any(pattern.search(each.text) for each in others)

    # Edits. Each changes nothing if its place is in another file, or spans lines.

    def replace(self, kind: str, span: Span, new: str, harmless: str = "") -> Mutant:
        if span.path or span.line != span.end_line:
            return Mutant(kind, {})
        text = self.row(span.line).text
        changed = text[: span.column - 1] + new + text[span.end_column - 1 :]
        return Mutant(kind, {span.line: [changed]}, harmless)

    def remove_flag(self, kind: str, target: Target, flag: Flag, harmless: str = "") -> Mutant:
        """Removes a flag with its value, and the line too if nothing else is on it."""
        span = flag.word.span.to((flag.value or flag.word).span)
        if span.path or span.line != span.end_line:
            return Mutant(kind, {})
        text, mark = self.row(span.line).text, CONTINUATIONS[target.shell]
        rest = text[: span.column - 1].removesuffix(" ") + text[span.end_column - 1 :]
        if rest.strip() not in ("", mark):
            return Mutant(kind, {span.line: [rest]}, harmless)
        changes: dict[int, list[str]] = {span.line: []}
        if not rest.strip():  # The line above now ends the command.
            changes[span.line - 1] = [self.row(span.line - 1).text.removesuffix(mark).rstrip()]
        return Mutant(kind, changes, harmless)

    # Wrong values

    def choose(self, about: str, options: Sequence[T]) -> T:
        """Chooses alike for the same text, so that each tab gets the same wrong value."""
        return Random(f"{self._salt} {about}").choice(options)

    def misspell(self, word: str) -> str:
        """Returns the word with one letter dropped, or with two swapped."""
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
        """Returns the name with a typo in its last part, or as an older page might have had it."""
        start = max(name.rstrip("/\\").rfind("/"), name.rfind("\\")) + 1
        stem, dot, suffix = name[start:].rstrip("/").rpartition(".")
        if not (dot and suffix.isalpha()):
            stem, dot, suffix = name[start:].rstrip("/"), "", ""
        new = self.choose(stem, [self.misspell(stem), f"{stem}-v2", f"old-{stem}"])
        return name[:start] + new + dot + suffix

    def other_number(self, number: str) -> str:
        return str(self.choose(number, [int(number) * 2 or 2, int(number) + 1]))
