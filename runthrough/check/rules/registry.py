"""How a function becomes a rule."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.world import World
from runthrough.findings import Edit, Severity
from runthrough.pages.spans import Located, Span
from runthrough.programs.effects import Certainty
from runthrough.programs.messages import listing

GROUPS = ("speculation", "paths", "requests", "prose", "shell", "page", "hub")


@dataclass(frozen=True, slots=True)
class Fault:
    line: int
    message: str
    related: int | None = None  # the other line of the two that disagree
    fix: str = ""
    _: KW_ONLY
    certain: bool = True  # that a reader would fail or be misled; otherwise it is a warning
    edit: Edit | None = None
    routes: tuple[str, ...] = ()
    span: Span | None = None  # without one, the whole line is meant
    related_span: Span | None = None
    cause: Hashable = None  # a rule's faults of one cause make one finding
    is_parsers: bool = False  # so that the real parser overrules it

    @classmethod
    def at(
        cls,
        where: Located,
        message: str,
        related: Located | int | None = None,
        fix: str = "",
        **more: Any,
    ) -> "Fault":
        span, other = where.span, None if isinstance(related, int | None) else related.span
        line = related if isinstance(related, int) else other and other.page_line
        more |= {"span": span, "related_span": other if line else None}
        return cls(span.page_line, message, line or None, fix, **more)

    @property
    def severity(self) -> Severity:
        return Severity.ERROR if self.certain else Severity.WARNING


Check = Callable[[PageAnalysis], Iterable[Fault]]
RouteCheck = Callable[[PageAnalysis, World], Iterable[Fault]]


class Rule(NamedTuple):
    name: str
    group: str
    check: Check
    doc: str
    needs: str = ""  # the option of `check` without which it finds nothing

    @property
    def summary(self) -> str:
        return self.doc.partition("\n")[0]

    @property
    def explanation(self) -> str:
        return self.doc.partition("\nExample:\n")[0].strip()

    @property
    def example(self) -> list[str]:
        """A page, as a diff: `-` marks the wrong lines and `+` the right ones."""
        return [line[4:] for line in self.doc.partition("\nExample:\n")[2].split("\n")]

    def page(self, right: bool) -> str:
        dropped = "-" if right else "+"
        return "".join(f"{line[2:]}\n" for line in self.example if not line.startswith(dropped))


RULES: dict[str, Rule] = {}
_ROUTE_CHECKS: list[RouteCheck] = []


def rule(
    group: str, needs: str = "", severity: Severity = Severity.ERROR
) -> Callable[[Check], Check]:
    """Registers a rule about a whole page, under its function's name."""

    def register(check: Check) -> Check:
        def warn(analysis: PageAnalysis) -> Iterator[Fault]:
            return (replace(fault, certain=False) for fault in check(analysis))

        _add(check, group, warn if severity is Severity.WARNING else check, needs)
        return check

    return register


def system_rule(group: str) -> Callable[[RouteCheck], RouteCheck]:
    """Registers a rule about what the commands say, which no choice of the reader's can change."""
    return partial(_register_on, _each_system, group)


def route_rule(group: str) -> Callable[[RouteCheck], RouteCheck]:
    """Registers a rule about what the commands have made, which is asked once for each route."""
    return partial(_register_on, _each_route, group)


def _register_on(
    ask: Callable[[RouteCheck, PageAnalysis], Iterator[Fault]], group: str, check: RouteCheck
) -> RouteCheck:
    _add(check, group, partial(ask, check))
    if ask is _each_route and group != "hub":
        _ROUTE_CHECKS.append(check)
    return check


def _each_system(check: RouteCheck, analysis: PageAnalysis) -> Iterator[Fault]:
    for world, names in analysis.systems.items():
        yield from (replace(fault, routes=names) for fault in check(analysis, world))


def _each_route(check: RouteCheck, analysis: PageAnalysis) -> Iterator[Fault]:
    """After a choice, a fault on every alternative is an error, and on only some a warning."""
    judged = set()
    for route, world in analysis.route_worlds:
        for fault in _faults_in(analysis, check, world):
            if (key := (route.name, fault.line, fault.certain)) in judged:
                continue
            judged.add(key)
            for other in analysis.other_ways_to(fault.line, route) if route.taken else ():
                theirs = analysis.world_of(other)
                if all(each.line != fault.line for each in _faults_in(analysis, check, theirs)):
                    own = [label for label in route.alternatives if label not in other.alternatives]
                    when = f", if the reader takes {listing(own)}" if own else ""
                    is_sure = fault.certain and _fails_at(fault.line, analysis, theirs)
                    fault = replace(
                        fault, message=fault.message + when, certain=is_sure, cause=fault.related
                    )
                    if not is_sure:
                        break
            yield replace(fault, routes=(route.name,))


@once_per_page
def _faults_in(analysis: PageAnalysis, check: RouteCheck, world: World) -> list[Fault]:
    return list(check(analysis, world))


def _fails_at(line: int, analysis: PageAnalysis, world: World) -> bool:
    """Whether any rule finds that the command on this line fails."""
    start = analysis.statement_starts.get
    faults = (each for check in _ROUTE_CHECKS for each in _faults_in(analysis, check, world))
    return any(f.certain and start(f.line, f.line) == start(line, line) for f in faults)


def refusals(world: World, name: str, *also: Certainty) -> Iterator[Fault]:
    """What the route's programs refuse under this rule's name, unless the page announces it."""
    for refusal, block in world.refusals:
        is_told = refusal.certainty in (Certainty.SURE, Certainty.LIKELY, *also)
        if refusal.rule == name and is_told and not block.directive("fails"):
            is_sure = refusal.certainty is Certainty.SURE
            more = {"certain": is_sure, "is_parsers": refusal.is_parsers}
            yield Fault.at(refusal.at, refusal.message, refusal.related, refusal.fix, **more)


def _add(function: Callable[..., object], group: str, check: Check, needs: str = "") -> None:
    name = function.__name__.replace("_", "-")
    needs = "--ask-hub" if group == "hub" else needs
    RULES[name] = Rule(name, group, check, inspect.cleandoc(function.__doc__ or ""), needs)
