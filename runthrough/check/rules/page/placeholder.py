"""The page has a note to its author, an unfilled value, or a marker from a merge conflict.

Example:
      ```bash
    - vllm serve TODO
    + vllm serve acme/chat
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import WARNING, Fault, page_rule
from runthrough.pages.model import QUOTING_LANGUAGES
from runthrough.programs.messages import code

_CONFLICT = re.compile(r"^[ \t]*(?:<{7}|>{7})(?: [^<>]*)?$")
_UNFINISHED = r"(TODO|FIXME|TBD|PLACEHOLDER)\b"
# It is a whole value, and not a word in a sentence.
_AS_VALUE = re.compile(rf"""(?:^|[=/]|"model\\?": ?)\\?["']?{_UNFINISHED}(?:$|[/"'\\])""")
# It is a note or a blank, and not a word that a sentence is about.
_AS_NOTE = re.compile(rf"(?:^|[:.(\[] ?)[\s*_>-]*{_UNFINISHED}(?!s| (?:list|comment|item))")
_ABOUT_PLANS = re.compile(r"(?i)to.?do|road.?map|history|future|plan|status|open questions")


@page_rule(WARNING)
def placeholder(analysis: PageAnalysis) -> Iterator[Fault]:
    text = "\n".join([*analysis.page.lines, analysis.code_text])
    if "<<<<<<<" in text or ">>>>>>>" in text:
        yield from _conflict_markers(analysis)
    if any(word in text for word in ("TODO", "FIXME", "TBD", "PLACEHOLDER")):
        yield from _values(analysis)
        yield from _notes(analysis)


def _conflict_markers(analysis: PageAnalysis) -> Iterator[Fault]:
    for number, text in enumerate(analysis.page.lines, start=1):
        block = analysis.block_at(number)
        if _CONFLICT.match(text) and not (block and block.language in QUOTING_LANGUAGES):
            message = "this line is left over from a merge conflict"
            yield Fault(analysis.page.span_of_line(number), message, fix="finish the merge")


def _values(analysis: PageAnalysis) -> Iterator[Fault]:
    """An unknown program, such as `grep`, may take the word as data."""
    described = {call.command for call in analysis.invocations}
    for _, script in analysis.scripts:
        for command in script.commands:
            words = command.words if command in described or command.name == "export" else []
            for word in (*words, *(assignment.value for assignment in command.assignments)):
                if (found := _AS_VALUE.search(word.raw)) and found[1] not in analysis.prose_text:
                    yield Fault(word.span_of(found[1]), f"{code(found[1])} was never filled in")


def _notes(analysis: PageAnalysis) -> Iterator[Fault]:
    if _ABOUT_PLANS.search(analysis.page.path.stem):
        return
    for prose in analysis.page.prose:
        found = _AS_NOTE.search(re.sub(r"`[^`]*`|<!--.*|\[//\]: #.*", "", prose.text))
        if (
            found
            and not prose.text.startswith("|")
            and not _ABOUT_PLANS.search(prose.section.title)
        ):
            yield Fault(prose.span_of(found[1]), f"{code(found[1])} was left in")
