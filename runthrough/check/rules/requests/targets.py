"""Works out which servers a request may reach."""

import re
from collections import defaultdict
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.facts import Request, Server
from runthrough.check.world import World
from runthrough.pages.model import Block

API_PATH = re.compile(r"/v\d(?:/|$)|/(?:health|metrics|tokenize|chat/|completions)")


class RequestTarget(NamedTuple):
    request: Request
    running: list[Server]
    addressed: list[Server]  # those of them that may answer it


@once_per_page
def request_targets(analysis: PageAnalysis, world: World) -> list[RequestTarget]:
    """Returns a target for each request that is meant for a server which the route starts."""
    targets = []
    asked: set[Server] = set()  # each server that was the latest one when some request was sent
    for request in world.requests:
        running = [s for s in request.servers if (s.stopped_at or 1e9) > request.start_line]
        # The request's section may start its server only for another system.
        is_for_others = _depth(request) < _greatest_depths(analysis)[request.start_line]
        if not running or is_for_others or request.block.directive("fails"):
            continue
        # Something unknown that may listen anywhere matters only until a known server follows it.
        last_known = max((server.line for server in running if server.invocation), default=0)
        running = [s for s in running if s.invocation or s.ports or s.line >= last_known]
        reachable = [server for server in running if _may_reach(request, server)]
        holding = [server for server in reachable if request.port in (server.ports or ())]
        replaced = [] if request.container else _replaced(request, holding, asked)
        targets.append(RequestTarget(request, running, [s for s in reachable if s not in replaced]))
        asked.update(holding[-1:])
    return targets


def servers_shown_later(world: World, request: Request, current: Server) -> list[Server]:
    """Returns the servers below the page's last request, if this one stands apart from its server.

    A page may give its client first, and then the servers to try it on.
    """
    if current.block.section is request.block.section:
        return []
    return [server for server in world.servers if server.line > world.requests[-1].line]


def serves(servers: list[Server], name: str | None) -> bool:
    return any(name in server.models for server in servers if server.models)


def expects_failure(block: Block) -> bool:
    return bool(block.directive("http-error") or block.directive("fails"))


def expects_not_found(block: Block) -> bool:
    announced = block.directive("http-error")
    return announced is not None and announced.argument in ("404", "405")


def _may_reach(request: Request, server: Server) -> bool:
    """From inside a container, only the port of that container's own server is known."""
    if request.container:
        port = server.port if server.container is request.container else None
        return port is None or port.integer is None or request.port in (None, port.integer)
    return request.port is None or server.ports is None or request.port in server.ports


def _replaced(request: Request, holding: list[Server], asked: set[Server]) -> list[Server]:
    """Returns those servers on the request's port for which it cannot be meant.

    A page often shows several servers on one port, of which the reader runs one. A request is meant
    for any of those in the smallest section around it that has one. Within its own section, a
    server that has had its request gives way to the next.
    """
    if len(holding) < 2:
        return []
    latest, section = holding[-1], request.block.section
    if latest.block.section is section:
        return [s for s in holding[:-1] if s.block.section is not section or s in asked]
    start = next((each.line for each in section.lineage() if each.line < latest.line), 0)
    return [server for server in holding if server.line < start]


def _depth(request: Request) -> int:
    """Returns the level of the smallest section around the request that has started a server."""
    latest = request.servers[-1].line if request.servers else 0
    return next((s.level for s in request.block.section.lineage() if latest > s.line), 0)


@once_per_page
def _greatest_depths(analysis: PageAnalysis) -> dict[int, int]:
    """Returns each request's greatest depth, if that differs between the page's systems."""
    depths: dict[int, set[int]] = defaultdict(set)
    for world in analysis.worlds:
        for request in world.requests:
            depths[request.start_line].add(_depth(request))
    return defaultdict(int, {line: max(found) for line, found in depths.items() if len(found) > 1})
