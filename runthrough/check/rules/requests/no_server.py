"""A request is sent after its server was stopped, or on a system for which none is started.

Example:
      ```bash
      docker run -d --name chat -p 8000:8000 vllm/vllm-openai --model acme/chat
    - docker stop chat
      curl localhost:8000/v1/models
    + docker stop chat
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Request
from runthrough.check.rules.registry import WARNING, Fault, route_rule
from runthrough.check.rules.requests.targets import API_PATH, expects_failure
from runthrough.check.world import World


@route_rule(WARNING)
def no_server(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for request in world.requests:
        if API_PATH.match(request.path or "") and not expects_failure(request.block):
            fault = _stopped(request) if request.servers else _not_started(analysis, world, request)
            if fault:
                yield fault
                return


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
