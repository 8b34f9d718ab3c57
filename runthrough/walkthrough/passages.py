"""Which of a page's blocks are commands, in which shell, and which route reads each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from runthrough.pages.model import PLAIN_LANGUAGES, Block, Page, Shell
from runthrough.shells import parse_script
from runthrough.shells.guessing import KnownPrograms, guess_shell, program_name
from runthrough.shells.syntax import Script
from runthrough.walkthrough.labels import UNIX, WINDOWS, Label, routes_named, written_label
from runthrough.walkthrough.routes import ROUTE_SHELLS, Route, routes_of
from runthrough.walkthrough.transcripts import transcript_of

SAME_SYSTEM = {
    "linux": "docker",
    "docker": "linux",
    "windows": "powershell",
    "powershell": "windows",
}


class Passage(NamedTuple):
    """A block as one reader meets it."""

    block: Block
    script: Script | None  # None for Python, output and data


@dataclass(slots=True, eq=False)
class Fork:
    """Neighbouring blocks that offer one step in a version for each system."""

    blocks: list[Block] = field(default_factory=list)
    by_route: dict[str, list[Block]] = field(default_factory=dict)


class Passages:
    def __init__(self, page: Page, programs: KnownPrograms) -> None:
        self.page, self.known = page, programs
        self.routes = routes_of(page)
        self.scripts: dict[tuple[Block, Shell], Script] = {}
        self.transcripts = {
            block: transcript_of(block)
            for block in page.blocks
            if not block.directive("file")
            and (block.is_commands or _holds_commands(block, programs))
        }
        self.guessed_shells = {
            block: transcript.shell or guess_shell(transcript.script)
            for block, transcript in self.transcripts.items()
            if block.shell is None
        }
        self.readers: dict[Block, set[str]] = {block: set() for block in page.blocks}
        for route in self.routes:
            for block in route.blocks:
                self.readers[block].add(route.name)
        self._narrow_by_guess()
        self.forks = list(self._find_forks())

    def _narrow_by_guess(self) -> None:
        """A block of no stated shell that plainly suits one is for that shell's readers."""
        self.unportable: dict[Block, set[str]] = {}
        for block, guessed_shell in self.guessed_shells.items():
            readers = self.readers[block]
            suited = {name for name in readers if (name in UNIX) == (guessed_shell is Shell.BASH)}
            if guessed_shell and suited and suited != readers:
                self.unportable[block] = readers - suited
                self.readers[block] = suited

    def _find_forks(self) -> Iterator[Fork]:
        everyone = {route.name for route in self.routes}
        by_system = {tab.group for tab in self.page.tabs if routes_named(tab.label)}
        fork, last_key = Fork(), None
        for block in self.page.blocks:
            if block not in self.transcripts and not block.is_python:
                continue
            key = None if self.readers[block] == everyone else _fork_key(block, by_system)
            if key != last_key and fork.blocks:
                yield fork
                fork = Fork()
            last_key = key
            if key is not None:
                fork.blocks.append(block)
                for name in self.readers[block]:
                    fork.by_route.setdefault(name, []).append(block)
        if fork.blocks:
            yield fork

    def for_route(self, route: Route) -> list[Passage]:
        """Where a step has no version for this route, its reader takes the same system's."""
        borrowed = {
            block
            for fork in self.forks
            if route.name not in fork.by_route
            for block in fork.by_route.get(SAME_SYSTEM[route.name], [])
        }
        return [
            Passage(block, self.script(block, SAME_SYSTEM[route.name] if lent else route.name))
            for block in self.page.blocks
            if (lent := block in borrowed) or route.name in self.readers[block]
        ]

    def script(self, block: Block, route: str) -> Script | None:
        if block not in self.transcripts:
            return None
        shell = block.shell or self._shell_for(block, route)
        if (block, shell) not in self.scripts:
            self.scripts[block, shell] = parse_script(
                self.transcripts[block].commands, shell, self.known
            )
        return self.scripts[block, shell]

    def _shell_for(self, block: Block, route: str) -> Shell:
        guessed_shell, shell = self.guessed_shells[block], ROUTE_SHELLS[route]
        if guessed_shell is None or (guessed_shell is Shell.CMD and shell is Shell.POWERSHELL):
            return guessed_shell or shell
        label = stated_label(block)
        is_stated = label is not None and (label.routes <= UNIX or label.routes <= WINDOWS)
        return (
            shell if is_stated and (route in UNIX or guessed_shell is Shell.BASH) else guessed_shell
        )


def stated_label(block: Block) -> Label | None:
    """The nearest tab or written label that names a system."""
    label = written_label(block)
    for tab in reversed(block.tabs):
        if (named := routes_named(tab.label)) and (label is None or label.line < tab.line):
            return Label(tab.label, tab.line, named)
    return label


def _fork_key(block: Block, by_system: set[int]) -> object:
    """Blocks are versions of one step when they differ only in a tab or heading for a system."""
    for tab in block.tabs:
        if tab.group in by_system:
            return tab.group
    section = block.section
    if routes_named(section.title) and section.parent:
        section = section.parent
    own = block.tabs[:-1] if block.tabs and block.tabs[-1].is_dropdown else block.tabs
    return (section, own)


def _holds_commands(block: Block, programs: KnownPrograms) -> bool:
    """A `text` or unlabelled fence whose first line is plainly a command."""
    if block.language not in PLAIN_LANGUAGES:
        return False
    texts = (line.text.strip() for line in block.lines)
    first = next((text for text in texts if text and not text.startswith("#")), "")
    words = first.removeprefix("$ ").split()
    if not words or re.match(r"[A-Z_\d]*+[a-z]\w*+=|tree\b", words[0]):
        return False
    if program_name(words[0]) in programs.programs:
        return len(words) > 1
    return programs.starts_command(" ".join(words)) and (len(words) > 1 or "=" in words[0])
