"""Everything that reading a page reveals: its scripts, and the World of each route."""

import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import islice, pairwise
from typing import Any, TypeVar, TypeVarTuple

from runthrough.check.facts import Call, Mount
from runthrough.check.forks import fork
from runthrough.check.launches import Verdict
from runthrough.check.server_choices import server_choices
from runthrough.check.steps import build_world
from runthrough.check.world import World
from runthrough.findings import NotAsked
from runthrough.models.files import ModelHub
from runthrough.pages.model import Block, Page, Prose
from runthrough.plan.choices import selections, stated_choices
from runthrough.plan.routes import Route, Walkthrough
from runthrough.programs.description import Catalog
from runthrough.syntax.syntax import Script

# A system's routes together take at most this many steps. Beyond it, its steps are read in turn.
MOST_STEPS = 50_000


@dataclass(eq=False)
class PageAnalysis:
    page: Page
    catalog: Catalog
    walkthrough: Walkthrough
    hub: ModelHub | None = None  # only with `--ask-hub`
    not_asked: list[NotAsked] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)  # with --ask-programs
    memo: dict[object, Any] = field(default_factory=dict)
    _worlds: dict[Hashable, World] = field(default_factory=dict)

    def world_of(self, route: Route) -> World:
        """Routes that take the very same steps share a World."""
        system = route.system
        key = (self.world_of(system), route.lines_left_out) if system else route.all_steps
        if (world := self._worlds.get(key)) is None:
            world = fork(self.world_of(system), route.lines_left_out) if system else None
            world = self._worlds[key] = world or build_world(self.page, route, self.catalog)
        return world

    def routes_within(self, system: Route) -> list[Route]:
        """Enough routes to follow each alternative that this system's reader is offered."""
        most = MOST_STEPS // max(len(system.all_steps), 1)
        routes = list(islice(self._follow_choices(system), most + 1))
        return routes if 0 < len(routes) <= max(most, 1) else [system.taking({})]

    def _follow_choices(self, system: Route) -> Iterator[Route]:
        # A page with front matter says where its servers stop.
        inferred = [] if self.is_walkthrough else [*server_choices(system, self.world_of(system))]
        met: set[object] = set()
        for stated in [*selections(stated_choices(system.all_steps, self.page.prose))] or [{}]:
            base = system.taking(stated)
            left = filter(None, (choice.left_on(base.lines_left_out) for choice in inferred))
            for route in map(base.taking, [*selections([*left])] or [{}]):
                parts = {
                    part for step in route.all_steps for part in (step.block, *step.statements)
                }
                if not met or not parts <= met:
                    met |= parts
                    yield route

    @cached_property
    def routes(self) -> list[Route]:
        return [
            route for system in self.walkthrough.systems for route in self.routes_within(system)
        ]

    @cached_property
    def route_worlds(self) -> list[tuple[Route, World]]:
        return [(route, self.world_of(route)) for route in self.routes]

    def other_ways_to(self, line: int, route: Route) -> Iterator[Route]:
        """Routes on which this system's reader comes to the line, the most alike first."""
        others = [other for other in self.routes if other.name == route.name and other.passes(line)]
        taken = (route.taken or {}).items()
        yield from sorted(others, key=lambda other: len(taken - (other.taken or {}).items()))
        system = route.system or route
        for choice in route.taken or ():
            tried = [(other.taken or {}).get(choice) for other in others]
            for alternative in choice.alternatives if choice.is_stated else ():
                if alternative.line < line and alternative not in tried:
                    varied = system.taking({**(route.taken or {}), choice: alternative})
                    yield from [varied] if varied.passes(line) else []

    @cached_property
    def systems(self) -> dict[World, tuple[str, ...]]:
        """For each system, the World of all its steps in turn: every fact, but no true state."""
        names: dict[World, tuple[str, ...]] = {}
        for route in self.walkthrough.systems:
            world = self.world_of(route)
            names[world] = (*names.get(world, ()), route.name)
        return names

    @cached_property
    def worlds(self) -> list[World]:
        return list(self.systems)

    @cached_property
    def blocks_in_choices(self) -> set[Block]:
        choices = {
            choice for route in self.routes for choice in route.taken or () if choice.is_stated
        }
        return {part for choice in choices for part in choice.parts if isinstance(part, Block)}

    def block_at(self, line: int) -> Block | None:
        blocks = self.page.blocks
        index = bisect_right(blocks, line, key=lambda block: block.line) - 1
        return blocks[index] if index >= 0 and line <= blocks[index].end_line else None

    @cached_property
    def scripts(self) -> list[tuple[Block, Script]]:
        return [(block, script) for (block, _), script in self.walkthrough.scripts.items()]

    @cached_property
    def statement_starts(self) -> dict[int, int]:
        """For each line of a statement, its first."""
        statements = [each.lines for _, script in self.scripts for each in script.statements]
        return {line.number: lines[0].number for lines in statements for line in lines}

    @cached_property
    def invocations(self) -> list[Call]:
        """Each once, though several routes may run it."""
        everyone = [invocation for world in self.worlds for invocation in world.invocations]
        return list({(i.command, i.description): i for i in everyone}.values())

    @cached_property
    def prose_text(self) -> str:
        """All that the page says outside its commands, comments included."""
        comments = (comment for _, script in self.scripts for comment in script.comments)
        return "\n".join([*(p.text for p in self.page.prose), *(c.text for c in comments)])

    @cached_property
    def code_text(self) -> str:
        return "".join(block.text for block in self.page.blocks)

    @cached_property
    def read_blocks(self) -> set[Block]:
        """Those that hold commands, and the trees that were compared."""
        trees = {tree.block for world in self.worlds for tree in world.trees}
        return trees | {block for block, script in self.scripts if script.commands}

    @cached_property
    def expected_failures(self) -> set[int]:
        """The lines of the blocks that are meant to fail."""
        failing = (b for b in self.page.blocks if b.directive("http-error") or b.directive("fails"))
        return {line.number for block in failing for line in block.lines}

    @cached_property
    def mounts(self) -> list[Mount]:
        """The first of each different mount, on any route."""
        different: dict[tuple[str | None, str], Mount] = {}
        for container in (container for world in self.worlds for container in world.containers):
            for mount in container.mounts:
                different.setdefault((mount.host, mount.target), mount)
        return list(different.values())[:100]

    @cached_property
    def previous_block(self) -> dict[Block, Block]:
        return {second: first for first, second in pairwise(self.page.blocks)}

    @cached_property
    def group_lines(self) -> dict[int, int]:
        """Where each group of tabs begins."""
        return {tab.group: tab.line for tab in reversed(self.page.tabs)}

    @cached_property
    def code_words(self) -> set[str]:
        """In lower case. A path or a model's id is one word."""
        return set(re.findall(r"[\w./-]+", self.code_text.lower()))

    @cached_property
    def is_walkthrough(self) -> bool:
        """Front matter for the tester says that the page is run as written, top to bottom."""
        return bool(self.page.settings)

    @cached_property
    def bold_labels(self) -> list[Prose]:
        """The paragraphs whose first line is bold from end to end."""
        firsts = ((prose, prose.lines[0].text.rstrip(":")) for prose in self.page.prose)
        return [prose for prose, text in firsts if text.startswith("**") and text.endswith("**")]


T = TypeVar("T")
More = TypeVarTuple("More")


def once_per_page(derive: Callable[[PageAnalysis, *More], T]) -> Callable[[PageAnalysis, *More], T]:
    """For what several rules, or several routes, work out from the same page and arguments."""

    @wraps(derive)
    def remembered(analysis: PageAnalysis, *more: *More) -> T:
        if (key := (derive, more)) not in analysis.memo:
            analysis.memo[key] = derive(analysis, *more)
        result: T = analysis.memo[key]
        return result

    return remembered


def analyse_page(page: Page, catalog: Catalog, hub: ModelHub | None = None) -> PageAnalysis:
    return PageAnalysis(page, catalog, Walkthrough(page, catalog), hub)
