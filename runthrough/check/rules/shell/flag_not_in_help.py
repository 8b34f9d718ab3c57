"""A flag is neither in an installed program's help text, nor anywhere in the program's file.

This rule needs `--ask-programs`. It is for a program that is not written in Python, and that prints
its help whatever else it is given. It is a warning, since the program may hand the flag on to
another.

Example:
      ```bash
    - acme-pack --level 9 --quick
    + acme-pack --level 9 --fast
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.launches import Outcome
from runthrough.check.rules.registry import WARNING, Fault, page_rule
from runthrough.programs.messages import code


@page_rule(WARNING, needs="--ask-programs")
def flag_not_in_help(analysis: PageAnalysis) -> Iterator[Fault]:
    for verdict in analysis.verdicts:
        if verdict.outcome is Outcome.UNLISTED and verdict.at:
            message = f"the help text of {verdict.program} has no flag {code(verdict.at.text)}"
            yield Fault(verdict.at, message, fix=f"see {code(verdict.message)}")
