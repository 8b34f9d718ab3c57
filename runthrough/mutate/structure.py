"""Faults in the page around its commands: fences, labels, tabs and leftovers."""

import re
from collections.abc import Iterator
from itertools import pairwise

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Row, Source, Statement, replaced
from runthrough.pages.model import Block, Shell
from runthrough.plan.labels import routes_named

_WAITING = re.compile(r"--retry|--max-time|--connect-timeout|-Depth|timeout|retries|sleep")
_VALUE = r"(?:--[\w-]+ |\w\\?\": ?|\w = )(\d+)(?![\w.:])"


def plant(source: Source) -> Iterator[Mutant]:
    for block in (step.block for step in source.steps if step.is_run):
        if block.closed and block.end_line > block.line:
            yield from _fences(source, block)
    for statement in source.commands:
        yield from _leftovers(statement)
        yield from _other_tab(source, statement)
    yield from _unlabelled(source)


def _fences(source: Source, block: Block) -> Iterator[Mutant]:
    if block.fence:
        yield Mutant("drop-fence", {block.line: []})
        yield Mutant("drop-fence", {block.end_line: []})
    opening = Row(block.line, source.page.lines[block.line - 1])
    language = re.search(rf"(?i)({re.escape(block.language)})", opening.text)
    if language is None or not any(s.block is block for s in source.commands):
        return
    if any(s.block is block and s.serves for s in source.commands):
        yield replaced("hide-commands", opening, language, "text")
    labels = " ".join(tab.label for tab in block.tabs).lower()
    if block.shell and ("windows" in labels) != ("linux" in labels):
        yield replaced(
            "wrong-language", opening, language, "bat" if block.shell is Shell.BASH else "bash"
        )


def _leftovers(statement: Statement) -> Iterator[Mutant]:
    first = statement.rows[0]
    if statement.serves:
        yield Mutant("conflict-marker", {first.number: ["<<<<<<< HEAD", first.text]})
    for row, match in statement.given_for("source"):
        yield replaced("placeholder", row, match, "PLACEHOLDER")


def _other_tab(source: Source, statement: Statement) -> Iterator[Mutant]:
    """Changes a value in one system's tab, where a neighbouring tab has the same value."""
    groups = {tab.group for tab in statement.block.tabs if routes_named(tab.label)}
    other_tabs = " ".join(
        other.text.replace("\\", "")
        for other in source.commands
        if other.block.tabs != statement.block.tabs
        and any(t.group in groups for t in other.block.tabs)
    )
    for row, match in statement.find(_VALUE) if other_tabs else ():
        before = row.text[: match.start(1)].split()[-2:]
        if re.search(rf"\b{match[1]}\b", other_tabs) and "port" not in before[-1]:
            harmless = "it only sets how long to wait" if _WAITING.search(before[-1]) else ""
            yield replaced("change-twin", row, match, source.other_number(match[1]), harmless)
    for row, match in statement.given_for("source") if other_tabs else ():
        if match[1] in other_tabs:
            yield replaced("change-twin", row, match, source.rename(match[1]))


def _unlabelled(source: Source) -> Iterator[Mutant]:
    """Takes two tabs' markup away, and puts a plain "or" between their blocks."""
    for first, second in pairwise(source.page.blocks):
        is_pair = first.tabs and second.tabs and first.tabs[-1].group == second.tabs[-1].group
        if is_pair and first.shell is Shell.BASH and second.shell is Shell.CMD:
            lines, tab = source.page.lines, first.tabs[-1]
            later = range(second.end_line + 1, min(second.end_line + 4, len(lines) + 1))
            closing = [n for n in later if re.fullmatch(r"[:/]{3}", lines[n - 1].strip())][:1]
            dropped = [
                *range(tab.line, first.line),
                *range(first.end_line + 1, second.line),
                *closing,
            ]
            changes: dict[int, list[str]] = {number: [] for number in dropped}
            if first.end_line + 1 in changes and tab is not second.tabs[-1]:
                yield Mutant("drop-labels", changes | {first.end_line + 1: ["", "or", ""]})
