"""A request uses `https`, but the page starts its server without TLS, and never speaks of it.

Example:
      ```bash
      vllm serve acme/chat &
    - curl https://localhost:8000/v1/models
    + curl http://localhost:8000/v1/models
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import WARNING, Fault, route_rule
from runthrough.check.rules.requests.targets import request_targets
from runthrough.check.world import World

_ENCRYPTION = re.compile(r"(?i)ssl|tls|cert|proxy|nginx|insecure|\s-k\b")
_MAX_REQUESTS = 100


@route_rule(WARNING)
def wrong_scheme(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    encrypted = [r for r in world.requests if r.encrypted and not str(r.port).endswith("443")]
    if not encrypted or _ENCRYPTION.search(analysis.code_text + analysis.prose_text):
        return
    for request, _, servers in request_targets(analysis, world):
        holds_port = servers and all(request.port in (each.ports or ()) for each in servers)
        if request.encrypted and request in encrypted and holds_port:
            message = f"this asks for `https`, but line {servers[-1].line} gives no certificate"
            yield Fault(request.url.span_of("https"), message, servers[-1], "write `http`")
    # A page may show both ways to reach a server, so only the one exception on a port counts.
    for request in encrypted[:_MAX_REQUESTS]:
        others = [
            each for each in world.requests if each.port == request.port and each is not request
        ]
        if request.port and len(others) > 1 and not any(each.encrypted for each in others):
            message = f"this asks for `https`, but line {others[0].line} asks that port for `http`"
            yield Fault(request.url.span_of("https"), message, others[0], "write `http`")
