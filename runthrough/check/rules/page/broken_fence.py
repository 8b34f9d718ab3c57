"""A code fence is missing or malformed, so code is shown as text and text as code.

Example:
      ```bash
      pip install vllm
    + ```

      Then start it:

      ```bash
      vllm serve acme/chat
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.pages.model import QUOTING_LANGUAGES, Block
from runthrough.pages.spans import Line
from runthrough.programs.messages import code

_FENCE = re.compile(r"(`{3,}|~{3,})\s*([\w{][\w{}-]*)?")
_LANGUAGE = r"(?:bash|shell|sh|console|bat|powershell|python|json|text)"
_MALFORMED_FENCE = re.compile(rf"(?:``|'''|\u00b4{{3}}){_LANGUAGE}?|`{_LANGUAGE}")
_MARKDOWN = re.compile(r"#{2,6} \w|:{3,}|/{3,}(?:$| tab)|\*\*\w.*\*\*|.*\]\(\S+\)")


@page_rule(ERROR)
def broken_fence(analysis: PageAnalysis) -> Iterator[Fault]:
    suspect = None  # the first of a run of blocks that look like text turned inside out
    for block in analysis.page.blocks:
        suspect = (suspect or block) if _is_inside_out(block) else None
        if block.language in QUOTING_LANGUAGES or (block.closed and not _inner_fence(block)):
            continue
        # After one fence that does not pair up, the later ones may only seem wrong.
        if suspect:
            opens = f"it opens a block that swallows {_end(suspect)}"
            message = f"this fence closes nothing, so {opens}"
            fix = "add the opening fence above, or remove this one"
            yield Fault(suspect.opening, message, _inner_fence(suspect), fix, cause="pairing")
        elif swallows_text(block) and "{%" not in block.text:  # A template may close it.
            message = f"this block is not closed, and swallows {_end(block)}"
            fix = "add the closing fence"
            yield Fault(block.opening, message, _inner_fence(block), fix, cause="pairing")
        suspect = None
    for prose in analysis.page.prose:
        for line in prose.lines:
            if len(line.text) < 14 and _MALFORMED_FENCE.fullmatch(line.text):
                yield Fault(line, f"{code(line.text)} is not a fence", fix="use three backticks")


def swallows_text(block: Block) -> bool:
    """Says whether the block takes in the page's text. A last block needs no end."""
    inner = _inner_fence(block)
    if inner is None:
        texts = block.text.strip().removesuffix(block.fence).split("\n")
        return not block.closed and any(_MARKDOWN.match(text) or "``" in text for text in texts)
    if block.is_commands or block.is_python:
        return True
    # Output or data may hold a fence. Text that leads up to one is the page's own.
    before = [text.strip() for number, text in block.lines if number < inner.number] or [""]
    return before[-1][-1:] in ("", ":") or any(map(_MARKDOWN.match, before))


def _is_inside_out(block: Block) -> bool:
    """Says whether a closing fence seems to have opened the block."""
    if block.language or not block.fence or not block.text.strip():
        return False
    first = block.lines[0].text.strip()
    return not first or _MARKDOWN.match(first) is not None


def _end(block: Block) -> str:
    inner = _inner_fence(block)
    if inner or block.closed:
        return f"the fence on line {inner.number if inner else block.end_line}"
    return "the text after it"


def _inner_fence(block: Block) -> Line | None:
    """Returns a fence within the block that was surely meant to open or close one."""
    marked = [line for line in block.lines if block.fence and block.fence in line.text]
    if block.closed and marked:
        is_in_string = block.text.partition(block.fence)[0].count('"""') % 2
        last = marked[-1].text.strip()
        has_own_end = not _FENCE.fullmatch(last) or (last == block.fence and len(marked) % 2 == 0)
        if is_in_string or has_own_end:
            return None
    return next((line for line in marked if _FENCE.fullmatch(line.text.strip())), None)
