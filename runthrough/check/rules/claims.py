"""Pairs what the text claims with the facts of the commands that it is about."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.rules.statements import is_hedged, lead_in, sentences
from runthrough.pages.model import Block, Prose, Tab
from runthrough.pages.spans import Located, Span

_MOST_FACTS = 50
AGREE = "make the text and the command agree"


class Fact(NamedTuple):
    line: int
    values: tuple[str, ...]
    block: Block
    span: Span

    @classmethod
    def at(cls, where: Located, block: Block, *values: object) -> "Fact":
        return cls(where.span.page_line, tuple(map(str, values)), block, where.span)


class Statement(NamedTuple):
    """A piece of text, and the lines that it may be about: the narrowest with facts counts."""

    line: int
    text: str  # in lower case
    spans: list[tuple[int, int]]
    tabs: tuple[Tab, ...]
    is_label: bool = False  # a comment or a tab's label, all of which is about its command


@once_per_page
def statements_of(analysis: PageAnalysis) -> list[Statement]:
    page = analysis.page
    starts = [section.line for section in page.sections]
    ends = dict(zip([0, *starts], [*starts, len(page.lines) + 1], strict=True))
    spans: dict[Prose | Tab, tuple[int, int]] = {}
    for block in page.blocks:
        prose = lead_in(analysis, block)
        leads: list[Prose | Tab] = [prose] if prose and prose.text.rstrip("*").endswith(":") else []
        for owner in [*leads, *block.tabs]:
            spans[owner] = (spans.get(owner, (block.line,))[0], block.end_line)
    found = [Statement(s.line, s.title, [(s.line, ends[s.line])], ()) for s in page.sections]
    found += [Statement(t.line, t.label, [spans[t]], (), True) for t in page.tabs if t in spans]
    for prose in page.prose:
        if prose.text[0] != "|":
            own = [spans[prose]] if prose in spans else []
            section = (prose.section.line, ends[prose.section.line])
            found.append(Statement(prose.line, prose.text, [*own, section], prose.tabs))
    for block, script in analysis.scripts:
        for command in script.commands:
            below = [(command.line, command.end_line), (command.line, block.end_line)]
            found += [Statement(n, text, below, block.tabs, True) for n, text in command.comments]
    return [statement._replace(text=statement.text.lower()) for statement in found]


def facts_about(statement: Statement, facts: list[Fact], is_last: bool = True) -> list[Fact]:
    """Only the last sentence of a paragraph is about the very block that follows."""
    chosen = {tab.group: tab for tab in statement.tabs}
    for start, end in statement.spans if is_last or statement.is_label else statement.spans[-1:]:
        first = bisect_left(facts, (start,))
        inside = [
            fact
            for fact in facts[first : min(bisect_left(facts, (end + 1,)), first + _MOST_FACTS)]
            if all(chosen.get(tab.group, tab) is tab for tab in fact.block.tabs)
        ]
        if inside:
            return inside
    return []


def claims(
    statement: Statement, pattern: re.Pattern[str]
) -> Iterator[tuple[int, list[re.Match[str]], bool]]:
    """Each firm sentence that matches: its line, its matches, and whether it is the last."""
    parts = sentences(statement.text)
    for sentence in parts:
        matches = list(pattern.finditer(sentence))
        if matches and not any(map(is_hedged, matches)):
            offset = statement.text.find(sentence) + matches[0].start()
            line = statement.line + statement.text.count("\n", 0, offset)
            yield line, matches, sentence is parts[-1]
