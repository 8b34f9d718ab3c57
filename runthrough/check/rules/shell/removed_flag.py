"""The program's current version lacks a flag, or a key or a method of the speculative config.

This is a warning, since the page may be meant for another version, a fork or a plugin. Nothing is
reported on a page that chooses the version, by pinning the program's package or by running any
image but the program's latest.

Example:
      ```bash
    - vllm serve acme/chat --num-scheduler-steps 8
    + vllm serve acme/chat
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World

_PINNED = re.compile(r"([\w-]+)(?:\[.*\])?(?:==|~=|<)")
_LATEST_TAGS = ("", "latest", "nightly")


@system_rule(WARNING)
def removed_flag(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for fault in refusals(analysis, world, "removed-flag"):
        if not any(map(_chooses_version, analysis.worlds)):
            yield fault


def _chooses_version(world: World) -> bool:
    programs = {call.program.name.split()[0] for call in world.invocations}
    pinned = (_PINNED.match(package.text) for package in world.packages)
    if any(found and found[1] in programs for found in pinned):
        return True
    return not all(
        each.is_described and each.image.text.partition(":")[2] in _LATEST_TAGS
        for each in world.containers
    )
