"""Which servers a request reaches."""

from collections.abc import Iterator
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.facts import Request, Server
from runthrough.check.world import World
from runthrough.pages.model import Block


class RequestTarget(NamedTuple):
    request: Request
    running: list[Server]
    addressed: list[Server]  # those of them that may be listening on its port


@once_per_page
def request_targets(analysis: PageAnalysis, world: World) -> list[RequestTarget]:
    """One for each request of the route that is meant for a server which the route starts."""
    return list(_targets(analysis, world))


def expects_failure(block: Block) -> bool:
    return bool(block.directive("http-error") or block.directive("fails"))


def expects_not_found(block: Block) -> bool:
    announced = block.directive("http-error")
    return announced is not None and announced.argument in ("404", "405")


def _targets(analysis: PageAnalysis, world: World) -> Iterator[RequestTarget]:
    for request in world.requests:
        running = [s for s in request.servers if (s.stopped_at or 1e9) > request.start_line]
        # Skip a request on this route if its section starts a server only on another route.
        is_theirs = _depth(request) < _deepest(analysis).get(request.start_line, 0)
        if not running or is_theirs or request.block.directive("fails"):
            continue
        # Something unknown that may listen anywhere matters only until a known server follows it.
        last_known = max((server.line for server in running if server.invocation), default=0)
        running = [s for s in running if s.invocation or s.ports or s.line >= last_known]
        addressed = [server for server in running if _may_reach(request, server)]
        # Of those that take its port in turn, the last one answers.
        holding = [server for server in addressed if request.port in (server.ports or ())]
        replaced = [] if request.container else holding[:-1]
        yield RequestTarget(request, running, [s for s in addressed if s not in replaced])


def _may_reach(request: Request, server: Server) -> bool:
    """From inside a container, only its own server's port is known."""
    if request.container:
        port = server.serve.port if server.container is request.container else None
        return port is None or port.integer is None or request.port in (None, port.integer)
    return request.port is None or server.ports is None or request.port in server.ports


def _depth(request: Request) -> int:
    """The level of the smallest section around the request that has started a server."""
    latest = request.servers[-1].line if request.servers else 0
    return next((s.level for s in request.block.section.lineage() if latest > s.line), 0)


@once_per_page
def _deepest(analysis: PageAnalysis) -> dict[int, int]:
    """Each request's greatest depth, if the page has several systems that it differs on."""
    depths: dict[int, set[int]] = {}
    for request in (request for world in analysis.worlds for request in world.requests):
        depths.setdefault(request.start_line, set()).add(_depth(request))
    return {line: max(found) for line, found in depths.items() if len(found) > 1}
