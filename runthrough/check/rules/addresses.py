"""Rules about how an address on the reader's own machine is written."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, route_rule, rule
from runthrough.check.rules.targets import RequestTarget, request_targets
from runthrough.check.world import World
from runthrough.findings import Edit
from runthrough.programs.messages import code

_HOST = r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0)"
_MISWRITTEN = (
    (re.compile(rf"\b(https?)(?::/|//|:|;//|:///)({_HOST})\b"), r"\1://\2"),
    (re.compile(rf"(?:https?://)+(https?://{_HOST})\b"), r"\1"),
    (re.compile(rf"(://{_HOST})(?:/|\.|::|:/|/:|: )(\d{{4,5}}/)"), r"\1:\2"),
    (re.compile(rf"(://{_HOST}:\d{{2,5}})(v\d/)"), r"\1/\2"),
)
# A path may start with a number, and `http:localhost` may be a name with a prefix.
_MAY_BE_MEANT = re.compile(rf"://{_HOST}/\d+/|https?:{_HOST}")
_SETS_ADDRESS = re.compile(rf"\w*(?:ENDPOINT|API|SERVER|BASE)\w*=https?://({_HOST}):(\d{{2,5}})")
_NUMERIC = re.compile(r"https?://((?:\d{1,3}\.){3}\d{1,3}):(\d{2,5})(/[^\s?]*)")
_ENCRYPTION = re.compile(r"ssl|tls|cert|proxy|nginx", re.IGNORECASE)


@rule("requests")
def malformed_url(analysis: PageAnalysis) -> Iterator[Fault]:
    """A local URL has a missing, extra or wrong separator, such as `/` before the port.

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
                    repair = None if _MAY_BE_MEANT.fullmatch(found[0]) else edit
                    yield Fault.at(edit, message, fix=f"write {code(edit.new)}", edit=repair)


@route_rule("requests")
def wrong_scheme(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request uses `https`, but the block that starts its server does not set up TLS.

    Example:
          ```bash
          vllm serve acme/chat &
        - curl https://localhost:8000/v1/models
        + curl http://localhost:8000/v1/models
          ```
    """
    yield from _odd_schemes(analysis, world)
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


def _odd_schemes(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The page's other requests to this port are plain, and it never speaks of TLS."""
    plain = {request.port: request for request in world.requests if not request.encrypted}
    for request in world.requests:
        other = plain.get(request.port) if request.encrypted and request.port else None
        if other and not _ENCRYPTION.search(analysis.code_text + analysis.prose_text):
            message = f"this asks for `https`, but line {other.line} asks that port for `http`"
            yield Fault.at(request.url.span_of("https"), message, other, certain=False)


def _is_plain_by_convention(analysis: PageAnalysis, target: RequestTarget) -> bool:
    """An unknown program was given this very port, and the page never speaks of TLS."""
    port = target.request.port
    is_given = all(port in (server.ports or ()) for server in target.addressed)
    is_mentioned = _ENCRYPTION.search(analysis.code_text + analysis.prose_text)
    return is_given and not is_mentioned and not str(port).endswith("443")


@route_rule("requests")
def unreachable_host(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """An address points at a machine that the reader cannot reach.

    There are two cases. A container is told to find another server on `localhost`, but inside a
    container that means the container itself. Or one request goes to a numeric IP address, while
    the rest of the page sends the same request to `localhost`.

    Example:
          ```bash
          vllm serve acme/chat &
        - docker run -p 3000:3000 -e API_URL=http://localhost:8000/v1 acme/web
        + docker run --network host -e API_URL=http://localhost:8000/v1 acme/web
          ```
    """
    for container in world.containers:
        start, call = container.start, container.invocation
        if (
            not start.ports_known
            or start.shares_network
            or call.open_ended
            or "--pod" in call.given
        ):
            continue
        own = {port for each in start.published for port in (each.host, each.inside)}
        for setting in call.values("--env"):
            found = _SETS_ADDRESS.match(setting.text)
            if found and int(found[2]) not in own:
                message = f"in the container, {code(found[1])} is the container itself"
                fix = "give the host's address, or share its network"
                yield Fault.at(setting.word.span_of(found[1]), message, fix=fix, certain=False)
    asked = {(request.port, request.path): request for request in world.requests}
    for url in world.fetched.values():
        found = _NUMERIC.match(url.text)
        other = found and asked.get((int(found[2]), found[3]))
        if found and other and found[1] not in analysis.prose_text:
            message = f"this goes to {code(found[1])}, but line {other.line} asks this machine"
            yield Fault.at(url.word.span_of(found[1]), message, other, certain=False)
