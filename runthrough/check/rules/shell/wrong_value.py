"""A flag has a value that the program does not accept, or is given twice with different values.

The value may not be a number, be out of range, or look like a typo of a known choice. Or it is the
URL of a web page, where the program wants a model's id or a file.

Example:
      ```bash
    - ovms --pull --source_model acme/chat --model_repository_path . --task text-generation
    + ovms --pull --source_model acme/chat --model_repository_path . --task text_generation
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.world import World
from runthrough.programs.invocation import Option
from runthrough.programs.messages import code
from runthrough.programs.program import Takes


@system_rule(ERROR)
def wrong_value(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    yield from refusals(analysis, world, "wrong-value")
    for call in world.invocations:
        if call.program.roles and not call.block.directive("fails"):
            yield from _overridden_values(call)


def _overridden_values(call: Call) -> Iterator[Fault]:
    seen: dict[tuple[str, str], Option] = {}
    for option in call.options:
        first = seen.setdefault((option.flag, option.key), option)
        if first is option or option.takes in (None, Takes.LIST, Takes.JSON):
            continue
        old, new = (" ".join(value.text for value in each.values) for each in (first, option))
        if old != new and old and new:
            message = f"{code(option.flag)} is given twice, as {code(old)} and as {code(new)}"
            yield Fault(option, message, first, "remove one")
