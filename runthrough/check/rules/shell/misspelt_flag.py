"""A flag looks like a typo of one that the program has, or has run together with its neighbour.

Flags change between versions, so a completely unknown flag is reported in only two cases: the
program's description is marked `complete`, or the program is a script in the repository whose
source lists all of its flags.

Example:
      ```bash
    - ovms --rest-port 8000 --config_path config.json
    + ovms --rest_port 8000 --config_path config.json
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.programs.messages import code

_EXTRA_DASHES = re.compile(r"-{3,4}([a-z][\w-]*[a-z\d])(?==|$)")


@page_rule(ERROR)
def misspelt_flag(analysis: PageAnalysis) -> Iterator[Fault]:
    for world in analysis.worlds:
        yield from refusals(analysis, world, "misspelt-flag", "run-together")
    for _, command in analysis.commands if " ---" in analysis.code_text else ():
        for word in command.words[1:] if len(command.words) > 2 and command.name != "echo" else ():
            if found := _EXTRA_DASHES.match(word.raw):
                message = f"{code(found[0])} has too many dashes"
                yield Fault(word.part(*found.span()), message, fix=f"write `--{found[1]}`")
