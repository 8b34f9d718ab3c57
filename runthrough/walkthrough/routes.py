"""Page -> Routes: each reader's way through the tabs."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass

from runthrough.pages.model import PLAIN_LANGUAGES, Block, Page, Shell, Tab
from runthrough.walkthrough.labels import EVERYONE, UNIX, WINDOWS, routes_named, written_label
from runthrough.walkthrough.transcripts import transcript_of

ROUTE_SHELLS = {
    "linux": Shell.BASH,
    "docker": Shell.BASH,
    "windows": Shell.CMD,
    "powershell": Shell.POWERSHELL,
}
SHELL_ROUTES = {
    Shell.BASH: UNIX,
    Shell.CMD: frozenset(["windows"]),
    Shell.POWERSHELL: frozenset(["powershell"]),
}
HOST_ROUTE = "windows" if os.name == "nt" else "linux"

_ANNOUNCES_OUTPUT = re.compile(
    r"\b(?:output|respon[sd]|result|repl(?:y|ies)|answer|print|show|see|returns?|looks? like"
    r"|expect|you get|gives)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Step:
    """A block to run, and what the page says it prints."""

    block: Block
    output: Block | None = None

    @property
    def script(self) -> str:
        """The block as written, less any prompts and the output between them."""
        return transcript_of(self.block).script if self.block.is_commands else self.block.text


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    shell: Shell
    blocks: tuple[Block, ...]  # every block that this reader sees

    @property
    def steps(self) -> list[Step]:
        following = [*self.blocks[1:], None]
        return [
            Step(block, after if after and shows_output_of(block, after) else None)
            for block, after in zip(self.blocks, following, strict=False)
            if block.is_commands or block.is_python
        ]


def routes_of(page: Page) -> list[Route]:
    """The routes that the page's tabs and fence languages name; with none named, the host's."""
    tab_readers = _tab_readers(page)
    readers = {block: _readers_of(block, tab_readers) for block in page.blocks}
    names = _names(readers) or {HOST_ROUTE}
    return [
        Route(name, shell, tuple(block for block in page.blocks if name in readers[block]))
        for name, shell in ROUTE_SHELLS.items()
        if name in names
    ]


def shows_output_of(command: Block, block: Block) -> bool:
    """Whether `block`, which comes next after `command`, is its output and not some example."""
    if block.is_commands or block.is_python:
        return False
    if block.directive("output"):
        return True
    if block.language not in PLAIN_LANGUAGES and block.language != "json":
        return False
    if block.section is not command.section:
        return False
    own_tabs = [tab.label for tab in block.tabs if tab not in command.tabs]
    said = " ".join([block.title, *own_tabs, *(prose.text for prose in block.lead_in[-1:])])
    return not said.strip() or _ANNOUNCES_OUTPUT.search(said) is not None


def _tab_readers(page: Page) -> dict[Tab, frozenset[str]]:
    taken: dict[int, set[str]] = defaultdict(set)  # by a tab of their own, in each group
    for tab in page.tabs:
        if (named := routes_named(tab.label)) != WINDOWS:
            taken[tab.group] |= named
    readers = {}
    for tab in page.tabs:
        named = routes_named(tab.label)
        if named == WINDOWS:
            named = named - taken[tab.group] or named
        elif "linux" in named and "docker" not in taken[tab.group]:
            named |= {"docker"}
        elif not named and not tab.is_dropdown:
            named = EVERYONE - taken[tab.group]
        readers[tab] = named or EVERYONE
    return readers


def _readers_of(block: Block, tab_readers: dict[Tab, frozenset[str]]) -> frozenset[str]:
    readers = EVERYONE
    for tab in block.tabs:
        readers = readers & tab_readers[tab] or tab_readers[tab]
    shell = block.shell or (transcript_of(block).shell if block.is_commands else None)
    if shell is None:
        label = written_label(block)
        return readers & label.routes or readers if label else readers
    # A tab outranks a language that contradicts it: its reader will paste the block regardless.
    return readers & SHELL_ROUTES[shell] or readers


def _names(readers: dict[Block, frozenset[str]]) -> set[str]:
    names: set[str] = set()
    has_bash = False
    for block, routes in readers.items():
        if not (block.is_commands or block.is_python):
            continue
        named = routes & {name for tab in block.tabs for name in routes_named(tab.label)}
        if not named and routes != EVERYONE and (block.shell or not block.tabs or len(routes) < 3):
            has_bash = has_bash or bool(routes & UNIX)
            named = routes - UNIX
        names |= named - {"powershell"} if named >= WINDOWS else named
    return names | {"linux"} if has_bash and not names & UNIX else names
