r"""A line lacks its continuation character, although the command goes on in the next line.

The first half runs without its last options, and the second half is not a command. A blank line or
a comment in the middle of a command also ends it. A synopsis that lists options is not reported.

Example:
      ```bash
    - vllm serve acme/chat
    + vllm serve acme/chat \
        --port 9000
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.check.rules.shell.problems import (
    command_of,
    problems,
    reads_as_shell,
    surely_goes_on,
)
from runthrough.findings import Edit
from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import Span
from runthrough.programs.messages import code
from runthrough.syntax.syntax import CONTINUATIONS, Command, ProblemKind

# A help text follows each option with a phrase, where a command has at most a few values.
_DESCRIBED_OPTION = re.compile(r"\s*-[^#'\"]*?(?: [A-Za-z][a-z]+){4}(?![\w/-])")
_PLACEHOLDER = re.compile(r" <\w[\w -]*>(?: |$)")


@page_rule(ERROR)
def missing_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    page = analysis.page
    for block, script, problem in problems(analysis, ProblemKind.MISSING_CONTINUATION):
        span, other = problem.span, problem.other
        text = page.lines[problem.line - 1]
        if other is None or not reads_as_shell(script, problem.line):
            continue
        command = command_of(script, problem)
        if command and _is_synopsis(block, command, script.shell):
            continue
        stranded = f"so line {other.page_line} runs as a command of its own"
        if problem.text:
            message = f"this {problem.text} ends the command, {stranded}"
            yield Fault(span, message, other, f"move the {problem.text} out of it", cause=command)
            continue
        mark, end = CONTINUATIONS[script.shell], page.span_of_line(problem.line).end_column
        has_no_comment = other.line == span.line + 1 and span.end_column == end
        edit = None
        if has_no_comment and surely_goes_on(block, script, problem):
            edit = Edit(Span(span.line, end, span.line, len(text) + 1), f" {mark}")
        message = f"this line does not end in {code(mark)}, {stranded}"
        fix = f"end the line with {code(mark)}"
        yield Fault(span, message, other, fix, edit=edit, cause=command)


def _is_synopsis(block: Block, command: Command, shell: Shell) -> bool:
    """A synopsis continues no line, and it describes its options or has placeholders for values."""
    rows = [text for number, text in block.lines if command.line <= number <= command.end_line]
    if any(row.rstrip().endswith(CONTINUATIONS[shell]) for row in rows):
        return False
    return any(_DESCRIBED_OPTION.match(row) or _PLACEHOLDER.search(row) for row in rows)
