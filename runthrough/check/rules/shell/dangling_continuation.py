r"""The last line of a command ends with a continuation character.

At the end of a block, the shell waits for more input. Before another command, it joins the two. A
fragment is not reported: options alone, a command with `...`, or one that the next block goes on
with.

Example:
      ```bash
    - vllm serve acme/chat --port 9000 \
    + vllm serve acme/chat --port 9000
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.check.rules.shell.problems import ELLIPSES, problems, reads_as_shell
from runthrough.findings import Edit
from runthrough.pages.model import Block
from runthrough.pages.spans import Span
from runthrough.programs.messages import code
from runthrough.syntax.repairs import OPTION
from runthrough.syntax.syntax import ProblemKind, Script


@page_rule(ERROR)
def dangling_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    kinds = ProblemKind.DANGLING_CONTINUATION, ProblemKind.SPARE_CONTINUATION
    for block, script, problem in problems(analysis, *kinds):
        span, mark, other = problem.span, problem.text[0], problem.other
        edit = None
        if other:  # It gets no edit, since the next line may be arguments after all.
            effect = f"line {other.page_line} is another command, and becomes this one's arguments"
        elif _is_fragment(analysis, block, script, problem.line) or _is_cut_short(analysis, span):
            continue
        else:
            effect = "the block ends, so the shell waits for more"
            before = analysis.page.lines[problem.line - 1][: span.column - 1]
            if "#" not in problem.text:
                edit = Edit(span._replace(column=len(before.rstrip()) + 1), "")
        message = f"this line ends in {code(mark)}, but {effect}"
        yield Fault(span, message, other, f"remove the {code(mark)}", edit=edit)


def _is_cut_short(analysis: PageAnalysis, span: Span) -> bool:
    """Says whether the block includes only a part of a file, in which the command goes on."""
    following = analysis.page.included.get(span.path, [])[span.line : span.line + 1]
    return any(map(str.strip, following))


def _is_fragment(analysis: PageAnalysis, block: Block, script: Script, line: int) -> bool:
    words = [word.raw for word in script.commands[-1].words] if script.commands else []
    if not words or words[0].startswith("-") or not ELLIPSES.isdisjoint(words):
        return True
    if not reads_as_shell(script, line):
        return True
    if any(mark in text for number, text in block.lines if number > line for mark in ELLIPSES):
        return True
    blocks = analysis.page.blocks
    return any(OPTION.match(each.text.lstrip()) for each in blocks[blocks.index(block) + 1 :][:1])
