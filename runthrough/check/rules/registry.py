"""Defines what a rule is, and the three decorators that make a function one."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.world import World
from runthrough.findings import Edit, Severity
from runthrough.pages.spans import Located, Span
from runthrough.programs.messages import listing

GROUPS = ("speculation", "paths", "requests", "prose", "shell", "page", "hub")
ERROR, WARNING = Severity.ERROR, Severity.WARNING


@dataclass(frozen=True, slots=True)
class Fault:
    """A rule yields faults, and `check_page` makes findings of them."""

    at: Located
    message: str
    related: Located | None = None  # the other of the two places that disagree
    fix: str = ""
    _: KW_ONLY
    edit: Edit | None = None
    cause: Hashable = None  # a rule's faults with the same cause become one finding
    routes: tuple[str, ...] = ()

    @property
    def span(self) -> Span:
        return self.at.span

    @property
    def line(self) -> int:
        return self.span.page_line

    @property
    def lines(self) -> list[int]:
        """These are the page's lines at which the fault points."""
        return [place.span.page_line for place in (self.at, self.related) if place]


PageCheck = Callable[[PageAnalysis], Iterable[Fault]]
WorldCheck = Callable[[PageAnalysis, World], Iterable[Fault]]
C = TypeVar("C", bound=Callable[..., Iterable[Fault]])


class Rule(NamedTuple):
    name: str
    group: str
    severity: Severity
    doc: str
    check: PageCheck
    needs: str = ""  # the option of `check` without which it finds nothing
    check_route: WorldCheck | None = None  # only for a `route_rule`

    @property
    def summary(self) -> str:
        return self.doc.partition("\n")[0]

    @property
    def explanation(self) -> str:
        return self.doc.partition("\nExample:\n")[0].strip()

    @property
    def example(self) -> list[str]:
        """The example is a page as a diff: `-` marks the wrong lines, and `+` the right ones."""
        return [line[4:] for line in self.doc.partition("\nExample:\n")[2].splitlines()]

    def page(self, right: bool) -> str:
        dropped = "-" if right else "+"
        return "".join(f"{line[2:]}\n" for line in self.example if not line.startswith(dropped))


RULES: dict[str, Rule] = {}


def page_rule(severity: Severity, needs: str = "") -> Callable[[C], C]:
    """Registers a rule that is asked once about the whole page."""
    return lambda check: _register(check, severity, needs, check=check)


def system_rule(severity: Severity, needs: str = "") -> Callable[[C], C]:
    """Registers a rule about what the commands say. It is asked once for each system."""
    return lambda check: _register(check, severity, needs, check=partial(_on_each_system, check))


def route_rule(severity: Severity, needs: str = "") -> Callable[[C], C]:
    """Registers a rule about what earlier commands have made. It is asked once for each route.

    It reports only a fault that the reader meets whichever alternatives they have taken. A rule
    that `needs` a real source has proof, and so reports a fault on any route.
    """
    ask = _on_any_route if needs else _on_every_route
    return lambda check: _register(
        check, severity, needs, check=partial(ask, check), check_route=check
    )


def _register(function: C, severity: Severity, needs: str, **checks: Any) -> C:
    *_, group, module = function.__module__.split(".")
    name, doc = module.replace("_", "-"), sys.modules[function.__module__].__doc__ or ""
    RULES[name] = Rule(name, group, severity, doc, needs=needs, **checks)
    return function


def _on_each_system(check: WorldCheck, analysis: PageAnalysis) -> Iterator[Fault]:
    for world, names in analysis.systems.items():
        for fault in check(analysis, world):
            yield replace(fault, routes=names)


def _on_every_route(check: WorldCheck, analysis: PageAnalysis) -> Iterator[Fault]:
    return (fault for fault, only_after in route_faults(analysis, check) if only_after is None)


def _on_any_route(check: WorldCheck, analysis: PageAnalysis) -> Iterator[Fault]:
    return (with_condition(*found) for found in route_faults(analysis, check))


def with_condition(fault: Fault, only_after: list[str] | None) -> Fault:
    """Adds the alternatives that lead to a fault to its message."""
    if not only_after:
        return fault
    message = f"{fault.message}, if the reader takes {listing(only_after)}"
    return replace(fault, message=message, cause=fault.related.span if fault.related else None)


@once_per_page
def route_faults(analysis: PageAnalysis, check: WorldCheck) -> list[tuple[Fault, list[str] | None]]:
    """Returns each fault with the alternatives that lead to it, or with None if they all do."""
    found: dict[tuple[str, int], tuple[Fault, list[str] | None]] = {}
    for route in analysis.routes:
        for fault in _faults_in(analysis, check, analysis.world_of(route)):
            if (route.name, fault.line) in found:
                continue
            only_after = None
            for other in analysis.other_ways_to(fault.line, route):
                theirs = _faults_in(analysis, check, analysis.world_of(other))
                if all(each.line != fault.line for each in theirs):
                    only_after = [
                        each for each in route.alternatives if each not in other.alternatives
                    ]
                    break
            found[route.name, fault.line] = replace(fault, routes=(route.name,)), only_after
    return list(found.values())


@once_per_page
def _faults_in(analysis: PageAnalysis, check: WorldCheck, world: World) -> list[Fault]:
    return list(check(analysis, world))
