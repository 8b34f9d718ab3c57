"""The rule that reports what an installed program refuses."""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.launches import Outcome, Verdict
from runthrough.check.rules.registry import Fault, rule


@rule("shell", needs="--ask-programs")
def refused_command(analysis: PageAnalysis) -> Iterator[Fault]:
    """The installed program refuses a command line.

    This rule needs `--ask-programs`. The finding quotes the program, and names its version. A page
    that shows the same error as the command's output means it to fail, and is not reported.

    Example:
          ```bash
        - acme serve --workers many
        + acme serve --workers 4
          ```
    """
    for verdict in analysis.verdicts:
        if verdict.outcome is Outcome.REFUSED and verdict.at and not _is_shown(analysis, verdict):
            yield Fault.at(verdict.at, f'{verdict.program} refuses this: "{verdict.message}"')


def _is_shown(analysis: PageAnalysis, verdict: Verdict) -> bool:
    block = verdict.launch.block
    outputs = (world.outputs.get(block) for world in analysis.worlds)
    return any(verdict.message in " ".join(each.text.split()) for each in (block, *outputs) if each)
