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
    plain = {request.port: request for request in world.requests if not request.encrypted}
    for request in encrypted:
        if request.port and (other := plain.get(request.port)):
            message = f"this asks for `https`, but line {other.line} asks that port for `http`"
            yield Fault(request.url.span_of("https"), message, other, "write `http`")
