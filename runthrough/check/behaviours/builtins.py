"""The commands that change the shell itself, and those that only run another command."""

import re
from itertools import takewhile

from runthrough.check.behaviours.arguments import look_up_value
from runthrough.check.context import CommandContext
from runthrough.check.expansion import assign, forget
from runthrough.check.facts import Call, Purpose
from runthrough.pages.model import Shell
from runthrough.programs.arguments import HOME, UNKNOWN
from runthrough.syntax.bash_words import as_assignment

_UNKNOWN_FOLDER = f"/{UNKNOWN}"
# These stand before a wrapper's command: options, numbers, assignments, and `start`'s title.
_WRAPPERS_OWN = re.compile(r"-.*|/[A-Za-z]+|(?:0x)?[\d,.-]+[smh]?|\w+=.*|.* .*|", re.DOTALL)


def wrap(context: CommandContext, call: Call) -> None:
    own = list(takewhile(lambda word: _WRAPPERS_OWN.fullmatch(word.text), call.rest))
    assignments = dict(word.text.split("=", 1) for word in own if "=" in word.text)
    context.environment = {**context.environment, **assignments}
    context.run(call.rest[len(own) :])


def change_folder(context: CommandContext, call: Call) -> None:
    state = context.state
    if not call.positionals:
        state.folder = HOME if context.shell is Shell.BASH else state.folder
        return
    target = call.positionals[0]
    if target.text == "-":
        pop_folder(context, call)
        return
    if use := context.use(target, Purpose.RUN):
        use.enters = True
        if use.path and use.entry is None:
            # The reader has it from elsewhere, or this use is reported already.
            context.world.files.make(use.path, target.span, opaque=True).guessed = True
    seen = None if context.command.conditional else context.seen_path(target.text)
    state.folder, state.folder_line = seen or _UNKNOWN_FOLDER, target.line


def push_folder(context: CommandContext, call: Call) -> None:
    context.state.folder_stack += (context.state.folder,)
    change_folder(context, call)


def pop_folder(context: CommandContext, call: Call) -> None:
    state = context.state
    *rest, state.folder = state.folder_stack or (_UNKNOWN_FOLDER,)
    state.folder_stack, state.folder_line = tuple(rest), context.command.line


def set_variables(context: CommandContext, call: Call) -> None:
    for word in context.command.words[1:]:
        merged = word._replace(parts=tuple(part for part in word.parts if part != "") or ("",))
        if assignment := as_assignment(merged):
            look_up_value(context, assignment.name, assign(context, assignment))
        elif not isinstance(merged.parts[0], str):  # An example is `export $(cat .env)`.
            context.state.variables_known = False


def read_variables(context: CommandContext, call: Call) -> None:
    for argument in call.arguments:
        forget(context, argument.text if argument.known else argument.word.raw.lstrip("$"))


def source(context: CommandContext, call: Call) -> None:
    for script in call.arguments[:1]:
        if call.word.text != "eval":
            context.use(script, Purpose.RUN)
        context.state.variables_known &= "activate" in script.text


def leave(context: CommandContext, call: Call) -> None:
    terminal = context.world.terminal
    if len(terminal) > 1 and context.state is terminal[-1] and not context.command.conditional:
        terminal.pop()


def kill(context: CommandContext, call: Call) -> None:
    """Which processes it stops is not followed."""
    for server in context.world.latest_servers:
        server.may_stop_at = server.may_stop_at or context.command.line
