"""Finds what a page says about a command.

A label is a heading, a tab, a block's title, a bold line or a caption of a few words. Any rule may
read labels. Sentences are running prose, which only a rule that warns may read.
"""

import re
from bisect import bisect_left

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call
from runthrough.pages.model import Block, Prose
from runthrough.pages.spans import Line

_MAX_SENTENCE = 1000
_MAX_CAPTION_WORDS = 3
_MAX_COMMENTS = 5
_MAX_LINES_TO_TABS = 5
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)\s+")
_HEDGE = re.compile(
    r"""\b(?:can|may|might|could|if|try|defaults?|e\.g|such\ as|or|increas\w+|reduc\w+|up\ to|than
    |at\ least|at\ most|recommend\w*|typical\w*|usual\w*|instead|between|range|chang\w+|adjust\w*
    |replac\w+|other|also|in\ case|when|depend\w*|not|cannot|without|requires?|needs?|supports?
    |supported|add|optional\w*|max|maximum|limit\w*|like|higher|lower|more|less)\b""",
    re.IGNORECASE | re.VERBOSE,
)
# These hold a word of doubt, and yet introduce the command as firmly as "run this".
_ONLY_POLITE = re.compile(
    r"""`[^`]*`|max.concurrency|\bwhen\ [\w ]{1,30},
    |\byou\ can\ (?:also\ )?(?=deploy|launch|run|serve|start|benchmark|send)""",
    re.IGNORECASE | re.VERBOSE,
)
_OFFERS_MORE = re.compile(r"\W*(?:\w+ )?(?:or|to|by default|at most|at least|may|can)\b")


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if len(sentence) <= _MAX_SENTENCE]


def is_hedged(claim: re.Match[str]) -> bool:
    """Says whether the sentence around a match offers a choice, and so promises nothing."""
    before, after = claim.string[: claim.start()], claim.string[claim.end() :]
    if before.count("`") % 2:
        before = before.rpartition("`")[0]
    return bool(_HEDGE.search(_ONLY_POLITE.sub("", before)) or _OFFERS_MORE.match(after))


def lead_in(analysis: PageAnalysis, block: Block) -> Prose | None:
    """Returns the paragraph just above a block, or above the group of tabs that it opens."""
    if block.lead_in:
        return block.lead_in[-1]
    previous = analysis.previous_block.get(block)
    if not block.tabs or (previous and previous.tabs == block.tabs):
        return None
    opening = analysis.group_lines[block.tabs[-1].group]
    index = bisect_left(analysis.page.prose, opening, key=lambda prose: prose.line) - 1
    if index < 0:
        return None
    prose = analysis.page.prose[index]
    is_adjacent = opening - prose.lines[-1].number <= _MAX_LINES_TO_TABS
    return prose if is_adjacent and prose.section is block.section else None


def introductions(analysis: PageAnalysis, call: Call) -> list[Line]:
    """Returns the command's comments, and its block's title, lead-in and tabs, nearest first."""
    block = call.block
    said = call.command.comments[::-1][:_MAX_COMMENTS]
    if block.title:
        said.append(Line.at(block.opening.span, block.title))
    if (prose := lead_in(analysis, block)) and len(prose.text) <= 4 * _MAX_SENTENCE:
        said.append(Line.at(prose.span, prose.text))
    return said + [Line.at(tab.span, tab.label) for tab in reversed(block.tabs)]


def captions(analysis: PageAnalysis, call: Call) -> list[Line]:
    """Returns those of a command's introductions that are labels."""
    block = call.block
    named = {block.title, *(tab.label for tab in block.tabs)}
    return [
        said
        for said in introductions(analysis, call)
        if said.text in named or is_bold(said.text) or _is_short(said.text)
    ]


def headings(block: Block) -> list[Line]:
    """Returns the headings above a block, nearest first."""
    return [Line.at(each.span, each.title) for each in block.section.lineage() if each.line]


def is_bold(text: str) -> bool:
    return text.startswith("**") and text.rstrip(":").endswith("**")


def _is_short(text: str) -> bool:
    return len(text.lstrip("# ").split()) <= _MAX_CAPTION_WORDS
