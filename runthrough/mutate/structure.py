"""Plants faults in the page around its commands: fences, labels, tabs and leftovers."""

import re
from collections.abc import Iterator
from itertools import pairwise

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Source
from runthrough.mutate.targets import Target, find_in
from runthrough.pages.model import Block, Shell
from runthrough.plan.labels import routes_named

_WAITING = re.compile(r"--retry|--max-time|--connect-timeout|-Depth|timeout|retries|sleep")
_SETTING = r"(?:--[\w-]+ |\w\\?\": ?|\w = )(\d+)(?![\w.:])"


def plant(source: Source) -> Iterator[Mutant]:
    for block in (step.block for step in source.steps if step.is_run):
        if block.closed and block.end_line > block.line:
            yield from _fences(source, block)
    for target in source.commands:
        yield from _leftovers(source, target)
        yield from _other_tab(source, target)
    yield from _unlabelled(source)


def _fences(source: Source, block: Block) -> Iterator[Mutant]:
    if block.fence:
        yield Mutant("drop-fence", {block.line: []})
        yield Mutant("drop-fence", {block.end_line: []})
    opening = source.row(block.line)
    language = next(find_in(opening, rf"(?i)({re.escape(block.language)})"), None)
    targets = [each for each in source.commands if each.block is block]
    if language is None or not targets:
        return
    if any(each.serves for each in targets):
        yield source.replace("hide-commands", language[0], "text")
    labels = " ".join(tab.label for tab in block.tabs).lower()
    if block.shell and ("windows" in labels) != ("linux" in labels):
        other = "bat" if block.shell is Shell.BASH else "bash"
        yield source.replace("wrong-language", language[0], other)


def _leftovers(source: Source, target: Target) -> Iterator[Mutant]:
    first = target.rows[0]
    if target.serves:
        yield Mutant("conflict-marker", {first.number: ["<<<<<<< HEAD", first.text]})
    for span, _ in target.values_for("source"):
        yield source.replace("placeholder", span, "PLACEHOLDER")


def _other_tab(source: Source, target: Target) -> Iterator[Mutant]:
    """Changes a value in one system's tab, where a neighbouring tab has the same value."""
    groups = {tab.group for tab in target.block.tabs if routes_named(tab.label)}
    other_tabs = " ".join(
        row.text.replace("\\", "")
        for other in source.commands
        if other.block.tabs != target.block.tabs
        and any(tab.group in groups for tab in other.block.tabs)
        for row in other.rows
    )
    for span, number in target.find(_SETTING) if other_tabs else ():
        name = source.row(span.line).text[: span.column - 1].split()[-1]
        if re.search(rf"\b{number}\b", other_tabs) and "port" not in name:
            harmless = "it only sets how long to wait" if _WAITING.search(name) else ""
            yield source.replace("change-twin", span, source.other_number(number), harmless)
    for span, model in target.values_for("source"):
        if model in other_tabs:
            yield source.replace("change-twin", span, source.rename(model))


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
