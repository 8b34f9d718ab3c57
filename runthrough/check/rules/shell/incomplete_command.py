"""A flag lacks its value, or a command lacks a flag or has two that exclude each other.

Example:
      ```bash
    - vllm serve acme/chat --max-model-len --port 9000
    + vllm serve acme/chat --max-model-len 4096 --port 9000
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.rules.shell.problems import problems
from runthrough.check.world import World
from runthrough.syntax.syntax import ProblemKind


@system_rule(ERROR)
def incomplete_command(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    yield from refusals(analysis, world, "missing-value")
    # A block that ends in a continuation is a fragment, or has a finding of its own.
    unfinished = {block for block, *_ in problems(analysis, ProblemKind.DANGLING_CONTINUATION)}
    for fault in refusals(analysis, world, "incomplete-command"):
        if analysis.block_at(fault.line) not in unfinished:
            yield fault
