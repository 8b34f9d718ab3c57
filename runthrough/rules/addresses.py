"""Rules about how an address on the reader's own machine is written."""

import re
from collections.abc import Iterator

from runthrough.findings import Edit
from runthrough.programs.messages import code
from runthrough.rules.registry import Fault, route_rule, rule
from runthrough.rules.targets import RequestTarget, request_targets
from runthrough.simulation.analysis import PageAnalysis
from runthrough.simulation.world import World

_HOST = r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0)"
_MISWRITTEN = (
    (re.compile(rf"\b(https?)(?::/|//|:|;//|:///)({_HOST})\b"), r"\1://\2"),
    (re.compile(rf"(?:https?://)+(https?://{_HOST})\b"), r"\1"),
    (re.compile(rf"(://{_HOST})(?:/|\.|::|:/|/:|: )(\d{{4,5}}/)"), r"\1:\2"),
    (re.compile(rf"(://{_HOST}:\d{{2,5}})(v\d/)"), r"\1/\2"),
)
_ENCRYPTION = re.compile(r"ssl|tls|cert|proxy|nginx", re.IGNORECASE)


@rule("requests")
def malformed_url(analysis: PageAnalysis) -> Iterator[Fault]:
    """A local address has lost, gained or swapped one of its separators.

    Example:
          ```bash
        - curl http://localhost/8000/v1/models
        + curl http://localhost:8000/v1/models
          ```
    """
    for block in analysis.page.blocks:
        for line in block.lines if block.is_commands or block.is_python else ():
            for pattern, mended in _MISWRITTEN if "http" in line.text else ():
                if found := pattern.search(line.text):
                    edit = Edit(line.part(*found.span()), found.expand(mended), found[0])
                    message = f"{code(found[0])} does not lead to the server"
                    yield Fault.at(edit, message, fix=f"write {code(edit.new)}", edit=edit)


@route_rule("requests")
def wrong_scheme(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request uses `https`, but nothing in its server's block sets up encryption.

    Example:
          ```bash
          vllm serve acme/chat &
        - curl https://localhost:8000/v1/models
        + curl http://localhost:8000/v1/models
          ```
    """
    for target in request_targets(analysis, world):
        servers, request = target.addressed, target.request
        if not request.encrypted or not servers:
            continue
        invocations = [server.invocation for server in servers]
        if all(
            i and not i.open_ended and not _ENCRYPTION.search(i.block.text) for i in invocations
        ):
            message = f"this asks for `https`, but the server on line {servers[-1].line} has none"
            yield Fault.at(request.url.span_of("https"), message, servers[-1], "write `http`")
        elif _is_plain_by_convention(analysis, target):
            message = f"this asks for `https`, but line {servers[-1].line} gives no certificate"
            span = request.url.span_of("https")
            yield Fault.at(span, message, servers[-1], "write `http`", certain=False)


def _is_plain_by_convention(analysis: PageAnalysis, target: RequestTarget) -> bool:
    """An unknown program was given this very port, and the page never speaks of TLS."""
    port = target.request.port
    is_given = all(port in (server.ports or ()) for server in target.addressed)
    is_mentioned = _ENCRYPTION.search(analysis.code_text + analysis.prose_text)
    return is_given and not is_mentioned and not str(port).endswith("443")
