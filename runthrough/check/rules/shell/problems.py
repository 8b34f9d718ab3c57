"""Holds what the rules about a shell's syntax share."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.pages.model import Block
from runthrough.syntax.repairs import OPTION
from runthrough.syntax.syntax import Command, ProblemKind, Script, SyntaxProblem

ELLIPSES = frozenset(("...", "\u2026"))

_STARTS_NO_COMMAND = re.compile(rf"\s*(?:{OPTION.pattern}|(?:\|\|?|&&)\s|['\"]?https?://)")
# No program's name holds `#` or `=`, and no program is called as `name(...)`.
_NOT_A_PROGRAM = re.compile(r"\S*[#=]|\w+ \(")


def problems(
    analysis: PageAnalysis, *kinds: ProblemKind
) -> Iterator[tuple[Block, Script, SyntaxProblem]]:
    for block, script in analysis.scripts:
        for problem in script.problems:
            if problem.kind in kinds:
                yield block, script, problem


def command_of(script: Script, problem: SyntaxProblem) -> Command | None:
    return next((c for c in script.commands if c.line <= problem.line <= c.end_line), None)


def reads_as_shell(script: Script, line: int) -> bool:
    """Says whether each command up to the line names a program, unlike CMake or a transcript."""
    starts = (command.words[:2] for command in script.commands if command.line <= line)
    return not any(_NOT_A_PROGRAM.match(" ".join(word.raw for word in each)) for each in starts)


def surely_goes_on(block: Block, script: Script, problem: SyntaxProblem) -> bool:
    """Says whether the next line cannot be a command, or is indented among lines of options."""
    command = command_of(script, problem)
    start = command.line if command else problem.line
    end = max(command.end_line if command else 0, problem.line + 1)
    rows = {line.number: line.text for line in block.lines if start < line.number <= end}
    following = rows.get(problem.line + 1, "")
    candidates = rows.values() if following[:1].isspace() else [following]
    return any(map(_STARTS_NO_COMMAND.match, candidates))


def is_surely_typed(analysis: PageAnalysis, block: Block, script: Script, line: int) -> bool:
    """Says whether the line is a command. A fence that names no shell may hold logs or a config."""
    first = next((c for c in reversed(script.commands) if c.line <= line), None)
    if block.shell:
        return first is None or not first.name.startswith("-")  # It may be a list of options.
    return first is not None and (not first.words or analysis.catalog.starts_command(first.name))
