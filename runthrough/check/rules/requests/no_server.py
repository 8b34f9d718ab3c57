"""A request goes where no server seems to listen.

Its server may have been stopped, or be started only for another system. A program with no
description may just have been given another port, which no request uses. Or a container may be told
to find a server on `localhost`, which there means the container itself.

Example:
      ```bash
      docker run -d --name chat -p 8000:8000 vllm/vllm-openai --model acme/chat
    - docker stop chat
      curl localhost:8000/v1/models
    + docker stop chat
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Container, Request
from runthrough.check.rules.registry import WARNING, Fault, route_rule
from runthrough.check.rules.requests.targets import API_PATH, expects_failure, request_targets
from runthrough.check.world import World
from runthrough.programs.messages import code

_SETS_ADDRESS = re.compile(
    r"\w*(?:ENDPOINT|API|SERVER|BASE)\w*=https?://(localhost|127\.0\.0\.1|0\.0\.0\.0):(\d{2,5})"
)


@route_rule(WARNING)
def no_server(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    yield from _unused_ports(analysis, world)
    for container in world.containers:
        yield from _own_loopback(container)
    for request in world.requests:
        if API_PATH.match(request.path or "") and not expects_failure(request.block):
            fault = _stopped(request) if request.servers else _not_started(analysis, world, request)
            if fault:
                yield fault
                return


def _unused_ports(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    asked = {request.port for each in analysis.worlds for request in each.requests}
    for request, running, addressed in request_targets(analysis, world):
        server = running[-1]
        # A container is often only a helper of the server that the request is for.
        if addressed or server.invocation or server.container or not server.ports:
            continue
        is_next = server.block in (request.block, analysis.previous_block.get(request.block))
        is_explained = expects_failure(request.block) or str(request.port) in analysis.prose_text
        if is_next and asked.isdisjoint(server.ports) and not (is_explained or request.container):
            port = server.ports[0]
            message = f"this goes to port {request.port}, but line {server.line} is given {port}"
            span = request.url.span_of(str(request.port))
            yield Fault(span, message, server, f"send it to port {port}", cause=server.span)


def _own_loopback(container: Container) -> Iterator[Fault]:
    call = container.invocation
    if not container.ports_known or container.shares_network or call.open_ended:
        return
    own_ports = {port for each in container.published for port in (each.host, each.inside)}
    for setting in () if "--pod" in call.given else call.values("--env"):
        found = _SETS_ADDRESS.match(setting.text)
        if found and int(found[2]) not in own_ports:
            message = f"in the container, {code(found[1])} is the container itself"
            fix = "give the host's address, or share its network"
            yield Fault(setting.word.span_of(found[1]), message, fix=fix)


def _stopped(request: Request) -> Fault | None:
    stops = [server.stopped_at or request.start_line + 1 for server in request.servers]
    # The page's later sections may well assume a running server again.
    if not request.block.section.line < max(stops) <= request.start_line:
        return None
    message = f"line {max(stops)} has stopped the server that this request is for"
    return Fault(request, message, request.servers[-1], "start it again")


def _not_started(analysis: PageAnalysis, world: World, request: Request) -> Fault | None:
    """A request that every reader sees may be meant only for those who have a server."""
    is_shared = any(
        other.start_line == request.start_line
        for each in analysis.worlds
        if each is not world and each.windows != world.windows
        for other in each.requests
    )
    for other in () if is_shared else analysis.worlds:
        for server in other.servers[:1]:
            if server.invocation and server.line < request.line and other is not world:
                system = "Windows" if world.windows else "Linux"
                needs = f"this needs the server that line {server.line} starts"
                message = f"{needs}, but no step starts it on {system}"
                return Fault(request, message, server, "add that step for this system")
    return None
