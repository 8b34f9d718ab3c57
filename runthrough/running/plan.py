"""Route -> Tasks: what is to be done with each block that the route's reader sees."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from runthrough.pages import Block, Route
from runthrough.pages.model import Line
from runthrough.running.ports import ports_named
from runthrough.walkthrough.transcripts import transcript_of
from runthrough.walkthrough.trees import tree_of


class Action(Enum):
    RUN = auto()
    SAVE = auto()
    COMPARE_OUTPUT = auto()
    COMPARE_TREE = auto()


@dataclass(frozen=True, slots=True)
class Task:
    action: Action
    block: Block
    after: Block | None = None  # what must have run for a comparison to mean anything

    @property
    def lines(self) -> Sequence[Line]:
        """As written, less a transcript's prompts and output."""
        return transcript_of(self.block).commands if self.block.is_commands else self.block.lines

    @property
    def summary(self) -> str:
        if self.action is Action.SAVE:
            return f"(save {self.argument('file')})"
        if self.action is not Action.RUN:
            return (
                "(the tree shown)" if self.action is Action.COMPARE_TREE else "(the output shown)"
            )
        texts = [line.text.strip() for line in self.lines if line.text.strip()[:1] not in "#"]
        if self.block.is_python:
            texts = [text for text in texts if not text.startswith(("import ", "from "))] or texts
        return re.sub(r"[\\^`]\n", "", "\n".join(texts)).partition("\n")[0]

    @property
    def varies(self) -> list[str]:
        names = (d.argument for d in self.block.directives if d.name == "varies")
        return " ".join(names).replace(",", " ").split()

    def argument(self, directive: str) -> str | None:
        """None if the block lacks the directive, and empty if it has it with no argument."""
        found = self.block.directive(directive)
        return found.argument if found else None


def plan(route: Route) -> list[Task]:
    commands_by_output = {step.output: step.block for step in route.steps}
    tasks: list[Task] = []
    last_run = None
    for block in route.blocks:
        if block.directive("file"):
            tasks.append(Task(Action.SAVE, block))
        elif block.is_commands or block.is_python:
            tasks.append(Task(Action.RUN, block))
            last_run = block
        elif last_run and tree_of(block) and not block.directive("output"):
            tasks.append(Task(Action.COMPARE_TREE, block, last_run))
        elif last_run and commands_by_output.get(block) is last_run:
            tasks.append(Task(Action.COMPARE_OUTPUT, block, last_run))
    return tasks


def ports_in(tasks: Sequence[Task]) -> dict[int, int]:
    """The ports that the tasks use, each with the first line that names it."""
    first_lines: dict[int, int] = {}
    for task in tasks:
        if task.action in (Action.RUN, Action.SAVE) and not task.block.directive("skip"):
            for port in ports_named("\n".join(line.text for line in task.lines)):
                line = next(line for line in task.lines if str(port) in line.text)
                first_lines.setdefault(port, line.number)
    return first_lines
