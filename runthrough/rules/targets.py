"""Which servers a request is meant for, on a page of several scenarios."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from runthrough.pages.model import Block, Section
from runthrough.simulation.analysis import PageAnalysis, once_per_page
from runthrough.simulation.facts import Request, Server
from runthrough.simulation.world import World
from runthrough.walkthrough.labels import routes_named


class RequestTarget(NamedTuple):
    request: Request
    running: list[Server]
    nearest: list[Server]  # those of them in the smallest section that has any
    section: Section

    def listening(self, servers: list[Server]) -> list[Server]:
        port = self.request.port
        return [s for s in servers if port is None or s.ports is None or port in s.ports]

    @property
    def addressed(self) -> list[Server]:
        return self.listening(self.nearest) or self.listening(self.running)


def request_targets(analysis: PageAnalysis, world: World) -> list[RequestTarget]:
    """One for each request of the route that is meant for a server which the route starts."""
    return _all_targets(analysis)[world]


@once_per_page
def _all_targets(analysis: PageAnalysis) -> dict[World, list[RequestTarget]]:
    """Where only another route starts a server in a request's section, the section is theirs."""
    found = {world: list(_targets(world)) for world in analysis.worlds}
    deepest: dict[int, int] = {}
    for target in chain.from_iterable(found.values()):
        line = target.request.start_line
        deepest[line] = max(deepest.get(line, 0), target.section.level)
    return {
        world: [a for a in listed if a.section.level == deepest[a.request.start_line]]
        for world, listed in found.items()
    }


def expects_failure(block: Block) -> bool:
    return bool(block.directive("http-error") or block.directive("fails"))


def expects_not_found(block: Block) -> bool:
    announced = block.directive("http-error")
    return announced is not None and announced.argument in ("404", "405")


def _targets(world: World) -> Iterator[RequestTarget]:
    for request in world.requests:
        if request.block.directive("fails"):
            continue
        labels = {tab.label for tab in request.block.tabs if not routes_named(tab.label)}
        chosen = {tab.group for s in request.servers for tab in s.block.tabs if tab.label in labels}
        running = [
            server
            for server in request.servers
            if server.stopped_at is None or server.stopped_at > request.start_line
            if all(tab.label in labels for tab in server.block.tabs if tab.group in chosen)
        ]
        # Something unknown that may listen anywhere matters only until a known server follows it.
        last_known = max((server.line for server in running if server.invocation), default=0)
        running = [s for s in running if s.invocation or s.ports or s.line >= last_known]
        for section in request.block.section.lineage():
            if nearest := [server for server in running if server.line > section.line]:
                yield RequestTarget(request, running, nearest, section)
                break
