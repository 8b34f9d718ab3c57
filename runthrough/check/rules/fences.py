"""The rule about fences that do not pair up."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, rule
from runthrough.pages.model import Block
from runthrough.programs.messages import code

# These show other text, fences and all.
OPEN_LANGUAGES = ("markdown", "md", "mdx", "diff", "rst")

_INNER_FENCE = re.compile(r"(`{3,}|~{3,})\s*([\w{][\w{}-]*)?")
_BROKEN_FENCE = re.compile(
    r"(?:`{1,2}|'''|\u00b4{3})(?:bash|shell|sh|console|bat|powershell|python|json|text)?"
)
_MARKDOWN = re.compile(r"#{2,6} \w|:{3,}|\*\*\w.*\*\*|.*\]\(\S+\)")


@rule("page")
def broken_fence(analysis: PageAnalysis) -> Iterator[Fault]:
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
    suspect = None  # the first of a run of blocks that look like text turned inside out
    for block in analysis.page.blocks:
        suspect = (suspect or block) if _is_inside_out(block) else None
        if block.language in OPEN_LANGUAGES or (block.closed and not _inner_fence(block)):
            continue
        fault = _stray_fence(suspect) if suspect else _unclosed_fence(block)
        if fault.certain or fault.related or analysis.is_walkthrough:
            yield fault
        suspect = None
    for prose in analysis.page.prose:
        for number, text in prose.lines:
            if len(text) < 14 and _BROKEN_FENCE.fullmatch(text):
                yield Fault(number, f"{code(text)} is not a fence", fix="use three backticks")


def _is_inside_out(block: Block) -> bool:
    """Whether a closing fence seems to have opened the block."""
    first = block.lines[0].text.strip() if block.lines else ""
    return not block.language and (not first or _MARKDOWN.match(first) is not None)


def _stray_fence(block: Block) -> Fault:
    end = _inner_fence(block) or (block.end_line if block.closed else None)
    swallowed = f"the fence on line {end}" if end else "the rest of the page"
    message = f"this fence closes nothing, so it opens a block that swallows {swallowed}"
    return Fault.at(block.opening, message, end, "add the opening fence above, or remove this one")


def _unclosed_fence(block: Block) -> Fault:
    inner = _inner_fence(block)
    swallowed = f"the fence on line {inner}" if inner else "the rest of the page"
    # The last block of a page renders well enough without its fence.
    shows = inner or any(_MARKDOWN.match(text) or "``" in text for _, text in block.lines)
    if inner and not (block.is_commands or block.is_python):
        # Output or data may hold a fence. Text that leads up to one is the page's own.
        before = [text.strip() for number, text in block.lines if number < inner]
        shows = (
            not before
            or not before[-1]
            or before[-1][-1] == ":"
            or any(map(_MARKDOWN.match, before))
        )
    message = f"this block is not closed, and swallows {swallowed}"
    return Fault.at(block.opening, message, inner, "add the closing fence", certain=bool(shows))


def _inner_fence(block: Block) -> int | None:
    """The line of a fence within the block that was surely meant to open or close one."""
    marked = [line for line in block.lines if block.fence and block.fence in line.text]
    if block.closed and marked and block.text.partition(block.fence)[0].count('"""') % 2:
        return None  # it stands in a string
    if block.closed and marked and not _INNER_FENCE.fullmatch(marked[-1].text.strip()):
        return None  # an inner block that has its own end
    return next((n for n, text in marked if _INNER_FENCE.fullmatch(text.strip())), None)
