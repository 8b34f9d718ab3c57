"""The installed program refuses a command line.

This rule needs `--ask-programs`. The finding quotes the program, and names its version. A page that
shows the same error as the command's output means it to fail, and is not reported.

Example:
      ```bash
    - acme serve --workers many
    + acme serve --workers 4
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.launches import Outcome, Verdict
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.pages.spans import Span


@page_rule(ERROR, needs="--ask-programs")
def refused_command(analysis: PageAnalysis) -> Iterator[Fault]:
    for verdict in analysis.verdicts:
        if verdict.outcome is Outcome.REFUSED and verdict.at and not _is_shown(analysis, verdict):
            message = f'{verdict.program} refuses this: "{verdict.message}"'
            yield Fault(verdict.at, message, fix=_advice(analysis, verdict.at.span))


def _is_shown(analysis: PageAnalysis, verdict: Verdict) -> bool:
    block = verdict.launch.block
    outputs = (world.outputs.get(block) for world in analysis.worlds)
    return any(verdict.message in " ".join(each.text.split()) for each in (block, *outputs) if each)


def _advice(analysis: PageAnalysis, span: Span) -> str:
    """The program's description may know what to write instead."""
    refusals = (refusal for world in analysis.worlds for refusal in world.refusals)
    return next((each.fix for each in refusals if each.at.span[:2] == span[:2]), "")
