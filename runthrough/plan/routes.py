"""A page's Walkthrough, from which `check`, `run` and `mutate` all take their steps."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from runthrough.pages.model import PLAIN_LANGUAGES, Block, Page, Shell
from runthrough.pages.prompts import split_prompt
from runthrough.plan.choices import Alternative, Choice, lines_of
from runthrough.plan.labels import ROUTE_SHELLS as ROUTE_SHELLS
from runthrough.plan.labels import UNIX, WINDOWS, names_a_system, stated_label
from runthrough.plan.steps import Kind, classified
from runthrough.plan.steps import Step as Step
from runthrough.plan.systems import SAME_SYSTEM, borrowed_by, find_versions, systems_of
from runthrough.plan.transcripts import transcript_of
from runthrough.syntax import parse_script
from runthrough.syntax.guessing import KnownPrograms, guess_shell, program_name
from runthrough.syntax.syntax import Script


@dataclass(frozen=True, slots=True)
class Route:
    name: str  # of its system
    shell: Shell
    blocks: tuple[Block, ...]  # every block that this reader sees
    all_steps: tuple[Step, ...] = ()  # one for each block
    borrows_docker: bool = False
    # What its reader takes at each choice. None until that is settled: it then has every block.
    taken: Mapping[Choice, Alternative] | None = field(default=None, hash=False)
    system: "Route | None" = field(default=None, compare=False, repr=False)  # with every block
    lines_left_out: frozenset[int] = frozenset()  # of that route's

    def __post_init__(self) -> None:
        if not self.all_steps:
            steps = [Step(block, shell=self.shell) for block in self.blocks]
            object.__setattr__(self, "all_steps", classified(steps))

    @property
    def steps(self) -> list[Step]:
        """Those that are run."""
        return [step for step in self.all_steps if step.is_run]

    @property
    def plan(self) -> list[Step]:
        """Those that are run, saved or compared."""
        return [step for step in self.all_steps if step.kind is not Kind.TEXT]

    @property
    def alternatives(self) -> list[str]:
        """The labels of those that it takes, and passes through."""
        parts = {part for step in self.all_steps for part in (step.block, *step.statements)}
        met = (each for each in (self.taken or {}).values() if not parts.isdisjoint(each.parts))
        return [alternative.label for alternative in sorted(met, key=lambda each: each.line)]

    @property
    def title(self) -> str:
        return ", ".join([self.name, *self.alternatives])

    def passes(self, line: int) -> bool:
        """Whether this line of the page is in one of its steps."""
        at = bisect_right(self.blocks, line, key=lambda block: block.line) - 1
        return at >= 0 and line <= self.blocks[at].end_line and line not in self.lines_left_out

    def taking(self, taken: Mapping[Choice, Alternative]) -> "Route":
        """This route, less the alternatives that are not taken."""
        left_out = set().union(*(choice.parts - each.parts for choice, each in taken.items()))
        route = replace(self, taken={**(self.taken or {}), **taken})
        if not left_out:
            return route
        left_out |= {s.output for s in self.all_steps if s.output and s.block in left_out}
        steps = classified([*filter(None, (step.without(left_out) for step in self.all_steps))])
        lines = self.lines_left_out.union(*map(lines_of, left_out))
        blocks, system = tuple(step.block for step in steps), self.system or self
        return replace(route, blocks=blocks, all_steps=steps, system=system, lines_left_out=lines)

    @property
    def shells(self) -> set[Shell]:
        """Its own, and that of any step which it takes from the same system's other route."""
        return {self.shell, *(step.shell for step in self.steps if step.shell)}


class Walkthrough:
    def __init__(self, page: Page, known: KnownPrograms | None = None) -> None:
        self.page, self.known = page, known or KnownPrograms()
        self.scripts: dict[tuple[Block, Shell], Script] = {}
        self.transcripts = {
            block: transcript_of(block)
            for block in page.blocks
            if not block.directive("file") and (block.is_commands or self._holds_commands(block))
        }
        self.guessed_shells = {
            block: transcript.shell or guess_shell(transcript.script)
            for block, transcript in self.transcripts.items()
            if block.shell is None
        }
        names, self.readers = systems_of(page)
        self.unportable: dict[Block, frozenset[str]] = {}  # with the readers who cannot run it
        self._narrow_by_guess()
        steps = [block for block in page.blocks if block in self.transcripts or block.is_python]
        self.versions = list(find_versions(page, steps, self.readers, names))
        self.systems = [self._route(name) for name in names]

    def _holds_commands(self, block: Block) -> bool:
        """A `text` or unlabelled fence whose first line is plainly a command."""
        if block.language not in PLAIN_LANGUAGES:
            return False
        texts = (line.text.strip() for line in block.lines)
        first = next((text for text in texts if text and not text.startswith("#")), "")
        words = split_prompt(first)[1].split()
        if not words or re.match(r"[A-Z_\d]*+[a-z]\w*+=|tree\b", words[0]):
            return False
        is_program = program_name(words[0]) in self.known.programs
        has_more = len(words) > 1 or ("=" in words[0] and not is_program)
        is_script = words[0].startswith("./") and re.search(r"\.sh\b| -", first) is not None
        return is_script or (has_more and self.known.starts_command(words[0]))

    def _narrow_by_guess(self) -> None:
        """A block that plainly suits one shell is for that shell's readers, if the page says so.

        If it does not, every reader pastes the block.
        """
        for block, shell in self.guessed_shells.items():
            readers = self.readers[block]
            suited = readers & (UNIX if shell is Shell.BASH else WINDOWS)
            if shell is None or not suited or suited == readers:
                continue
            if block.is_commands and not names_a_system(block):
                self.unportable[block] = readers - suited
            else:
                self.readers[block] = suited

    def _route(self, name: str) -> Route:
        borrowed = borrowed_by(name, self.versions)
        steps = []
        for block in self.page.blocks:
            if block in borrowed or name in self.readers[block]:
                reader = SAME_SYSTEM[name] if block in borrowed else name
                parsed = self._parse(block, reader) if block in self.transcripts else None
                shell = ROUTE_SHELLS[reader if block.shell else name]
                steps.append(Step(block, shell=shell, parsed=parsed))
        blocks = tuple(step.block for step in steps)
        borrows_docker = name == "linux" and any(block.is_commands for block in borrowed)
        return Route(name, ROUTE_SHELLS[name], blocks, classified(steps), borrows_docker)

    def _parse(self, block: Block, route: str) -> Script:
        shell = self._written_for(block, route)
        if (block, shell) not in self.scripts:
            lines = self.transcripts[block].commands
            self.scripts[block, shell] = parse_script(lines, shell, self.known)
        return self.scripts[block, shell]

    def _written_for(self, block: Block, route: str) -> Shell:
        """Without a language, the shell is taken from the block's label, then from its syntax."""
        own, label = ROUTE_SHELLS[route], stated_label(block)
        is_stated = label is not None and (label.routes <= UNIX or label.routes <= WINDOWS)
        if block.shell:
            # Authors often mark every fence `bash`, and tell the reader by the label.
            is_mismarked = label and label.routes <= WINDOWS and block.shell is Shell.BASH
            guess = guess_shell(block.text) if is_mismarked else None
            return guess or block.shell
        guess = self.guessed_shells[block]
        if guess is None or (guess is Shell.CMD and own is Shell.POWERSHELL):
            return guess or own
        return own if is_stated and (route in UNIX or guess is Shell.BASH) else guess

    def is_shell_known(self, block: Block) -> bool:
        """Whether the page says which shell a block is for, by a language, a prompt or a label."""
        is_stated = block.shell or self.transcripts[block].shell or stated_label(block)
        return bool(is_stated or self.page.settings)


def routes_of(page: Page) -> list[Route]:
    """A route for each system that the page serves, with every block that its reader sees."""
    return Walkthrough(page).systems
