"""Docker and Podman: starting a container, and the commands that name one."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from runthrough.check.behaviours.docker_options import new_container
from runthrough.check.behaviours.undescribed import may_do_anything, run_tool
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Container, Purpose, Server
from runthrough.check.world import ShellState, Value
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.catalog import Catalog
from runthrough.programs.invocation import Invocation
from runthrough.programs.messages import code
from runthrough.programs.program import Program
from runthrough.programs.refusals import Refusal
from runthrough.syntax.guessing import UNIX_SHELLS, program_name

_ONLY_DOCKERS = ("--publish", "--volume", "--env", "--rm", "--gpus", "--network", "--group-add")
_IN_DOCKERS_FORM = re.compile(r"(?:-p|--publish) \d+:\d+|(?:-v|--volume) \S+:/\w\S*|--gpus all")
_ONLY_WAITS = ("sleep", "tail", *UNIX_SHELLS)


def run(context: CommandContext, call: Call) -> None:
    world = context.world
    if not call.rest:
        return
    image, *command = call.rest
    program, entrypoint = world.catalog.for_image(image.text), call.value("--entrypoint")
    if program is None:
        context.refuse(_taken_for_image(call, world.catalog))
    if entrypoint:
        command = [entrypoint, *command] if entrypoint.text else command
    else:
        context.refuse(_misplaced_flags(call, program))
        command = _image_command(program, call.rest, world.catalog) if program else command
    container = new_container(context, call, program)
    world.containers.append(container)
    if container.name:
        world.named_containers[container.name.text] = container

    described_calls = len(world.invocations)
    if _opens_shell(call, command):
        _enter(context, container)
    elif command and not command[0].text.startswith("-"):
        context.run_in(_shell_in(container), command)
    if len(world.invocations) == described_calls:
        _run_unknown_image(context, container, command)


def execute(context: CommandContext, call: Call) -> None:
    if not call.rest:
        return
    (name, *command), folder = call.rest, call.value("--workdir")
    container = _container_named(context, call, name)
    container.has_own_files = True
    if command and _opens_shell(call, command):
        _enter(context, container, folder)
    else:
        context.run_in(_shell_in(container, folder), command)


def attach(context: CommandContext, call: Call) -> None:
    for name in call.positionals[:1]:
        _enter(context, _container_named(context, call, name))


def use(context: CommandContext, call: Call) -> None:
    if "--interactive" in call.given:
        attach(context, call)


def stop(context: CommandContext, call: Call) -> None:
    containers = [context.world.named_containers.get(name.text) for name in call.positionals]
    line = context.command.line
    for server in context.world.latest_servers:
        if server.container and server.container in containers:
            server.stopped_at = server.stopped_at or line
        elif server.container and (call.open_ended or None in containers):
            server.may_stop_at = server.may_stop_at or line


def build(context: CommandContext, call: Call) -> None:
    is_docker = call.word.text == "docker"
    if not call.positionals:
        is_whole = all(word.known for word in call.arguments) and not call.elided
        if is_docker and is_whole and call.options and not call.only_prints_help:
            message, fix = "this build names no folder to build from", "add one, such as `.`"
            context.refuse(Refusal("incomplete-command", call.arguments[-1], message, fix))
    elif len(call.positionals) == 1 and not re.search("[:@]|^-$", call.positionals[0].text):
        # Podman also looks for the file in the folder that it builds.
        files = call.values("-f", "--file") if is_docker or call.positionals[0].text == "." else []
        for path in (*files, *call.positionals):
            if path.text != "-":
                context.use(path, Purpose.READ)
    if call.values("-o", "--output"):
        context.may_write_near()


def other_command(context: CommandContext, call: Call) -> None:
    verb = call.positionals[0].text if call.positionals else ""
    if verb in ("cp", "save", "export"):
        context.may_write_near()
    elif verb in ("create", "run", "exec", "compose", "stack", "service", "model", "container"):
        run_tool(context, call)


def _container_named(context: CommandContext, call: Call, name: Argument) -> Container:
    if container := context.world.named_containers.get(name.text):
        return container
    may_do_anything(context, [name])
    return Container(name, call)


def _enter(context: CommandContext, container: Container, folder: Argument | None = None) -> None:
    container.has_own_files = container.opens_shell = True
    context.world.terminal.append(_shell_in(container, folder))


def _shell_in(container: Container, folder: Argument | None = None) -> ShellState:
    """Its image may set any variable, and may start in any folder."""
    line = container.invocation.line
    return ShellState(
        folder=folder.text if folder else container.folder or UNKNOWN,
        variables={
            name: Value(text or UNKNOWN, line) for name, text in container.variables.items()
        },
        variables_known=False,
        container=container,
    )


def _opens_shell(call: Call, command: Sequence[Argument]) -> bool:
    if "--interactive" not in call.given or "--detach" in call.given:
        return False
    names = [
        program_name(word.text) for word in command if word.text not in ("-l", "-i", "--login")
    ]
    if names:
        return len(names) == 1 and names[0] in UNIX_SHELLS
    # With no command, an image whose ports are published more likely runs its server.
    return "--publish" not in call.given or "--workdir" in call.given


def _image_command(program: Program, rest: list[Argument], catalog: Catalog) -> list[Argument]:
    """Returns what an image runs. Its program may have subcommands, each described by itself."""
    (image, *arguments), words = rest, program.commands[0].split()
    has_several = sum(each.images == program.images for each in catalog.descriptions) > 1
    if has_several or catalog.for_command([words[0], *(each.text for each in arguments[:3])]):
        words = words[:1]
    return [*map(image.with_text, words), *arguments] if arguments else []


def _run_unknown_image(
    context: CommandContext, container: Container, command: Sequence[Argument]
) -> None:
    """It may write in any of its writable mounts, and listen on any port that it publishes."""
    world, call = context.world, container.invocation
    world.not_understood.add(context.block)
    for mount in container.mounts:
        if mount.host and not mount.read_only:
            entry = world.files.make(mount.host, mount.span)
            entry.opaque = entry.opaque or bool(entry.line)
            world.files.mark_unknown(mount.host, context.command.line)
    if container.opens_shell and command:
        return
    if container.published or container.shares_network:
        hosts = tuple(published.host or 0 for published in container.published)
        ports = hosts if all(hosts) and not container.shares_network else None
        world.servers.append(Server(call.span, context.block, context.command, container, ports))
    # The reader may go on inside a container that only waits, though no command shows it.
    waits = (
        program_name(command[0].text) in _ONLY_WAITS if command else "--interactive" in call.given
    )
    context.state.may_be_elsewhere |= waits and (container.detached or not command)


def _taken_for_image(call: Call, catalog: Catalog) -> Iterator[Refusal]:
    """A described image comes later, so the word before it has probably lost its flag."""
    image, *rest = call.rest
    has_unknown = call.open_ended or any(option.takes is None for option in call.options)
    if has_unknown or image.text == UNKNOWN or "/" in image.text:
        return
    for later in rest:
        if ":" in later.text and "/" in later.text and catalog.for_image(later.text):
            written = code(image.written)
            message = f"{written} is taken as the image, since it comes before {code(later.text)}"
            yield Refusal("stray-argument", image, message)
            return


def _misplaced_flags(call: Call, program: Program | None) -> Iterator[Refusal]:
    image, *rest = call.rest
    after = "is Docker's, but stands after the image", "move it before the image"
    if program is None:
        # With no description, only a value in Docker's own form gives a flag away.
        has_only_flags = image.known and rest and rest[0].text.startswith("-")
        for flag, value in pairwise(rest if has_only_flags else ()):
            if _IN_DOCKERS_FORM.fullmatch(f"{flag.text} {value.text}"):
                yield Refusal("misplaced-flag", flag, f"{code(flag.text)} {after[0]}", after[1])
        return
    for option in Invocation(program, image, rest).options:
        as_dockers = call.program.aliases.get(option.written, option.written)
        if option.takes is None and as_dockers in _ONLY_DOCKERS:
            yield Refusal("misplaced-flag", option, f"{code(option.written)} {after[0]}", after[1])
    for option in call.options:
        if option.takes is None and option.written in program.flags:
            message = f"{code(option.written)} is the server's, but stands before the image"
            yield Refusal("misplaced-flag", option, message, "move it after the image")
