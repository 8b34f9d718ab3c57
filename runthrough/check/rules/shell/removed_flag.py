"""The program's current version lacks a flag, or a key or a method of the speculative config.

A page may be meant for another version, a fork or a plugin. So a flag is reported only if the page
installs the current version or runs its image, and a speculative config unless the page pins a
version or runs another image.

Example:
      ```bash
      pip install vllm
    - vllm serve acme/chat --num-scheduler-steps 8
    + vllm serve acme/chat
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World
from runthrough.programs.invocation import Option

_REQUIREMENT = re.compile(r"([\w-]+)(?:\[.*\])?(==|~=|<)?")
_LATEST_TAGS = ("", "latest", "nightly")


@system_rule(WARNING)
def removed_flag(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for fault in refusals(analysis, world, "removed-flag"):
        is_current = _sources_are_current(analysis)
        if all(is_current) and (is_current or not isinstance(fault.at, Option)):
            yield fault


@once_per_page
def _sources_are_current(analysis: PageAnalysis) -> list[bool]:
    """Says of each image, and of each package of a described program, whether it is the latest."""
    programs = {call.program.name.split()[0] for call in analysis.invocations if call.program.roles}
    is_current = []
    for world in analysis.worlds:
        requirements = filter(None, (_REQUIREMENT.match(each.text) for each in world.packages))
        is_current += [not found[2] for found in requirements if found[1] in programs]
        is_current += [
            each.is_described and each.image.text.partition(":")[2] in _LATEST_TAGS
            for each in world.containers
        ]
    return is_current
