"""The interpreter expands each command, finds its program, and calls that program's behaviour."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from runthrough.check.behaviours import BEHAVIOURS, undescribed
from runthrough.check.behaviours.arguments import check_arguments, look_up_value
from runthrough.check.behaviours.packages import note_packages
from runthrough.check.behaviours.scripts import suits
from runthrough.check.context import CommandContext
from runthrough.check.expansion import assign, expand, expand_to_text
from runthrough.check.facts import Call, Purpose
from runthrough.check.named_models import name_models
from runthrough.check.world import ShellState, World
from runthrough.pages.model import Block, Line, Shell
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.catalog import Catalog
from runthrough.programs.program import Program
from runthrough.syntax import parse_script
from runthrough.syntax.guessing import program_name
from runthrough.syntax.syntax import Command

_MAX_DEPTH = 8  # This limits the programs that run within each other.
_PYTHON_VERSION = re.compile(r"(?<=^python)[\d.]+$")
_CMD_SWITCH = re.compile(r"/[A-Za-z]")


class Interpreter:
    def __init__(self, world: World) -> None:
        self.world = world

    def run_commands(self, block: Block, commands: Iterable[Command], shell: Shell) -> None:
        """Runs commands that the reader types in their terminal."""
        subshells: dict[int, ShellState] = {}
        for command in commands:
            self._leave_container_for(command)
            state = _state_for(command, self.world.shell, subshells)
            own_shell = Shell.BASH if state.container else shell
            _run_command(CommandContext(self, self.world, block, command, own_shell, state))

    def run_script(self, context: CommandContext, lines: Sequence[Line]) -> None:
        subshells: dict[int, ShellState] = {}
        for command in parse_script(lines, Shell.BASH, self.world.catalog).commands:
            state = _state_for(command, context.state, subshells)
            inner = CommandContext(self, self.world, context.block, command, Shell.BASH, state)
            inner.environment, inner.depth = context.environment, context.depth
            _run_command(inner)

    def run_program(self, context: CommandContext, words: Sequence[Argument]) -> None:
        if not words or context.depth > _MAX_DEPTH:
            return
        note_packages(context, words)
        if found := _find_program(self.world.catalog, tuple(words), context.shell):
            _call(context, words, *found)
        else:
            undescribed.run(context, words)

    def _leave_container_for(self, command: Command) -> None:
        """A container has no Docker, so such a command is typed on the host.

        Earlier ones may have been too, so the host's folder may now hold anything.
        """
        terminal = self.world.terminal
        if len(terminal) > 1 and any(w.raw in ("docker", "podman") for w in command.words[:2]):
            del terminal[1:]
            self.world.files.mark_unknown(terminal[0].folder, command.line)


def _state_for(command: Command, state: ShellState, subshells: dict[int, ShellState]) -> ShellState:
    for subshell in command.subshells:
        state = subshells[subshell] = subshells.get(subshell) or state.fork()
    return state


def _run_command(context: CommandContext) -> None:
    command = context.command
    words = [argument for word in command.words for argument in expand(context, word)]
    for assignment in command.assignments:
        if command.words and context.shell is Shell.BASH:
            value = expand_to_text(context, assignment.value)
            context.environment = {**context.environment, assignment.name: value}
        else:
            look_up_value(context, assignment.name, assign(context, assignment))
    context.interpreter.run_program(context, words)
    for operator, word in command.redirections:
        for target in expand(context, word):
            _redirect(context, operator, target, words)


@lru_cache(maxsize=1024)
def _find_program(
    catalog: Catalog, words: tuple[Argument, ...], shell: Shell
) -> tuple[Program, int] | None:
    """Returns the described program, and how many of the words name it."""
    name = _PYTHON_VERSION.sub("", program_name(words[0].text))
    if shell is not Shell.BASH or "-" in name:  # A cmdlet may stand in a fence of any language.
        name = name if (name,) in catalog.commands else name.lower()
    found = catalog.for_command([name, *(word.text for word in words[1 : catalog.longest])])
    if found and name.endswith(".py") and not suits(found[0], words):
        return None
    if found and found[0].lenient and words[0].text.startswith(("./", ".\\")):
        return None  # A script such as `./test` is not the tool of that name.
    return found


def _call(
    context: CommandContext, words: Sequence[Argument], program: Program, length: int
) -> None:
    arguments = words[length:]
    if program.lenient and context.shell is Shell.CMD:
        arguments = [each for each in arguments if not _CMD_SWITCH.fullmatch(each.text)]
    call = Call(
        program,
        words[0],
        arguments,
        command=context.command,
        block=context.block,
        container=context.container,
    )
    if not program.lenient:
        context.world.invocations.append(call)
        name_models(context, call)
        if not context.world.catalog.is_tool(program):
            context.note_launch(words)
    if check_arguments(context, call) and program.does:
        BEHAVIOURS[program.does](context, call)


def _redirect(
    context: CommandContext, operator: str, target: Argument, words: Sequence[Argument]
) -> None:
    if target.text.lower() in ("/dev/null", "nul", UNKNOWN) or operator == "<<<":
        return
    if operator == "<":
        context.use(target, Purpose.READ)
        return
    appends = ">>" in operator and context.has(target.text)
    if (entry := context.make(target, is_file=True)) is None:
        return
    text = None if appends or context.shell is Shell.CMD else _printed(context, words)
    entry.text, entry.opaque, entry.listed = text, text is None, None
    if text and target.text.endswith(".json"):
        context.read_json(Argument.of(text), f"whatever reads `{target.written}`")


def _printed(context: CommandContext, words: Sequence[Argument]) -> list[Line] | None:
    """Returns what the command prints, if that is a here-document or one word of `echo`."""
    match [word.text for word in words]:
        case ["echo", _]:
            return words[1].lines
        case ["cat"] | ["cat", "-"]:
            return context.lines_of("-")
    return None
