"""The commands that change the shell itself: its folder and its variables."""

from collections.abc import Callable

from runthrough.check.context import CommandContext
from runthrough.check.expansion import assign, forget
from runthrough.pages.model import Shell
from runthrough.programs.arguments import HOME, UNKNOWN, Argument
from runthrough.programs.effects import Purpose
from runthrough.programs.everyday import operands
from runthrough.syntax.bash import as_assignment


def _change_folder(context: CommandContext, command: list[Argument]) -> None:
    state, targets = context.state, operands(command, context.shell)
    if not targets:
        state.folder = HOME if context.shell is Shell.BASH else state.folder
    elif targets[0].text == "-":
        _pop_folder(context, command)
    else:
        use = context.use(targets[0], Purpose.RUN)
        if use:
            use.enters = True
        if use and use.path and use.entry is None:
            # The reader has it from elsewhere, or has been told of the mistake already.
            context.world.files.make(use.path, targets[0].span, opaque=True).guessed = True
        seen = None if context.command.conditional else context.seen_path(targets[0].text)
        state.folder, state.folder_line = seen or f"/{UNKNOWN}", targets[0].line


def _push_folder(context: CommandContext, command: list[Argument]) -> None:
    context.state.folder_stack += (context.state.folder,)
    _change_folder(context, command)


def _pop_folder(context: CommandContext, command: list[Argument]) -> None:
    state = context.state
    *rest, state.folder = state.folder_stack or (f"/{UNKNOWN}",)
    state.folder_stack, state.folder_line = tuple(rest), context.command.line


def _export(context: CommandContext, command: list[Argument]) -> None:
    for word in context.command.words[1:]:
        merged = word._replace(parts=tuple(part for part in word.parts if part != "") or ("",))
        if assignment := as_assignment(merged):
            assign(context, assignment)
        elif not isinstance(merged.parts[0], str):  # `export $(cat .env)`
            context.state.variables_known = False


def _read_into(context: CommandContext, command: list[Argument]) -> None:
    for argument in command[1:]:
        forget(context, argument.text if argument.known else argument.word.raw.lstrip("$"))


def _source(context: CommandContext, command: list[Argument]) -> None:
    for script in command[1:2]:
        if command[0].text != "eval":
            context.use(script, Purpose.RUN)
        context.state.variables_known &= "activate" in script.text


def _exit(context: CommandContext, command: list[Argument]) -> None:
    terminal = context.world.terminal
    if len(terminal) > 1 and context.state is terminal[-1] and not context.command.conditional:
        terminal.pop()


_BY_NAMES = {
    "cd chdir set-location": _change_folder,
    "pushd push-location": _push_folder,
    "popd pop-location": _pop_folder,
    "export declare local readonly typeset": _export,
    "for foreach read select getopts mapfile readarray": _read_into,
    "source call . eval": _source,
    "exit logout": _exit,
}
BUILTINS: dict[str, Callable[[CommandContext, list[Argument]], None]] = {
    name: builtin for names, builtin in _BY_NAMES.items() for name in names.split()
}
