"""A page's Walkthrough, from which `check`, `run` and `mutate` all take their steps."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from msgspec import structs

from runthrough.pages.model import CONSOLE_LANGUAGES, PLAIN_LANGUAGES, Block, Page, Shell
from runthrough.plan.choices import Alternative, Choice
from runthrough.plan.kinds import passed_over, starts_with_command, steps_of
from runthrough.plan.labels import (
    GIT_BASH,
    ROUTE_SHELLS,
    UNIX,
    WINDOWS,
    names_a_system,
    stated_label,
)
from runthrough.plan.outputs import with_outputs
from runthrough.plan.steps import Kind, Step
from runthrough.plan.systems import SAME_SYSTEM, borrowed_by, find_versions, systems_of
from runthrough.plan.transcripts import transcript_of, unprompted_exchanges
from runthrough.syntax import parse_script
from runthrough.syntax.guessing import KnownPrograms, guess_shell, is_for_windows
from runthrough.syntax.syntax import Script


@dataclass(frozen=True, slots=True)
class Route:
    """One reader's way through a page."""

    name: str  # of its system
    shell: Shell
    all_steps: tuple[Step, ...] = ()  # one for each block that this reader sees
    borrows_docker: bool = False  # It takes a step from the `docker` route.
    # What its reader takes at each choice. It has every alternative of any other choice.
    taken: Mapping[Choice, Alternative] = field(default_factory=dict, hash=False)
    system: "Route | None" = field(default=None, compare=False, repr=False)  # with every block
    lines_left_out: frozenset[int] = frozenset()  # where each block of `system` that it lacks opens
    # The steps before any was paired with its output, which depends on the alternatives taken
    unpaired: tuple[Step, ...] = field(default=(), compare=False, repr=False)

    @property
    def needs_docker(self) -> bool:
        return self.name == "docker" or self.borrows_docker

    @property
    def blocks(self) -> list[Block]:
        return [step.block for step in self.all_steps]

    @property
    def steps(self) -> list[Step]:
        """The steps that are run."""
        return [step for step in self.all_steps if step.is_run]

    @property
    def plan(self) -> list[Step]:
        """The steps that are run, saved or compared."""
        return [step for step in self.all_steps if step.kind is not Kind.TEXT]

    @property
    def shells(self) -> set[Shell]:
        """The route's own shell, and that of any step which needs another."""
        return {self.shell, *(step.shell for step in self.steps if step.shell)}

    @property
    def alternatives(self) -> list[str]:
        """The labels of the alternatives that the route takes and passes through."""
        blocks = set(self.blocks)
        met = (each for each in self.taken.values() if not blocks.isdisjoint(each.parts))
        return [alternative.label for alternative in sorted(met, key=lambda each: each.line)]

    @property
    def title(self) -> str:
        return ", ".join([self.name, *self.alternatives])

    def passes(self, line: int) -> bool:
        """Whether this line of the page is in one of its steps."""
        at = bisect_right(self.all_steps, line, key=lambda step: step.block.line) - 1
        return at >= 0 and line <= self.all_steps[at].block.end_line

    def taking(self, taken: Mapping[Choice, Alternative]) -> "Route":
        """Returns this route without the alternatives that are not taken."""
        route = replace(self, taken={**self.taken, **taken})
        left_out = set().union(*(choice.parts - each.parts for choice, each in taken.items()))
        if not left_out:
            return route
        left_out |= {s.output for s in self.all_steps if s.output and s.block in left_out}
        unpaired = tuple(step for step in self.unpaired if step.block not in left_out)
        return replace(
            route,
            all_steps=with_outputs(unpaired),
            system=self.system or self,
            lines_left_out=self.lines_left_out | {block.line for block in left_out},
            unpaired=unpaired,
        )


class Walkthrough:
    """A page's steps, arranged into one route for each system that the page serves."""

    def __init__(self, page: Page, known: KnownPrograms | None = None) -> None:
        self.page, self.known = page, known or KnownPrograms()
        self.scripts: dict[tuple[Block, Shell], Script] = {}
        self._steps = {step.block: step for step in steps_of(page, self.known)}
        self.transcripts = {
            block: transcript_of(block)
            for block, step in self._steps.items()
            if step.kind is Kind.COMMANDS or self._is_checked_though_not_run(step)
        }
        self._guessed_shells = {
            block: transcript.shell or guess_shell(transcript.script)
            for block, transcript in self.transcripts.items()
            if block.shell is None
        }
        names, self.readers = systems_of(page)
        self._narrow_by_guess()
        steps = [
            block for block, step in self._steps.items() if block in self.transcripts or step.is_run
        ]
        self.versions = list(find_versions(page, steps, self.readers, names))
        self.systems = [self._route(name) for name in names]

    def _is_checked_though_not_run(self, step: Step) -> bool:
        """`check` reads a script that is saved, and the commands in a `text` fence."""
        block = step.block
        if step.kind is Kind.FILE:
            return block.shell is not None and not block.directive("file")
        is_plain = step.kind is Kind.TEXT and block.language in PLAIN_LANGUAGES
        is_free = not (step.file or step.is_labelled_output)
        return is_plain and is_free and starts_with_command(block, self.known)

    def _narrow_by_guess(self) -> None:
        """A block that plainly suits one shell is for that shell's readers, if the page says so.

        If the page does not, every reader pastes the block.
        """
        for block, shell in self._guessed_shells.items():
            suited = self.readers[block] & (UNIX if shell is Shell.BASH else WINDOWS)
            if shell and suited and (not block.is_commands or names_a_system(block)):
                self.readers[block] = suited

    def _route(self, name: str) -> Route:
        borrowed = borrowed_by(name, self.versions)
        blocks = tuple(b for b in self.page.blocks if b in borrowed or name in self.readers[b])
        uses_git_bash = name in WINDOWS and _are_really_bash(blocks)
        steps = []
        for block in blocks:
            reader = SAME_SYSTEM[name] if block in borrowed else name
            shell = ROUTE_SHELLS[reader if block.shell else name]
            if (uses_git_bash and block.shell is Shell.BASH) or _is_labelled_git_bash(block):
                shell = Shell.BASH
            steps.append(self._step_for(block, reader, shell))
        borrows_docker = name == "linux" and any(block.is_commands for block in borrowed)
        paired = with_outputs(steps)
        return Route(name, ROUTE_SHELLS[name], paired, borrows_docker, unpaired=tuple(steps))

    def _step_for(self, block: Block, reader: str, shell: Shell) -> Step:
        step = self._steps[block]
        if block not in self.transcripts:
            return structs.replace(step, shell=shell)
        parsed, exchanges = self._parse(block, reader), step.exchanges
        if step.is_run and not block.is_commands and parsed.shell is not shell:
            reason = f"it looks like {parsed.shell}, but its fence names no shell"
            step, exchanges = passed_over(block, reason, f"run-as {parsed.shell}"), ()
        if block.language in CONSOLE_LANGUAGES and not self.transcripts[block].has_prompts:
            exchanges = unprompted_exchanges(block, parsed) or exchanges
        return structs.replace(step, shell=shell, parsed=parsed, exchanges=exchanges)

    def _parse(self, block: Block, route: str) -> Script:
        shell = self._written_for(block, route)
        if (block, shell) not in self.scripts:
            lines = self.transcripts[block].commands
            self.scripts[block, shell] = parse_script(lines, shell, self.known)
        return self.scripts[block, shell]

    def _written_for(self, block: Block, route: str) -> Shell:
        """Without a language, the shell is taken from the block's label, then from its syntax."""
        if _is_labelled_git_bash(block):
            return Shell.BASH
        if block.shell and route in UNIX:
            return block.shell
        own, label = ROUTE_SHELLS[route], stated_label(block)
        is_stated = label is not None and (label.routes <= UNIX or label.routes <= WINDOWS)
        if block.shell:
            # Authors often mark every fence `bash`, and tell the reader by the label.
            is_mismarked = label and label.routes <= WINDOWS and block.shell is Shell.BASH
            guess = guess_shell(block.text) if is_mismarked else None
            if guess is Shell.BASH and is_for_windows(block.text):
                return own
            return guess or block.shell
        guess = self._guessed_shells[block]
        if guess is None or (guess is Shell.CMD and own is Shell.POWERSHELL):
            return guess or own
        return own if is_stated and (route in UNIX or guess is Shell.BASH) else guess


def _is_labelled_git_bash(block: Block) -> bool:
    return any(GIT_BASH.search(tab.label) for tab in block.tabs)


def _are_really_bash(blocks: tuple[Block, ...]) -> bool:
    """Whether the `bash` fences on a Windows route are for Git Bash.

    Many authors mark every fence `bash`, so their syntax must say so too.
    """
    texts = [block.text for block in blocks if block.shell is Shell.BASH]
    if any(map(is_for_windows, texts)):
        return False
    return any(guess_shell(text) is Shell.BASH or re.search(r"(?m)^#", text) for text in texts)
