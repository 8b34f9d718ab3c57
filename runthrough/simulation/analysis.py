"""Everything that reading a page reveals: its scripts, and the World of each route."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import pairwise
from typing import Any, TypeVar

from runthrough.pages.model import Block, Page, Prose
from runthrough.programs.description import Catalog
from runthrough.programs.invocation import Invocation, Option
from runthrough.shells.syntax import Script
from runthrough.simulation.facts import Mount
from runthrough.simulation.interpreter import build_world
from runthrough.simulation.world import World
from runthrough.walkthrough.routes import Step, Walkthrough


@dataclass(eq=False)
class PageAnalysis:
    page: Page
    catalog: Catalog
    walkthrough: Walkthrough
    worlds: list[World]
    routes: dict[World, tuple[str, ...]]  # routes that read the very same scripts share a World
    memo: dict[object, Any] = field(default_factory=dict)

    @cached_property
    def scripts(self) -> list[tuple[Block, Script]]:
        return [(block, script) for (block, _), script in self.walkthrough.scripts.items()]

    @cached_property
    def invocations(self) -> list[Invocation]:
        """Each once, though several routes may run it."""
        everyone = [invocation for world in self.worlds for invocation in world.invocations]
        return list({(i.command, i.description): i for i in everyone}.values())

    @cached_property
    def options(self) -> list[tuple[Invocation, Option]]:
        return [(each, option) for each in self.invocations for option in each.options]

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
    def unreadable(self) -> set[Block]:
        return {block for block, script in self.scripts if not script.complete}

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


def once_per_page(derive: Callable[[PageAnalysis], T]) -> Callable[[PageAnalysis], T]:
    """For what several rules, or several routes, work out from the same page."""

    @wraps(derive)
    def remembered(analysis: PageAnalysis) -> T:
        if derive not in analysis.memo:
            analysis.memo[derive] = derive(analysis)
        result: T = analysis.memo[derive]
        return result

    return remembered


def analyse_page(page: Page, catalog: Catalog) -> PageAnalysis:
    walkthrough = Walkthrough(page, catalog)
    names: dict[tuple[Step, ...], list[str]] = {}
    for route in walkthrough.systems:
        names.setdefault(route.all_steps, []).append(route.name)
    routes = {
        build_world(page, sharing[0], read, catalog): tuple(sharing)
        for read, sharing in names.items()
    }
    return PageAnalysis(page, catalog, walkthrough, list(routes), routes)
