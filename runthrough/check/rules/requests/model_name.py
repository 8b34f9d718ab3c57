"""A request names a model that its server does not serve.

Where a page starts several servers on one port, a request is meant for those in the smallest
section around it that has any.

Example:
      ```bash
      vllm serve acme/chat --served-model-name helpdesk &
    - curl localhost:8000/v1/completions --json '{"model": "acme/chat", "prompt": "Hi"}'
    + curl localhost:8000/v1/completions --json '{"model": "helpdesk", "prompt": "Hi"}'
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.rules.requests.targets import (
    expects_not_found,
    request_targets,
    servers_shown_later,
    serves,
)
from runthrough.check.world import World
from runthrough.programs.messages import code, listing
from runthrough.spelling import near_miss

_PLACEHOLDER = re.compile(r"(?i)(?:^|/)(?:your[-_]|xx|path/to/)|^(?-i:[A-Z_]+)$|[{\[]")


@route_rule(ERROR)
def model_name(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    loaded: list[object] = []  # A request may load an adapter, and give it a name.
    for request, running, servers in request_targets(analysis, world):
        if "load" in (request.path or ""):
            loaded += request.body.values()
        name = request.model
        if not name or name in loaded or expects_not_found(request.block):
            continue
        if not servers or not all(server.models for server in servers) or serves(servers, name):
            continue
        if serves([each for each in running if request.port not in (each.ports or ())], name):
            continue  # It is the port that is wrong.
        if serves(servers_shown_later(world, request, servers[-1]), name):
            continue
        server, offered = servers[-1], servers[-1].models or {}
        if any(map(_PLACEHOLDER.search, (name, *offered))):
            continue
        close = near_miss(name, offered) or next((n for n in offered if _same_leaf(n, name)), None)
        if request.guessed and not close:
            continue
        meant = close or next(iter(offered))
        has = listing([close] if close else offered)
        yield Fault(
            request.model_span,
            f"this asks for {code(name)}, but the server on line {server.line} has {has}",
            offered[meant],
            f"ask for {code(meant)}, or serve the model under this name",
            cause=(server.span, name),
        )


def _same_leaf(first: str, second: str) -> bool:
    return first.rpartition("/")[2] == second.rpartition("/")[2]
