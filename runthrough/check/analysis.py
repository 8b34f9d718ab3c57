"""Holds everything that reading a page reveals: its scripts, and the World of each route."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import islice, pairwise
from typing import Any, TypeVar, TypeVarTuple

from runthrough.check.facts import Call
from runthrough.check.launches import Verdict
from runthrough.check.steps import build_world
from runthrough.check.world import World
from runthrough.findings import Unanswered
from runthrough.models.files import ModelHub
from runthrough.pages.model import Block, Page
from runthrough.plan.choices import selections, stated_choices
from runthrough.plan.routes import Route, Walkthrough
from runthrough.programs.catalog import Catalog
from runthrough.syntax.syntax import Command, Script

# A system's routes together take at most this many steps. Beyond it, its steps are read in turn.
MOST_STEPS = 50_000


@dataclass(eq=False)
class PageAnalysis:
    page: Page
    catalog: Catalog
    walkthrough: Walkthrough
    hub: ModelHub | None = None  # only with `--ask-hub`
    not_asked: list[Unanswered] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)  # only with `--ask-programs`
    memo: dict[object, Any] = field(default_factory=dict)
    _worlds: dict[Hashable, World] = field(default_factory=dict)

    def world_of(self, route: Route) -> World:
        """Routes that take the very same steps share a World."""
        system = route.system
        key = (self.world_of(system), route.lines_left_out) if system else route.all_steps
        if (world := self._worlds.get(key)) is None:
            world = build_world(self.page, route, self.catalog, names_models=self.hub is not None)
            self._worlds[key] = world
        return world

    def routes_within(self, system: Route) -> list[Route]:
        """Returns enough routes to follow each alternative that this system's reader is offered."""
        most = MOST_STEPS // max(len(system.all_steps), 1)
        choices = stated_choices(system.all_steps, self.page.prose)
        ways = list(islice(selections(choices), most + 1))
        return [system.taking(taken) for taken in (ways if 0 < len(ways) <= most else [{}])]

    @cached_property
    def routes(self) -> list[Route]:
        return [
            route for system in self.walkthrough.systems for route in self.routes_within(system)
        ]

    def other_ways_to(self, line: int, route: Route) -> Iterator[Route]:
        """Yields routes on which this system's reader comes to the line, the most alike first."""
        if not route.taken:
            return
        taken = route.taken
        others = [other for other in self.routes if other.name == route.name and other.passes(line)]
        yield from sorted(others, key=lambda other: len(taken.items() - other.taken.items()))
        for choice in taken:
            tried = [other.taken.get(choice) for other in others]
            for alternative in choice.alternatives:
                if alternative.line < line and alternative not in tried:
                    varied = (route.system or route).taking({**taken, choice: alternative})
                    if varied.passes(line):
                        yield varied

    @cached_property
    def systems(self) -> dict[World, tuple[str, ...]]:
        """This maps each system's World to the names of the systems that share it.

        It takes every alternative in page order, so use it to list facts, not to judge state.
        """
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
        choices = {choice for route in self.routes for choice in route.taken}
        return {block for choice in choices for block in choice.parts}

    def block_at(self, line: int) -> Block | None:
        blocks = self.page.blocks
        index = bisect_right(blocks, line, key=lambda block: block.line) - 1
        return blocks[index] if index >= 0 and line <= blocks[index].end_line else None

    @cached_property
    def scripts(self) -> list[tuple[Block, Script]]:
        return [(block, script) for (block, _), script in self.walkthrough.scripts.items()]

    @cached_property
    def commands(self) -> list[tuple[Block, Command]]:
        """These are the commands that name a program, except in blocks that are meant to fail."""
        return [
            (block, command)
            for block, script in self.scripts
            if not block.directive("fails")
            for command in script.commands
            if command.words
        ]

    @cached_property
    def invocations(self) -> list[Call]:
        """Each call is listed once, though several systems may run it."""
        calls = (call for world in self.worlds for call in world.invocations)
        return list({(call.command, call.program): call for call in calls}.values())

    @cached_property
    def prose_text(self) -> str:
        """This is the page's running prose, with its comments. Only a rule that warns reads it."""
        comments = (comment for _, script in self.scripts for comment in script.comments)
        return "\n".join([*(p.text for p in self.page.prose), *(c.text for c in comments)])

    @cached_property
    def code_text(self) -> str:
        return "".join(block.text for block in self.page.blocks)

    @cached_property
    def previous_block(self) -> dict[Block, Block]:
        return {second: first for first, second in pairwise(self.page.blocks)}

    @cached_property
    def group_lines(self) -> dict[int, int]:
        """This maps each group of tabs to the line on which it begins."""
        return {tab.group: tab.line for tab in reversed(self.page.tabs)}


T = TypeVar("T")
More = TypeVarTuple("More")


def once_per_page(derive: Callable[[PageAnalysis, *More], T]) -> Callable[[PageAnalysis, *More], T]:
    """Caches what several rules, or several routes, work out from the same page and arguments."""

    @wraps(derive)
    def remembered(analysis: PageAnalysis, *more: *More) -> T:
        if (key := (derive, more)) not in analysis.memo:
            analysis.memo[key] = derive(analysis, *more)
        result: T = analysis.memo[key]
        return result

    return remembered


def analyse_page(page: Page, catalog: Catalog, hub: ModelHub | None = None) -> PageAnalysis:
    return PageAnalysis(page, catalog, Walkthrough(page, catalog), hub)
