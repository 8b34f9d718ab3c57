"""Faults in what the page says: figures and names in its prose, and the output it shows."""

import re
from collections.abc import Iterator

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Row, Source, Statement, replaced
from runthrough.pages.model import Block
from runthrough.plan.steps import Kind
from runthrough.plan.trees import tree_of
from runthrough.run.outputs.matching import NUMBERED_ROWS, ROWS

_FIGURE = r"(?<![\w./:=-])(\d{1,6})(?![\w/%-]|\.\d)"
_NUMBERING = re.compile(r"\W*(?:Step |Option )?\d+[.:)] ")
_MODEL = r"(?<![\w/.:-])([A-Za-z][\w.-]+/[\w.-]*\d[\w.-]*\w)(?![\w/])"
_OTHER_DEVICE = {"CPU": "NPU", "GPU": "NPU", "NPU": "GPU"}


def plant(source: Source) -> Iterator[Mutant]:
    for statement in source.commands + source.python:
        yield from _said_about(source, statement)
    yield from _models_in_prose(source)
    for step in source.steps:
        if step.kind is Kind.TREE:
            yield from _tree(source, step.block)
        elif step.kind is Kind.OUTPUT:
            yield from _output(source, step.block)


def _said_about(source: Source, statement: Statement) -> Iterator[Mutant]:
    """A figure or a device that both a command and the words just above it give."""
    block, lines = statement.block, source.page.lines
    said = [Row(n, lines[n - 1]) for prose in block.lead_in[-1:] for n, _ in prose.lines]
    said += [Row(tab.line, lines[tab.line - 1]) for tab in block.tabs[-1:]]
    if block.section.line and block.line - block.section.line < 6:
        said.append(Row(block.section.line, lines[block.section.line - 1]))
    above = Row(statement.line - 1, lines[statement.line - 2])
    if above.text.lstrip().startswith("#") and above.number > block.line:
        said.append(above)
    for row in said:
        for match in re.finditer(_FIGURE, row.text):
            is_value = re.search(
                rf"(?:--[\w.-]+[ =]|-[td]p |\": ?|\w=){match[1]}(?![\w.])", statement.text
            )
            if is_value and not _NUMBERING.match(row.text[: match.end() + 2]):
                yield replaced("falsify-prose", row, match, source.other_number(match[1]))
        for match in re.finditer(r"\b([CGN]PU)\b", row.text):
            for command_row, given in statement.find(
                rf"{statement.flags_for('device')} ({match[1]})"
            ):
                yield replaced("change-device", command_row, given, _OTHER_DEVICE[match[1]])


def _models_in_prose(source: Source) -> Iterator[Mutant]:
    commands = " ".join(statement.text for statement in source.commands)
    for prose in source.page.prose:
        for number, _ in prose.lines if prose.text[0] != "|" else ():
            row = Row(number, source.page.lines[number - 1])
            for match in re.finditer(_MODEL, row.text):
                if re.search(rf"(?:serve|model) +{re.escape(match[1])}(?!\S)", commands):
                    other = row.text.replace(match[1], source.rename(match[1]))
                    yield Mutant("rename-in-prose", {number: [other]})


def _tree(source: Source, block: Block) -> Iterator[Mutant]:
    """Files are changed only on a page that is run: elsewhere they vary with the model."""
    root = tree_of(block)
    pending = [root] if root else []
    while pending:
        entry = pending.pop()
        pending += entry.children
        row = Row(entry.line, source.page.lines[entry.line - 1])
        match = re.search(rf"{re.escape(entry.name)}/?\s*$", row.text)
        if match and entry.name[-1].isalnum() and (entry.children or source.page.settings):
            yield replaced("change-tree", row, match, source.rename(entry.name))


def _output(source: Source, block: Block) -> Iterator[Mutant]:
    varies = directive.argument.split() if (directive := block.directive("varies")) else []
    for row in source.rows_of(block.lines):
        key = re.match(r'\s*"(\w+)":', row.text)
        reason = "the page says that this varies"
        if NUMBERED_ROWS in varies and ROWS.match(row.text):
            continue
        for match in re.finditer(r"(?<![\w.])(\d{1,9})(?!\w)", row.text):
            is_free = "numbers" in varies or (key and key[1] in varies)
            other = source.other_number(match[1])
            yield replaced("falsify-output", row, match, other, reason if is_free else "")
        if word := re.search(
            r"\b([A-Za-z]{4,})\W*$", row.text if not key else row.text.rstrip('{[ :"')
        ):
            is_free = key and key[1] in varies and word.start() > key.end()
            yield replaced(
                "falsify-output", row, word, source.misspell(word[1]), reason if is_free else ""
            )
