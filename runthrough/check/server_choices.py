"""The choice that a page offers by starting several servers on one port, and stopping none.

Each server is an alternative. A step belongs to the servers of the smallest section or dropdown
around it that has any, and a request only to those that start before it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from runthrough.check.facts import Request, Server
from runthrough.check.unknown_commands import SOUNDS_LIKE_CLIENT
from runthrough.check.world import World
from runthrough.pages.containers import plain_label
from runthrough.pages.model import Block, Section, Tab
from runthrough.plan.choices import Alternative, Choice, Part, lines_of
from runthrough.plan.routes import Route
from runthrough.programs.downloads import LOCAL_URL

_NO_RIVAL = ("skip", "needs", "fails", "not-a-server", "in-order")
_BESIDE = re.compile(r"\b(?:another|second|third|separate) terminal\b", re.IGNORECASE)
_STOPS = re.compile(r"(?<![a-z])(?:p?kill|stop|shutdown|down)(?![a-z])")


@dataclass(slots=True, eq=False)
class Unit:
    """A statement, or a block that is not commands."""

    part: Part
    block: Block
    lines: range
    shown: list[Block] = field(default_factory=list)  # its output and its trees
    requests: list[Request] = field(default_factory=list)
    seems_client: bool = False


def server_choices(route: Route, world: World) -> Iterator[Choice]:
    """`world` is what the route makes if its reader takes every step in turn."""
    groups = list(_rivals(world))
    units = _units(route, world) if groups else []
    for servers in groups:
        owners = _Owners(units, servers, world).of_unit
        parts: dict[Server, set[Part]] = {server: set() for server in servers}
        for unit, owning in owners.items():
            for server in owning:
                parts[server] |= {unit.part, *unit.shown}
        alternatives = (
            Alternative(_label(s, servers), s.line, frozenset(parts[s])) for s in servers
        )
        yield Choice.among(list(alternatives), is_stated=False)


def _rivals(world: World) -> Iterator[list[Server]]:
    by_port: dict[Hashable, list[Server]] = defaultdict(list)
    plain = [
        server
        for server in world.servers
        if server.command and not server.command.conditional
        if not any(map(server.block.directive, _NO_RIVAL))
    ]
    ports = Counter(filter(None, map(_port, plain)))
    usual = next((port for port, count in ports.most_common(1) if count > 1), None)
    for server in plain:
        # Among many on one port, a model server whose port is unknown is one more.
        is_model_server = server.invocation or (server.container and server.container.start.command)
        if port := _port(server) or (usual if is_model_server and server.ports is None else None):
            by_port[port, server.guessed_from].append(server)
    for servers in by_port.values():
        clashing = [s for pair in pairwise(servers) if _clash(*pair, world) for s in pair]
        if len({server.line for server in clashing}) > 1:
            yield list(dict.fromkeys(clashing))


def _port(server: Server) -> int | None:
    """Where an unknown word may set the port, it most likely does not."""
    if server.ports or server.invocation is None:
        return server.ports[0] if server.ports else None
    description, given = server.invocation.description, server.invocation.role("port")
    default = description.defaults.get(server.invocation.flag_for("port"), "")
    return given.integer if given else int(default) if default.isdigit() else None


def _clash(first: Server, second: Server, world: World) -> bool:
    """Not a job in the background with no word after it: those two are meant to run together."""
    assert first.command and second.command
    has_stopped = any(
        line and line <= second.line for line in (first.stopped_at, first.may_stop_at)
    )
    is_apart = first.block is not second.block and (
        second.block.lead_in or _around(first.block) != _around(second.block)
    )
    together = "&" in (first.command.terminator, second.command.terminator) and not is_apart
    is_within = first.container and first.container is second.container and not first.invocation
    between = (
        " ".join(argument.text for argument in arguments[:3])
        for arguments in world.unknown_commands
        if first.line < arguments[0].line < second.line
    )
    is_beside = any(_BESIDE.search(prose.text) for prose in second.block.lead_in[-1:])
    may_end = first.command.name == "timeout" or any(map(_STOPS.search, between))
    return not (has_stopped or together or is_within or is_beside or may_end)


def _around(block: Block) -> list[Section | Tab]:
    """Innermost first."""
    return sorted([*block.tabs, *block.section.lineage()], key=lambda each: -each.line)


def _label(server: Server, servers: list[Server]) -> str:
    others = {each for other in servers if other is not server for each in _around(other.block)}
    own = [each for each in _around(server.block) if each not in others][-1:]
    names = (each.label if isinstance(each, Tab) else plain_label(each.title) for each in own)
    return next(filter(None, names), f"the server of line {server.line}")


def _units(route: Route, world: World) -> list[Unit]:
    units: list[Unit] = []
    for step in route.all_steps:
        if step.after and units:
            units[-1].shown.append(step.block)
        else:
            parts: list[Part] = [*step.statements] or [step.block]
            units += (Unit(part, step.block, lines_of(part)) for part in parts)
    at = {line: unit for unit in units for line in unit.lines}
    for request in world.requests:
        if unit := at.get(request.start_line):
            unit.requests.append(request)
    unknown = {at.get(arguments[0].line) for arguments in world.unknown_commands}
    for unit in units:
        text = " ".join(line.text for line in unit.part.lines)
        is_code = unit in unknown or unit.block.is_python
        sounds_like = unit in unknown and SOUNDS_LIKE_CLIENT.search(" ".join(text.split()[:3]))
        unit.seems_client = bool(sounds_like or (is_code and LOCAL_URL.search(text)))
    return units


class _Owners:
    """The servers whose readers take each unit. One that all readers take is left out."""

    def __init__(self, units: list[Unit], servers: list[Server], world: World) -> None:
        self.servers, self.world = servers, world
        self.inside: dict[Section | Tab, list[Server]] = defaultdict(list)
        for server in servers:
            for container in _around(server.block):
                self.inside[container].append(server)
        self.of_unit: dict[Unit, set[Server]] = {}
        self.bound: set[Unit] = set()  # servers and their clients
        self.last_client = 0
        self.rounds: list[list[Server]] = []  # of servers with no client between them
        for unit in units:
            self._assign(unit)
        self._follow_needs({line: unit for unit in units for line in unit.lines})

    def _assign(self, unit: Unit) -> None:
        if starting := [server for server in self.servers if server.line in unit.lines]:
            if not self.rounds or self.last_client > self.rounds[-1][-1].line:
                self.rounds.append([])
            self.rounds[-1] += starting
            owners = starting
        elif self.rounds and self._is_client(unit):
            owners, self.last_client = self._asked_by(unit), unit.lines.start
        else:
            nearest = next(self.inside[each] for each in _around(unit.block) if each in self.inside)
            # What the first alternative installs, the later ones take for granted.
            is_basic = nearest[0] is self.servers[0] and unit.lines.start in self.world.installs
            if len(nearest) < len(self.servers) and not is_basic:
                self.of_unit[unit] = set(nearest)
            return
        self.of_unit[unit] = set(owners)
        self.bound.add(unit)

    def _is_client(self, unit: Unit) -> bool:
        """Not if its requests all go to some other server."""
        others = {p for s in self.world.servers if s not in self.servers for p in s.ports or ()}
        others -= set(map(_port, self.servers))
        return (
            any(r.port not in others for r in unit.requests) if unit.requests else unit.seems_client
        )

    def _asked_by(self, unit: Unit) -> list[Server]:
        earlier = (
            [s for s in self.inside.get(each, ()) if s.line < unit.lines.start]
            for each in _around(unit.block)
        )
        servers = next(filter(None, earlier))
        if _around(servers[-1].block) == _around(unit.block):
            servers = [server for server in servers if server in self.rounds[-1]]
        # A request for one alternative's model is not meant for those that load another.
        names = {request.model for request in unit.requests if request.model}
        sources = {s.serve.source for s in servers if s.models and names & s.models.keys()}
        return [s for s in servers if not sources or s.serve.source in sources]

    def _follow_needs(self, at: dict[int, Unit]) -> None:
        """A step goes with the server or client that it builds on. Other steps that it builds on
        are for all, with the rest of their section."""
        everyone = set(self.servers)
        for line, needed in [*self.world.needs, *self._models_asked_for()]:
            unit, other = at.get(line), at.get(needed)
            if unit is None or other is None or other not in self.of_unit:
                continue
            ours, theirs = self.of_unit.get(unit, everyone), self.of_unit[other]
            if other in self.bound:
                self.of_unit[unit] = ours & theirs or ours
                self.bound.add(unit)
            elif not ours <= theirs and not self._is_met_within(ours, line, needed, at):
                for each in [u for u, owners in self.of_unit.items() if owners == theirs]:
                    if each not in self.bound:
                        del self.of_unit[each]

    def _is_met_within(
        self, ours: set[Server], line: int, needed: int, at: dict[int, Unit]
    ) -> bool:
        again = at.get(self.world.also_met_by.get((line, needed), 0))
        return again is not None and ours <= self.of_unit.get(again, ours)

    def _models_asked_for(self) -> Iterator[tuple[int, int]]:
        """A request needs the step that put its model on its server's list."""
        for request in self.world.requests:
            server = next((s for s in reversed(request.servers) if s in self.servers), None)
            is_listed = server and server.serve.model_list
            if server and is_listed and (listed := (server.models or {}).get(request.model or "")):
                yield request.start_line, listed.span.page_line
