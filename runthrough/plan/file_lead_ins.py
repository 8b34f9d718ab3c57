"""The lead-ins that name a file. docs/reference/blocks.md lists them for authors."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from runthrough.pages.model import Block, Page
from runthrough.plan.lead_ins import MAX_PARAGRAPHS, last_paragraph, sentences_of

FILE_NAME = r"(?:[\w.~-]*/)*(?:\w[\w.-]*\.[A-Za-z]\w*|\.[A-Za-z][\w.-]*\w|[A-Z][a-z]+file)"
_MAY_NAME_FILE = re.compile(r"\.[A-Za-z]|[a-z]file")  # a quick test, which most paragraphs fail
_NAME = re.compile(rf"(?<![^\s(])(?!e\.g|i\.e){FILE_NAME}(?![\w/(])")


class Intent(Enum):
    """What a sentence says of a file."""

    SAVE = auto()  # "Save this as `app.py`", "in a file called `app.py`", or the name alone
    ADD = auto()  # "Add this to `app.py`"
    CHANGE = auto()  # "Update `app.py`"
    SHOW = auto()  # "In `app.py`:", "`app.py` should look like this"
    MENTION = auto()  # anything else, such as "Here is `app.py`" or "Write a test for `app.py`"


class Mention(NamedTuple):
    name: str
    intent: Intent
    is_near: bool = True  # false above the block's last paragraph


# These two are matched against the words before a file's name.
_SAVES = re.compile(
    r"(?:^\W*(?:file(?:name)?: )?"
    r"|\b(?:an?|another|create|replace the contents? of)(?: (?!(?:for|from|in|of|to) )\w+){0,3},? "
    r"|\b(?:save|put|paste|write|copy|place) (?:\w+ ){0,5}?(?:as|in|into|to) (?:the |your )?"
    r"(?:file )?)$"
)
_IN = re.compile(r"\b(?:in|into|inside|to|(?:top|end|bottom) of) (?:\S+ ){0,3}$")
# These two are matched against the words after it.
_HOLDS = re.compile(r"(?: file)? (?:should|must|now|looks|contains|reads)\b")
_WITH_CONTENT = re.compile(r".* with the following content")

_ORDER = r"(?:^[\W\d]*|, |\b(?:and|by|first|just|let's|next|now|then|(?:we|you)\S*(?: \w+){0,3}) )"
_ADDS = re.compile(rf"{_ORDER}(?:add|append|insert)(?:ing)?\b")
_CHANGES = re.compile(rf"{_ORDER}(?:change|edit|modify|open(?! an? )|replace|update)\b")
_PROGRAM_WRITES = re.compile(
    r"\b(?:creates|generate[sd]?|produces?|saves|writes|downloads?|(?:is|are|be) \w+ed"
    r"|(?<!we )(?<!you )will|you\S*(?: \w+)? (?:see|get|find|have)(?! to))\b"
)
_SAVES_WHAT_IS_ABOVE = re.compile(
    r"\b(?:save|put|paste|copy) (?:this|it|that|the (?:\w+ )?above)\b"
)
_RUNS_WHAT_IS_ABOVE = re.compile(
    r"\b(?:run|start|serve) (?:it|this|(?:the|your) (?:app\w*|server|script|program|example))\b"
)
_LINES = re.compile(r"\b(?:this|these|following)(?: \w+)?(?: lines?)? (?:to|in)\b")
_YOUR_SETTINGS = re.compile(r"\b(?:to|in) your (?:\w+ )?(?:settings?|config\w*|file|code|app\w*)\b")


def mentions_around(block: Block, page: Page) -> Iterator[Mention]:
    """Yields the files that the text around a block names, the nearest first."""
    paragraphs = [prose.text for prose in block.lead_in[-MAX_PARAGRAPHS:]]
    if _opens_section(block, page):
        paragraphs.insert(0, block.section.title)
    for distance, paragraph in enumerate(reversed(paragraphs)):
        sentences = sentences_of(paragraph) if _MAY_NAME_FILE.search(paragraph) else []
        for sentence in reversed(sentences):
            is_last = distance == 0 and sentence is sentences[-1]
            for name, intent in _mentions_in(sentence):
                if is_last or intent in (Intent.SAVE, Intent.ADD, Intent.CHANGE):
                    yield Mention(name, intent, is_near=distance == 0)
    if not block.is_commands:
        yield from _saved_below(block, page)


def intent_of_lead_in(block: Block) -> Intent:
    """Returns what the last sentence says to do with a block that names its own file."""
    sentence = "".join(last_paragraph(block)[-1:])
    if any(intent is Intent.SAVE for _, intent in _mentions_in(sentence)):
        return Intent.SAVE
    return _edit_in(sentence.lower()) or Intent.SAVE


def says_to_edit_unnamed_file(block: Block) -> bool:
    """Whether the last sentence is like "Add this to your settings"."""
    sentence = "".join(last_paragraph(block)[-1:]).lower()
    return bool(_edit_in(sentence) and _YOUR_SETTINGS.search(sentence))


def file_to_add_lines_to(block: Block) -> str | None:
    """Reads a last sentence like "Add these lines to `.gitignore`"."""
    sentence = "".join(last_paragraph(block)[-1:])
    names = (name for name, intent in _mentions_in(sentence) if intent is Intent.ADD)
    return next(names, None) if _LINES.search(sentence) else None


def says_to_run_it(block: Block) -> bool:
    """Whether the lead-in is like "Run it:" or "Start the server:"."""
    return _RUNS_WHAT_IS_ABOVE.search(" ".join(last_paragraph(block)).lower()) is not None


def _opens_section(block: Block, page: Page) -> bool:
    index = bisect_right(page.blocks, block.section.line, key=lambda each: each.line)
    return page.blocks[index : index + 1] == [block]


def _saved_below(block: Block, page: Page) -> Iterator[Mention]:
    """Reads "Save this as `app.py`" between a block and the next, unless it leads to that one."""
    following = page.block_after(block)
    start = bisect_right(page.prose, block.end_line, key=lambda prose: prose.line)
    for prose in page.prose[start : start + MAX_PARAGRAPHS]:
        if prose.section is not block.section or (following and following.line < prose.line):
            return
        if following and prose in following.lead_in[-1:] and _may_be_a_file(following, block):
            return
        for sentence in sentences_of(prose.text) if _MAY_NAME_FILE.search(prose.text) else ():
            if _SAVES_WHAT_IS_ABOVE.search(sentence.lower()):
                mentions = (Mention(*each) for each in _mentions_in(sentence))
                yield from (each for each in mentions if each.intent is Intent.SAVE)


def _may_be_a_file(following: Block, block: Block) -> bool:
    """A block with no language, after one that has a language, is likely a command."""
    return not following.is_commands and bool(following.language or not block.language)


def _mentions_in(sentence: str) -> Iterator[tuple[str, Intent]]:
    said = sentence.lower()
    for found in _NAME.finditer(sentence):
        before, after = said[: found.start()], said[found.end() :]
        intent = _intent(before, after)
        is_route = found[0].startswith("/") and intent in (Intent.SHOW, Intent.MENTION)
        if not (is_route or _PROGRAM_WRITES.search(before)):
            yield found[0], intent


def _intent(before: str, after: str) -> Intent:
    edit = _edit_in(before + after)
    starts_sentence = not before.strip("-( ") and after.strip(":) ")
    if (_SAVES.search(before) and not starts_sentence) or (edit and _WITH_CONTENT.match(after)):
        return Intent.SAVE
    if edit:
        return edit
    return Intent.SHOW if _IN.search(before) or _HOLDS.match(after) else Intent.MENTION


def _edit_in(text: str) -> Intent | None:
    if _ADDS.search(text):
        return Intent.ADD
    return Intent.CHANGE if _CHANGES.search(text) else None
