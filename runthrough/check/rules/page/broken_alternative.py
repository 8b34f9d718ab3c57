"""A step that all readers share works after one alternative, and fails after another.

Where a page offers a choice, such as tabs, the other rules report only a fault that every reader
meets. This rule reports the rest, and names the alternative that leads to each. It is a warning,
since the reader may be expected to adapt the later step.

Example:
      === "Small"

          ```bash
          vllm serve acme/chat --max-model-len 2048 --port 8000
          ```

      === "Large"

          ```bash
    -     vllm serve acme/chat --max-model-len 8192 --port 8001
    +     vllm serve acme/chat --max-model-len 8192 --port 8000
          ```

      Then ask it:

      ```bash
      curl localhost:8000/v1/models
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import (
    ERROR,
    RULES,
    WARNING,
    Fault,
    page_rule,
    route_faults,
    with_condition,
)


@page_rule(WARNING)
def broken_alternative(analysis: PageAnalysis) -> Iterator[Fault]:
    for rule in RULES.values() if analysis.blocks_in_choices else ():
        if rule.check_route is None or rule.severity is not ERROR or rule.needs:
            continue
        for fault, only_after in route_faults(analysis, rule.check_route):
            if only_after:
                yield with_condition(fault, only_after)
