"""Follows commands: through subshells, wrappers and containers, to the effects of a program."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from runthrough.check.applying import apply
from runthrough.check.builtins import BUILTINS
from runthrough.check.containers import (
    find_container,
    run_unknown_image,
    shell_in,
    start_container,
)
from runthrough.check.context import CommandContext
from runthrough.check.expansion import assign, expand
from runthrough.check.facts import Call, Container
from runthrough.check.launches import Launch, StartedAs
from runthrough.check.named_models import name_models
from runthrough.check.packages import note_packages
from runthrough.check.places import logs_in_elsewhere
from runthrough.check.python_clients import read_python
from runthrough.check.scripts import (
    check_flags,
    check_interpreter,
    handed_on,
    installed_file,
    module_file,
    script_elsewhere,
    suits,
)
from runthrough.check.unknown_commands import look_up_inputs, run_unknown
from runthrough.check.world import ShellState, World
from runthrough.pages.model import Block, Line, Shell
from runthrough.programs.arguments import START, UNKNOWN, Argument
from runthrough.programs.behaviours import effects_of
from runthrough.programs.effects import Opaque, Purpose, ReadJson, Run, StartContainer, UseContainer
from runthrough.programs.everyday import EVERYDAY, HARMLESS, INSTALLERS
from runthrough.programs.invocation import read_arguments
from runthrough.programs.program import Program
from runthrough.programs.tool_calls import tools
from runthrough.programs.tools import run_tool
from runthrough.programs.wrappers import launched, unwrap
from runthrough.syntax import parse_script
from runthrough.syntax.guessing import program_name
from runthrough.syntax.syntax import Command

MAX_DEPTH = 4  # of shells and containers within each other

_PYTHON = re.compile(r"py|python[\d.]*")
_ENGINES = ("docker", "podman")


def run_commands(
    world: World,
    block: Block,
    commands: Iterable[Command],
    shell: Shell,
    inner: CommandContext | None = None,
) -> None:
    """In the reader's terminal, or in the shell that `inner` has started."""
    subshells: dict[int, ShellState] = {}
    for command in commands:
        if (
            len(world.terminal) > 1
            and not inner
            and {w.raw for w in command.words[:2]} & {*_ENGINES}
        ):
            del world.terminal[1:]  # a container has no Docker, so this is typed on the host
        state = inner.state if inner else world.shell
        for subshell in command.subshells:
            state = subshells[subshell] = subshells.get(subshell) or state.fork()
        if state.container:
            world.needs.append((command.line, state.container.invocation.line))
        own = Shell.BASH if state.container else shell
        _run_command(CommandContext(world, block, command, own, state, inner.depth if inner else 0))


def _run_command(context: CommandContext) -> None:
    command = context.command
    arguments = [argument for word in command.words for argument in expand(context, word)]
    if not command.words or context.shell is not Shell.BASH:
        for assignment in command.assignments:
            assign(context, assignment)
    if arguments:
        _run(context, arguments)
        context.state.may_be_elsewhere |= logs_in_elsewhere(arguments)
    for operator, word in command.redirections:
        for target in expand(context, word):
            _redirect(context, operator, target, arguments)


def _redirect(
    context: CommandContext, operator: str, target: Argument, arguments: list[Argument]
) -> None:
    if target.text.lower() in ("/dev/null", "nul", UNKNOWN) or operator == "<<<":
        return
    if operator == "<":
        context.use(target, Purpose.READ)
        return
    appends = ">>" in operator and context.has(target.text)
    if (entry := context.make(target, is_file=True)) is None:
        return
    text = context.text_of("-")
    if text is None and len(arguments) == 2 and arguments[0].text == "echo":
        text = arguments[1].lines
    if context.shell is Shell.CMD or appends:
        text = None
    entry.text, entry.opaque, entry.listed = text, text is None, None
    if text and target.text.endswith(".json"):
        apply(context, ReadJson(Argument.of(text), f"whatever reads `{target.written}`"))


def _run(
    context: CommandContext,
    arguments: list[Argument],
    file: str | None = None,
    started_as: StartedAs = "command",
) -> None:
    """`file` is the program's source in the page's repository."""
    note_packages(context, arguments)
    arguments = unwrap(arguments, context.shell)
    if not arguments or context.depth > MAX_DEPTH:
        return
    first, rest, world = arguments[0], arguments[1:], context.world
    name = program_name(first.text)
    name = name if context.shell is Shell.BASH else name.lower()
    words = [name, *(argument.text for argument in rest[:3])]
    if name in INSTALLERS and context.state.folder == START:
        world.installs.append(first.line)
    found = world.catalog.for_command(words) if name in world.catalog.programs else None
    if found and (not name.endswith(".py") or suits(found[0], arguments)):
        if name not in tools():
            _note_launch(context, started_as, arguments, file)
        _invoke(context, found[0], first, arguments[found[1] :])
    elif builtin := BUILTINS.get(name):
        builtin(context, arguments)
    elif behaviour := EVERYDAY.get(name.lower()):
        for effect in behaviour(arguments, context.shell):
            apply(context, effect)
    elif _PYTHON.fullmatch(name):
        _run_python(replace(context, depth=context.depth + 1), rest)
    elif name in ("bash", "sh") and rest:
        _run_shell(context, rest, first)
    elif name in tools():
        _run_tool(context, name, arguments)
    elif name in ("docker-compose", "podman-compose"):
        _run_tool(context, "docker", [first.with_text("docker"), first.with_text("compose"), *rest])
    elif script := launched(arguments):
        look_up_inputs(context, arguments[: -len(script)])
        _run_python(replace(context, depth=context.depth + 1), script)
    elif first.text.startswith(("./", ".\\")):
        use = context.use(first, Purpose.RUN)
        _note_launch(context, started_as, arguments, use.shipped if use else None)
        _run_program(context, arguments, use.shipped if use else None)
    elif name not in HARMLESS and not name.startswith((".", "-")) and (first.known or rest):
        if first.text.endswith((".sh", ".py")) and "/" in first.text:
            file = context.look_up(first)
        _note_launch(context, started_as, arguments, file)
        _run_program(context, arguments, file or installed_file(context, first))
    elif name in world.catalog.programs:
        _note_launch(context, started_as, arguments, file)


def _note_launch(
    context: CommandContext, started_as: StartedAs, arguments: list[Argument], file: str | None
) -> None:
    world, state = context.world, context.state
    variables = {name: value.text for name, value in state.variables.items()}
    place = (context.block, context.command, context.shell)
    is_elsewhere = state.may_be_elsewhere or state.container is not None
    known, packages = state.variables_known, world.packages
    world.launches.append(
        Launch(started_as, arguments, file, *place, variables, known, packages, is_elsewhere)
    )


def _run_program(context: CommandContext, arguments: list[Argument], file: str | None) -> None:
    """One that is not described. Its file in the repository may still say what it takes."""
    run_unknown(context, arguments, is_checked=check_flags(context, file, arguments))


def _run_tool(context: CommandContext, name: str, arguments: list[Argument]) -> None:
    for effect in run_tool(name, arguments, context):
        if isinstance(effect, Run):
            _run(replace(context, depth=context.depth + 1), effect.command)
        elif isinstance(effect, Opaque):
            run_unknown(context, arguments, effect.is_checked)
        else:
            apply(context, effect)


def _invoke(
    context: CommandContext, description: Program, program: Argument, arguments: list[Argument]
) -> None:
    call = Call(
        description,
        program,
        command=context.command,
        block=context.block,
        container=context.container,
    )
    read_arguments(call, arguments)
    context.world.invocations.append(call)
    name_models(context, call)
    for effect in effects_of(call, context):
        if isinstance(effect, StartContainer):
            _run_image(context, start_container(context, effect, call))
        elif isinstance(effect, UseContainer):
            _use_container(context, effect)
        else:
            apply(context, effect, call)


def _run_image(context: CommandContext, container: Container) -> None:
    world, start, before = context.world, container.start, len(context.world.invocations)
    if start.opens_shell:
        container.has_own_files = True
        world.terminal.append(shell_in(container))
    elif start.command and not start.command[0].text.startswith("-"):
        _run_inside(context, shell_in(container), start.command)
    elif "--interactive" in container.invocation.given and not (start.detached or start.command):
        context.state.may_be_elsewhere |= not start.is_described  # it may start a shell after all
    if len(world.invocations) == before:
        run_unknown_image(context, container)


def _use_container(context: CommandContext, use: UseContainer) -> None:
    container = find_container(context, use.name)
    if not (use.command or use.opens_shell):
        return
    if container is None:
        # Nothing is known of it, so it has no mount, and no port that the host is known to reach.
        call = context.world.invocations[-1]
        container = Container(StartContainer(use.name, ports_known=False), call, [], True)
        run_unknown(context, [use.name])
    container.has_own_files = True
    if use.opens_shell:
        context.world.terminal.append(shell_in(container, use.folder))
    else:
        _run_inside(context, shell_in(container, use.folder), use.command)


def _run_inside(context: CommandContext, state: ShellState, command: Sequence[Argument]) -> None:
    _run(replace(context, state=state, shell=Shell.BASH, depth=context.depth + 1), list(command))


def _run_python(context: CommandContext, arguments: list[Argument]) -> None:
    while arguments and arguments[0].text in ("-u", "-B", "-O", "-3"):
        arguments = arguments[1:]
    first = arguments[0].text if arguments else "-"
    if context.depth > MAX_DEPTH:
        return
    if first == "-m":
        file = module_file(context, arguments[1]) if arguments[1:] else None
        _run(context, arguments[1:], file, "module")
    elif first == "-c" and len(arguments) > 1:
        _read_code(context, arguments[1].lines)
    elif first == "-":
        _read_code(context, context.text_of("-"))
    elif not first.startswith("-"):
        use = context.use(arguments[0], Purpose.RUN)
        if use and use.entry and use.entry.text:
            _read_code(context, use.entry.text)
        else:
            file = use.shipped if use else context.in_repository(first)
            if file is None and not (use and use.entry):
                file = script_elsewhere(context, arguments)
            if file and (script := handed_on(context, file, arguments)):
                look_up_inputs(context, arguments[: -len(script)])
                _run_python(replace(context, depth=context.depth + 1), script)
            else:
                named = [arguments[0].with_text(program_name(first)), *arguments[1:]]
                _run(context, named, file, "script")


def _read_code(context: CommandContext, lines: list[Line] | None) -> None:
    if lines and len(lines) < 5000:
        known = [Line.at(line.span, line.text.replace(UNKNOWN, "<unknown>")) for line in lines]
        read_python(context.world, context.block, known)


def _run_shell(context: CommandContext, arguments: list[Argument], shell: Argument) -> None:
    if re.fullmatch(r"-[elix]*c", arguments[0].text) and len(arguments) > 1:
        script = parse_script(arguments[1].lines, Shell.BASH, context.catalog)
        inner = replace(context, state=context.state.fork(), depth=context.depth + 1)
        run_commands(context.world, context.block, script.commands, Shell.BASH, inner)
    elif arguments[0].text in ("-x", "-e", "-ex", "-eu") and len(arguments) > 1:
        _run_shell(context, arguments[1:], shell)
    elif arguments[0].text.startswith("-"):
        run_unknown(context, arguments)
    else:
        use = context.use(arguments[0], Purpose.RUN)
        file = use.shipped if use else context.in_repository(arguments[0].text)
        if file and shell.text == "sh":
            check_interpreter(context, shell, arguments[0])
        _run_program(context, arguments, file)
