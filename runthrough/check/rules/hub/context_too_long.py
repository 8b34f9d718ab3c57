"""A server is given a longer context than its model has, and would refuse to start.

RoPE scaling counts, whether it is in the model's config or in the command's overrides. The rule
is silent if the page sets the server's variable that allows a longer context, and for servers
that start all the same.

Example:
      ```bash
    - vllm serve acme/chat --max-model-len 32768
    + vllm serve acme/chat --max-model-len 8192
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.hub.asking import asking, target_files
from runthrough.check.rules.hub.served_config import served_config
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.world import World
from runthrough.models.limits import longest_context
from runthrough.programs.messages import code

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "K": 2**10, "M": 2**20}


@route_rule(ERROR, needs="--ask-hub")
def context_too_long(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for deployment in world.deployments:
        call, target = deployment.call, deployment.target
        given, traits = call.role("context_length"), call.program.hub
        if not given or traits.allows_long_context or deployment.allows_long_context:
            continue
        with asking(analysis, target):
            files = target_files(analysis, target)
            if (longest := longest_context(served_config(analysis, deployment, files))) is None:
                continue
            # A server may prefer Mistral's own config, which can allow more.
            longest = max(longest, longest_context(files.json("params.json")) or 0)
            if (tokens := _tokens(given.text)) > longest:
                message = f"this asks for {tokens} tokens, but {code(files.name)} has {longest}"
                yield Fault(given, message, target, f"ask for at most {longest}")


def _tokens(text: str) -> int:
    """Reads `32768`, `32k` or `32K`. Anything else, such as `auto`, is 0."""
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)([kKmM]?)", text)
    return int(float(found[1]) * _UNITS[found[2]]) if found else 0
