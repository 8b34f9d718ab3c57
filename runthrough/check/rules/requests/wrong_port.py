"""A server cannot be reached on the port that the page uses for it.

A request may go to another port than the server's. A container may not publish its server's port,
or that server may listen only on the container's own loopback address. Or one block may start two
servers on the same port.

Example:
      ```bash
      docker run -d -p 9000:8000 vllm/vllm-openai --model acme/chat
    - curl localhost:8000/v1/models
    + curl localhost:9000/v1/models
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call, Container, Request, Server
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.rules.requests.targets import (
    API_PATH,
    RequestTarget,
    request_targets,
    servers_shown_later,
    serves,
)
from runthrough.check.world import World
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.messages import code


@route_rule(ERROR)
def wrong_port(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for target in request_targets(analysis, world):
        missed = _server_missed(target)
        if missed and not _may_be_for_another(world, target.request, missed):
            yield _misdirected(target.request, missed)
    asked = {r.servers[-1] for r in world.requests if r.servers and not r.container}
    for server in world.servers:
        call, container = server.invocation, server.container
        # A reader who starts the server from a shell in the container may ask from there too.
        if not (call and container) or call.command is not container.invocation.command:
            continue
        if container.ports_known and not container.shares_network:
            yield from _bound_to_loopback(call, container)
            yield from _not_published(call, container, is_asked=server in asked)
    yield from _ports_taken_twice(world.servers)


def _server_missed(target: RequestTarget) -> Server | None:
    """Returns the server for which the request is plainly meant, if it goes to another port."""
    request, running, addressed = target
    described = [server for server in running if server.invocation]
    serving = [server for server in described if serves([server], request.model)]
    if addressed:
        others = [server for server in serving if request.port not in (server.ports or ())]
        is_answered = any(server.models is None or server in serving for server in addressed)
        # A server of an earlier section may have been meant to give way to the one addressed.
        return None if is_answered or not others or others != serving else others[-1]
    latest = running[-1]
    published = latest.container.published if latest.container else ()
    if not request.container and any(each.inside == request.port for each in published):
        return latest
    if serving or not described:
        return serving[-1] if serving else None
    takes_any = not latest.invocation or latest.invocation.program.server.any_model
    is_named = latest.source and UNKNOWN not in latest.source
    is_another = latest.models or (is_named and latest.source != request.model)
    if request.model and is_another and not takes_any:
        return None  # Neither its port nor its model is this server's, so it may be a gateway's.
    is_for_a_model = request.model or API_PATH.match(request.path or "")
    # A later program with no description may well open more ports than the one that it is given.
    return latest if is_for_a_model and latest.invocation and not request.guessed else None


def _may_be_for_another(world: World, request: Request, server: Server) -> bool:
    """An unknown program may forward the port, or the page may start the request's server later."""
    if any(not (each.invocation or each.container or each.ports) for each in request.servers):
        return True
    if any(server.line < words[0].line < request.start_line for words in world.unknown_commands):
        return request.model is None or server.block is not request.block
    later = servers_shown_later(world, request, server)
    return any(request.port in (each.ports or ()) for each in later)


def _misdirected(request: Request, server: Server) -> Fault:
    place, port, how = server.port_span, server.ports[0] if server.ports else None, "listens on"
    if request.container and server.container is request.container and server.port:
        place, port = server.port.span, server.port.integer
    elif server.container and server.container.published:
        how = "is published on"
    goes = f"this goes to port {request.port}, but the server on line {place.page_line}"
    message, fix = f"{goes} {how} {port}", f"send it to port {port}"
    if port is None:
        message, fix = f"{goes} has no HTTP port", "give the server a port"
    asked = request.url.span_of(str(request.port))
    return Fault(asked, message, place, fix, cause=(place, request.port))


def _bound_to_loopback(call: Call, container: Container) -> Iterator[Fault]:
    bind = call.role_or_default("bind")
    if bind and bind.text in ("127.0.0.1", "localhost") and container.published:
        message = f"{code(bind.text)} is the container's own loopback, which the host cannot reach"
        yield Fault(bind, message, container.published[0].argument, "bind to 0.0.0.0")


def _not_published(call: Call, container: Container, is_asked: bool) -> Iterator[Fault]:
    port, other = call.role_or_default("port"), call.role("other_port")
    inside = [published.inside for published in container.published]
    if port is None or port.integer is None or port.integer in inside:
        return
    if other and other.integer in inside and not is_asked:
        return
    listens = f"the server listens on port {port.text}"
    if inside:
        message = f"this publishes the container's port {inside[0]}, but {listens}"
        yield Fault(container.published[0].argument, message, port, f"publish port {port.text}")
    elif is_asked:
        message = f"{listens}, but the container publishes none"
        yield Fault(container.invocation, message, port, f"add `-p {port.text}:{port.text}`")


def _ports_taken_twice(servers: list[Server]) -> Iterator[Fault]:
    """Servers that one block starts in the background are meant to run together."""
    holders: dict[int, Server] = {}
    for server in servers:
        call = server.invocation
        if call is None or call.command.conditional or call.role("nodes"):
            continue
        for port in server.ports or ():
            holder = holders.get(port)
            if holder and holder.block is server.block and not _may_have_stopped(holder, server):
                message = f"the server started on line {holder.line} still holds port {port}"
                fix = "stop that one first, or choose another port"
                yield Fault(server.port or server, message, holder, fix)
            if call.command.terminator == "&" and not server.block.directive("fails"):
                holders[port] = server


def _may_have_stopped(earlier: Server, later: Server) -> bool:
    return any(line and line <= later.line for line in (earlier.stopped_at, earlier.may_stop_at))
