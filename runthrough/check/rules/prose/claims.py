"""Pairs what the text claims with the facts of the commands that it is about."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.rules.wording import is_hedged, lead_in, sentences
from runthrough.pages.model import Block, Prose, Tab
from runthrough.pages.spans import Located, Span

AGREE = "make the text and the command agree"

_MAX_FACTS = 50


class Fact(NamedTuple):
    line: int
    value: str
    block: Block
    span: Span

    @classmethod
    def at(cls, where: Located, block: Block, value: object) -> "Fact":
        return cls(where.span.page_line, str(value), block, where.span)


class Passage(NamedTuple):
    """A passage is a heading, a tab's label, a paragraph or a comment."""

    line: int
    text: str  # in lower case
    introduced: range  # the lines of the commands to which it leads straight, if any
    section: range  # the other lines that it may be about
    tabs: tuple[Tab, ...] = ()


class Claim(NamedTuple):
    """A claim is a firm sentence that matches a pattern."""

    line: int
    matches: list[re.Match[str]]
    is_last: bool  # in its passage


@once_per_page
def passages(analysis: PageAnalysis) -> list[Passage]:
    page, nowhere = analysis.page, range(0)
    starts = [section.line for section in page.sections]
    ends = dict(zip([0, *starts], [*starts, len(page.lines) + 1], strict=True))
    leads: dict[Prose | Tab, range] = {}
    for block in page.blocks:
        prose = lead_in(analysis, block)
        owners: list[Prose | Tab] = (
            [prose] if prose and prose.text.rstrip("*").endswith(":") else []
        )
        for owner in (*owners, *block.tabs):
            leads[owner] = range(
                leads[owner].start if owner in leads else block.line, block.end_line + 1
            )
    found = [Passage(s.line, s.title, nowhere, range(s.line, ends[s.line])) for s in page.sections]
    found += (
        Passage(tab.line, tab.label, leads[tab], nowhere) for tab in page.tabs if tab in leads
    )
    for prose in page.prose:
        if not prose.text.startswith("|"):
            section = range(prose.section.line, ends[prose.section.line])
            found.append(
                Passage(prose.line, prose.text, leads.get(prose, nowhere), section, prose.tabs)
            )
    for block, command in analysis.commands:
        own, rest = (
            range(command.line, command.end_line + 1),
            range(command.line, block.end_line + 1),
        )
        found += (Passage(number, text, own, rest, block.tabs) for number, text in command.comments)
    return [passage._replace(text=passage.text.lower()) for passage in found]


def claims(passage: Passage, pattern: re.Pattern[str]) -> Iterator[Claim]:
    parts = sentences(passage.text)
    for sentence in parts:
        matches = list(pattern.finditer(sentence))
        if matches and not any(map(is_hedged, matches)):
            offset = passage.text.find(sentence) + matches[0].start()
            line = passage.line + passage.text.count("\n", 0, offset)
            yield Claim(line, matches, sentence is parts[-1])


def facts_about(passage: Passage, claim: Claim, facts: list[Fact]) -> list[Fact]:
    """Only the last sentence of a paragraph is about the very block that follows."""
    introduced = facts_within(passage, passage.introduced, facts) if claim.is_last else []
    return introduced or facts_within(passage, passage.section, facts)


def facts_within(passage: Passage, lines: range, facts: list[Fact]) -> list[Fact]:
    """Returns the facts on these lines, except those in a tab beside the passage's own."""
    own_tabs = {tab.group: tab for tab in passage.tabs}
    start, stop = (bisect_left(facts, n, key=lambda f: f.line) for n in (lines.start, lines.stop))
    return [
        fact
        for fact in facts[start : min(stop, start + _MAX_FACTS)]
        if all(own_tabs.get(tab.group, tab) is tab for tab in fact.block.tabs)
    ]
