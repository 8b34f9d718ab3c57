r"""Blocks for different systems are offered as alternatives, with no label to tell them apart.

A fence's language is not enough, since readers cannot see it.

Example:
    + On Linux:
    +
      ```bash
      mkdir -p ~/models
      ```

    - or
    + On Windows:

      ```bat
      mkdir c:\models
      ```
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import WARNING, Fault, page_rule
from runthrough.pages.model import Block, Shell
from runthrough.plan.labels import names_a_system
from runthrough.syntax.guessing import guess_shell

_OR = re.compile(r"(?i)\W*(?:or|alternatively)\W*")


@page_rule(WARNING)
def unlabelled_alternatives(analysis: PageAnalysis) -> Iterator[Fault]:
    for first, second in pairwise(analysis.page.blocks):
        if first.section is not second.section or first.tabs != second.tabs:
            continue
        between = " ".join(prose.text for prose in second.lead_in)
        if between and not _OR.fullmatch(between):
            continue
        systems = _system_of(first), _system_of(second)
        if set(systems) == {"Linux", "Windows"} and not all(map(names_a_system, (first, second))):
            yield Fault(
                second.lead_in[0] if between else second.opening,
                f"the block on line {first.line} is for {systems[0]} and the one on line "
                f"{second.line} for {systems[1]}, but nothing says so",
                first.opening,
                "label each with its system, or put them in tabs",
            )


def _system_of(block: Block) -> str | None:
    """Authors choose `powershell` for its colours too, so the block's syntax must agree."""
    shell = guess_shell(block.text) if block.shell is Shell.POWERSHELL else block.shell
    return shell and ("Linux" if shell is Shell.BASH else "Windows")
