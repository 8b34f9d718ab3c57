"""The program's current version lacks a flag, or a key or a method of the speculative config.

This is a warning, since the page may be meant for another version, a fork or a plugin.

Example:
      ```bash
    - vllm serve acme/chat --num-scheduler-steps 8
    + vllm serve acme/chat
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World


@system_rule(WARNING)
def removed_flag(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    return refusals(analysis, world, "removed-flag")
