"""Which systems a page serves, and which of its blocks each system's reader takes."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec import Struct

from runthrough.pages.model import Block, Page, Shell, Tab
from runthrough.plan.labels import (
    EVERYONE,
    HOST_ROUTE,
    LINUX,
    ROUTE_SHELLS,
    SHELL_ROUTES,
    UNIX,
    WINDOWS,
    routes_named,
    stated_label,
    written_label,
)
from runthrough.plan.transcripts import transcript_of
from runthrough.syntax.guessing import guess_shell, is_for_windows

SAME_SYSTEM = {
    "linux": "docker",
    "docker": "linux",
    "macos": "linux",
    "windows": "powershell",
    "powershell": "windows",
}

Readers = dict[Block, frozenset[str]]


class Versions(Struct, eq=False):
    """Neighbouring blocks that offer one step in a version for each system."""

    blocks: list[Block] = []
    by_route: dict[str, list[Block]] = {}


def systems_of(page: Page) -> tuple[list[str], Readers]:
    """Returns the systems that the page serves, and for each block those whose readers take it.

    The page's tabs and fence languages name the systems. If they name none, it serves the host's.
    """
    tab_readers = _tab_readers(page)
    readers = {block: _readers_of(block, tab_readers) for block in page.blocks}
    names = _systems_named(readers) or {HOST_ROUTE}
    if "macos" in names and names & WINDOWS and not _names_linux(page):
        # The page sets macOS only against Windows, so a Linux reader follows macOS.
        names = names - {"macos"} | {"linux"}
        readers = {b: each | LINUX if "macos" in each else each for b, each in readers.items()}
    present = [name for name in ROUTE_SHELLS if name in names]
    return present, {block: routes & names for block, routes in readers.items()}


def _names_linux(page: Page) -> bool:
    return any("linux" in label.routes for label in map(stated_label, page.blocks) if label)


def find_versions(
    page: Page, steps: Collection[Block], readers: Readers, systems: Collection[str]
) -> Iterator[Versions]:
    by_system = {tab.group for tab in page.tabs if routes_named(tab.label)}
    versions, last_key = Versions(), None
    for block in steps:
        key = None if len(readers[block]) == len(systems) else _versions_key(block, by_system)
        if key != last_key and versions.blocks:
            yield versions
            versions = Versions()
        last_key = key
        if key is not None:
            versions.blocks.append(block)
            for name in readers[block]:
                versions.by_route.setdefault(name, []).append(block)
    if versions.blocks:
        yield versions


def borrowed_by(name: str, steps: Collection[Versions]) -> set[Block]:
    """If a step has no version for this route, use the one for the same system's other route.

    Where a page tells the two routes apart, a step that is given for just one is that one's alone.
    """
    other = SAME_SYSTEM[name]
    pairs = ((step.by_route.get(name), step.by_route.get(other)) for step in steps)
    are_told_apart = any(ours and theirs and ours != theirs for ours, theirs in pairs)
    return {
        block
        for step in steps
        if name not in step.by_route and (len(step.by_route) > 1 or not are_told_apart)
        for block in step.by_route.get(other, [])
    }


def _versions_key(block: Block, by_system: set[int]) -> object:
    """Blocks are versions of one step when they differ only in a tab or heading for a system."""
    for tab in block.tabs:
        if tab.group in by_system:
            return tab.group
    section = block.section
    if routes_named(section.title) and section.parent:
        section = section.parent
    own = block.tabs[:-1] if block.tabs and block.tabs[-1].is_dropdown else block.tabs
    return (section, own)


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
    label = written_label(block)
    if shell is None:
        return readers & label.routes or readers if label else readers
    if shell is Shell.BASH and label and _is_fit_for(label.routes, block):
        readers = readers & label.routes or readers
    if shell is Shell.BASH and readers <= WINDOWS and guess_shell(block.text) is Shell.POWERSHELL:
        shell = Shell.POWERSHELL  # Authors often mark every fence `bash`.
    # A tab outranks a language that contradicts it: its reader will paste the block regardless.
    return readers & SHELL_ROUTES[shell] or readers


def _is_fit_for(routes: frozenset[str], block: Block) -> bool:
    """Whether a label outranks the language of a `bash` fence."""
    return routes <= UNIX or (routes <= WINDOWS and is_for_windows(block.text))


def _systems_named(readers: dict[Block, frozenset[str]]) -> set[str]:
    names: set[str] = set()
    has_bash = False
    for block, routes in readers.items():
        if not (block.is_commands or block.is_python):
            continue
        if block.shell is Shell.BASH and routes <= WINDOWS and not block.tabs:
            continue  # An aside for Windows, among `bash` fences, is no whole route.
        named = routes & {name for tab in block.tabs for name in routes_named(tab.label)}
        if not named and routes != EVERYONE and (block.shell or not block.tabs or len(routes) < 3):
            has_bash = has_bash or bool(routes & LINUX)
            named = routes - LINUX
        if routes & LINUX:  # macOS gets a route only where it differs from Linux.
            named -= {"macos"}
        names |= named - {"powershell"} if named >= WINDOWS else named
    return names | {"linux"} if has_bash and not names & LINUX else names
