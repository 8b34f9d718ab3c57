"""Rules about what an author forgot to remove or fill in."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.fences import OPEN_LANGUAGES
from runthrough.check.rules.registry import Fault, rule
from runthrough.pages.model import Block
from runthrough.programs.messages import code
from runthrough.syntax.syntax import Placeholder, Script

_CONFLICT = re.compile(r"(?:<{7}|>{7})(?: |$)")
_UNFINISHED = re.compile(r"(?:TODO|FIXME|TBD|PLACEHOLDER|CHANGEME)\b")
# As a whole value, and not as a word in a sentence.
_AS_VALUE = re.compile(
    rf"""(?:^|[=/]|: ?(?=\\?["']))\\?["']?({_UNFINISHED.pattern})(?:$|[/"'\\])"""
)
# As a note or a blank, and not as a word that a sentence is about.
_NOTE = re.compile(rf"(?:^|[:.(\[] ?)[\s*_>-]*({_UNFINISHED.pattern})(?!s| (?:list|comment|item))")
_PLANS = re.compile(r"to.?do|road.?map|history|future|plan|status|open questions", re.IGNORECASE)
_NAMES_ITS_VALUE = re.compile(
    r"(?i)(?<![a-z])(?:model|path|dir|ip|host|port|name|token|key)(?![a-z])"
)
_SEARCHES = ("grep", "egrep", "rg", "ag", "git", "sed", "awk", "findstr", "Select-String", "find")


@rule("page")
def conflict_marker(analysis: PageAnalysis) -> Iterator[Fault]:
    """A marker from a merge conflict was left in the page.

    Example:
        - <<<<<<< HEAD
          Start the server.
    """
    shown = {
        line.number
        for block in analysis.page.blocks
        if block.language in OPEN_LANGUAGES
        for line in block.lines
    }
    for number, text in enumerate(analysis.page.lines, start=1):
        if (
            ("<<<<<<<" in text or ">>>>>>>" in text)
            and _CONFLICT.match(text.lstrip())
            and number not in shown
        ):
            yield Fault(
                number, "this line is left over from a merge conflict", fix="finish the merge"
            )


@rule("page")
def placeholder(analysis: PageAnalysis) -> Iterator[Fault]:
    """A command has an unexplained placeholder, or the page has a leftover note to its author.

    On a page with `runthrough` front matter, any placeholder is an error, since its commands are
    run as written.

    Example:
          ```bash
        - vllm serve TODO
        + vllm serve acme/chat
          ```
    """
    for block, script in analysis.scripts:
        yield from _placeholders_in(analysis, block, script)
    for prose in analysis.page.prose:
        if prose.text[0] != "|" and _UNFINISHED.search(prose.text):
            found = _NOTE.search(re.sub(r"`[^`]*`|<!--.*", "", prose.text))
            if found and not _PLANS.search(prose.section.title):
                span, message = prose.span_of(found[1]), f"{code(found[1])} was left in"
                yield Fault.at(span, message, certain=prose.text.strip("*`.") == "PLACEHOLDER")


def _placeholders_in(analysis: PageAnalysis, block: Block, script: Script) -> Iterator[Fault]:
    is_run = analysis.is_walkthrough and not block.directive("skip")
    blanks = []
    for command in script.commands:
        for word in (*command.words, *(assignment.value for assignment in command.assignments)):
            if not word.raw.islower() and (found := _AS_VALUE.search(word.raw)):
                is_sought = command.name in _SEARCHES or command.name == "echo"
                message = f"{code(found[1])} was never filled in"
                # Another program, or a body, may take the word as data.
                is_value = not command.words or analysis.catalog.for_command(
                    [each.raw for each in command.words[:4]]
                )
                is_data = not (is_value or command.name == "export") or ":" in found[0]
                is_sure = is_run or not (
                    _is_explained(analysis, block, found[1])
                    or (is_data and found[1] in ("TODO", "FIXME") and '"model"' not in word.raw)
                )
                if not is_sought:
                    yield Fault.at(word.span_of(found[1]), message, certain=is_sure)
            if "<" in word.raw and block.is_commands:
                blanks += [
                    (word.span_of(p.text), p.text) for p in word.parts if isinstance(p, Placeholder)
                ]
    for span, text in blanks[:1]:
        # Elsewhere a placeholder explains itself; a model server's command is meant to be pasted.
        is_pasted = any(i.block is block and i.description.serves for i in analysis.invocations)
        # One that says what it stands for needs no more words.
        is_plain = _NAMES_ITS_VALUE.search(text) is not None
        if is_run or (is_pasted and not is_plain and not _is_explained(analysis, block, text)):
            message = f"nothing says what to put for {code(text)}"
            yield Fault.at(span, message, fix="give a value that works", certain=is_run)


def _is_explained(analysis: PageAnalysis, block: Block, name: str) -> bool:
    said = " ".join(prose.text for prose in block.lead_in).lower()
    return (
        name in analysis.prose_text
        or "your" in name.lower()
        or "replac" in said
        or "#" in block.text
    )
