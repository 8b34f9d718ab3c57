"""Plants faults in what the page says: figures and names in its prose, and the output it shows."""

import re
from collections.abc import Iterator

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Source
from runthrough.mutate.targets import Row, Target, find_in
from runthrough.pages.model import Block
from runthrough.pages.spans import Span
from runthrough.plan.steps import Kind, Step
from runthrough.plan.trees import tree_of
from runthrough.run.outputs.matching import NUMBERED_ROWS, ROWS

_FIGURE = r"(?<![\w./:=-])(\d{1,6})(?![\w/%-]|\.\d)"
_NUMBERING = re.compile(r"\W*(?:Step |Option )?\d+[.:)] ")
_MODEL = r"(?<![\w/.:-])([A-Za-z][\w.-]+/[\w.-]*\d[\w.-]*\w)(?![\w/])"
_VARIES = "the page says that this varies"
_OTHER_DEVICE = {"CPU": "NPU", "GPU": "NPU", "NPU": "GPU"}


def plant(source: Source) -> Iterator[Mutant]:
    for target in source.commands + source.python:
        yield from _said_about(source, target)
    yield from _models_in_prose(source)
    for step in source.steps:
        if step.kind is Kind.TREE:
            yield from _tree(source, step.block)
        elif step.kind is Kind.OUTPUT:
            yield from _output(source, step)


def _said_about(source: Source, target: Target) -> Iterator[Mutant]:
    """Changes a figure or a device that both a command and the words just above it give."""
    for row in _rows_about(source, target):
        for span, figure in find_in(row, _FIGURE):
            setting = rf"(?:--[\w.-]+[ =]|-[td]p |\": ?|\w=){figure}(?![\w.])"
            is_numbering = _NUMBERING.match(row.text[: span.end_column + 1])
            if re.search(setting, target.text) and not is_numbering:
                yield source.replace("falsify-prose", span, source.other_number(figure))
        for _, value in target.flags_for("device"):
            if value and value.raw in _OTHER_DEVICE and re.search(rf"\b{value.raw}\b", row.text):
                yield source.replace("change-device", value.span, _OTHER_DEVICE[value.raw])


def _rows_about(source: Source, target: Target) -> list[Row]:
    """Returns the lead-in, the tab's label, a near heading, and a comment above the target."""
    block = target.block
    numbers = [line.number for prose in block.lead_in[-1:] for line in prose.lines]
    numbers += [tab.line for tab in block.tabs[-1:]]
    if block.section.line and block.line - block.section.line < 6:
        numbers.append(block.section.line)
    comments = [each.number for command in target.commands[:1] for each in command.comments]
    numbers += [number for number in comments if number == target.line - 1]
    return [source.row(number) for number in numbers]


def _models_in_prose(source: Source) -> Iterator[Mutant]:
    commands = " ".join(target.text for target in source.commands)
    for prose in source.page.prose:
        for number, _ in prose.lines if prose.text[0] != "|" else ():
            row = source.row(number)
            for match in re.finditer(_MODEL, row.text):
                if re.search(rf"(?:serve|model) +{re.escape(match[1])}(?!\S)", commands):
                    other = row.text.replace(match[1], source.rename(match[1]))
                    yield Mutant("rename-in-prose", {number: [other]})


def _tree(source: Source, block: Block) -> Iterator[Mutant]:
    """Renames a folder, or a file if the page is run: elsewhere files vary with the model."""
    root = tree_of(block)
    pending = [root] if root else []
    while pending:
        entry = pending.pop()
        pending += entry.children
        if entry.name[-1].isalnum() and (entry.children or source.page.settings):
            for span, _ in find_in(source.row(entry.line), rf"({re.escape(entry.name)})/?\s*$"):
                yield source.replace("change-tree", span, source.rename(entry.name))


def _output(source: Source, step: Step) -> Iterator[Mutant]:
    varies = step.varies
    patterns = [re.compile(item[1:-1]) for item in varies if item.startswith("/")]
    for row in source.rows_of(step.block.lines):
        if NUMBERED_ROWS in varies and ROWS.match(row.text):
            continue
        key = re.match(r'\s*"(\w+)":', row.text)
        value_start = key.end() if key and key[1] in varies else len(row.text)
        varying = [range(value_start, len(row.text))]
        varying += [range(*found.span()) for each in patterns for found in each.finditer(row.text)]
        for span, number in find_in(row, r"(?<![\w.])(\d{1,9})(?!\w)"):
            harmless = _VARIES if "numbers" in varies or _is_within(span, varying) else ""
            yield source.replace("falsify-output", span, source.other_number(number), harmless)
        for span, word in find_in(row, r"\b([A-Za-z]{4,})\W*$"):
            harmless = _VARIES if _is_within(span, varying) else ""
            yield source.replace("falsify-output", span, source.misspell(word), harmless)


def _is_within(span: Span, offsets: list[range]) -> bool:
    return any(span.column - 1 in each for each in offsets)
