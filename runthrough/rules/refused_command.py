"""The rule that reports what an installed program refuses."""

from collections.abc import Iterator

from runthrough.rules.registry import Fault, rule
from runthrough.simulation.analysis import PageAnalysis
from runthrough.simulation.launches import Outcome


@rule("shell", needs="--ask-programs")
def refused_command(analysis: PageAnalysis) -> Iterator[Fault]:
    """The installed program refuses a command line.

    This rule needs `--ask-programs`. The finding quotes the program, and names its version.

    Example:
          ```bash
        - acme serve --workers many
        + acme serve --workers 4
          ```
    """
    for verdict in analysis.verdicts:
        if verdict.outcome is Outcome.REFUSED and verdict.at:
            yield Fault.at(verdict.at, f'{verdict.program} refuses this: "{verdict.message}"')
