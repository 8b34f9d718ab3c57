"""A speculative config has a misspelt key or method, or lacks a key that its method needs.

Example:
      ```bash
    - vllm serve acme/chat -sc '{"method": "ngram", "num_speculative_token": 3}'
    + vllm serve acme/chat -sc '{"method": "ngram", "num_speculative_tokens": 3}'
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.world import World


@system_rule(ERROR)
def speculative_config(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    return refusals(analysis, world, "speculative-config")
