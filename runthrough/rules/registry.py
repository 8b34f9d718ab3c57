"""How a function becomes a rule."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

from runthrough.findings import Edit, Severity
from runthrough.pages.spans import NOWHERE, Located, Span
from runthrough.programs.arguments import UNKNOWN
from runthrough.simulation.analysis import PageAnalysis
from runthrough.simulation.files import HOME, START
from runthrough.simulation.world import World

GROUPS = ("speculation", "paths", "requests", "prose", "shell", "page")
_LONGEST_QUOTE = 90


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

    @classmethod
    def at(
        cls,
        where: Located,
        message: str,
        related: Located | None = None,
        fix: str = "",
        **more: Any,
    ) -> "Fault":
        span, other = where.span, related.span if related else NOWHERE
        fault = cls(span.page_line, message, other.page_line or None, fix, span=span, **more)
        return replace(fault, related_span=other) if other.line else fault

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


def rule(group: str) -> Callable[[Check], Check]:
    """Registers a rule about a whole page, under its function's name."""

    def register(check: Check) -> Check:
        _add(check, group, check)
        return check

    return register


def route_rule(group: str) -> Callable[[RouteCheck], RouteCheck]:
    """Registers a rule that is asked once for each route's World."""

    def register(check: RouteCheck) -> RouteCheck:
        def on_each_route(analysis: PageAnalysis) -> Iterator[Fault]:
            for world in analysis.worlds:
                for fault in check(analysis, world):
                    yield replace(fault, routes=analysis.routes[world])

        _add(check, group, on_each_route)
        return check

    return register


def _add(function: Callable[..., object], group: str, check: Check) -> None:
    name = function.__name__.replace("_", "-")
    RULES[name] = Rule(name, group, check, inspect.cleandoc(function.__doc__ or ""))


def code(text: object) -> str:
    """A piece of the page, quoted in a message."""
    shown = " ".join(str(text).split()).replace(START, ".").replace(HOME, "~")
    shown = shown.replace(UNKNOWN, "\u2026")
    if len(shown) > _LONGEST_QUOTE:
        shown = shown[: _LONGEST_QUOTE - 1] + "\u2026"
    return f"`` {shown} ``" if "`" in shown else f"`{shown}`"


def listing(items: Iterable[object], word: str = "and", most: int = 4) -> str:
    """`a`, `b` and `c`"""
    texts = [code(item) for item in dict.fromkeys(items)]
    if len(texts) > most:
        texts[most:] = [f"{len(texts) - most} more"]
    return texts[0] if len(texts) == 1 else f"{', '.join(texts[:-1])} {word} {texts[-1]}"
