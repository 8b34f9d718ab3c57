"""What the page says about a command: its comments, the text that leads to it, its tabs."""

import re
from bisect import bisect_left

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call
from runthrough.pages.model import Block, Line, Prose

MAX_SENTENCE = 1000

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
_ALTERNATIVE = re.compile(r"\W*(?:\w+ )?(?:or|to|by default|at most|at least|may|can)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)\s+")
_LABELS_BACK = 12
_LINES_TO_TABS = 5


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if len(sentence) <= MAX_SENTENCE]


def is_hedged(claim: re.Match[str]) -> bool:
    """Whether the sentence around a match offers a choice, and so promises nothing."""
    before, after = claim.string[: claim.start()], claim.string[claim.end() :]
    if before.count("`") % 2:
        before = before.rpartition("`")[0]
    return bool(_HEDGE.search(_ONLY_POLITE.sub("", before)) or _ALTERNATIVE.match(after))


def lead_in(analysis: PageAnalysis, block: Block) -> Prose | None:
    """The paragraph just above a block, or above the group of tabs that it opens."""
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
    is_adjacent = opening - prose.lines[-1].number <= _LINES_TO_TABS
    return prose if is_adjacent and prose.section is block.section else None


def said_of(analysis: PageAnalysis, invocation: Call) -> list[Line]:
    """Nearest first: the command's comments, its block's title and lead-in, its tabs' labels."""
    block = invocation.block
    said = invocation.command.comments[:-6:-1]
    if block.title:
        said.append(Line(block.line, block.title))
    if (prose := lead_in(analysis, block)) and len(prose.text) <= 4 * MAX_SENTENCE:
        said.append(Line(prose.line, prose.text))
    return said + [Line(tab.line, tab.label) for tab in reversed(block.tabs)]


def headings_of(block: Block) -> list[Line]:
    """Nearest first."""
    return [Line(section.line, section.title) for section in block.section.lineage()]


def bold_label(analysis: PageAnalysis, block: Block, about: re.Pattern[str]) -> Line | None:
    """The nearest line above, in the same section, that is all bold and on this subject."""
    end = bisect_left(analysis.bold_labels, block.line, key=lambda prose: prose.line)
    for prose in reversed(analysis.bold_labels[max(end - _LABELS_BACK, 0) : end]):
        is_visible = prose.tabs == block.tabs[: len(prose.tabs)]
        if is_visible and prose.section is block.section and about.search(prose.lines[0].text):
            return prose.lines[0]
    return None
