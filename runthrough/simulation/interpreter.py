"""Follows one route through a page, command by command, and builds its World."""

import re
from collections.abc import Sequence
from dataclasses import replace

from runthrough.pages.model import Block, Line, Page, Shell, Tab
from runthrough.programs import docker, http_clients
from runthrough.programs.arguments import UNKNOWN, Argument, literal
from runthrough.programs.described import run_described
from runthrough.programs.description import Catalog, Description
from runthrough.programs.file_commands import EFFECTS, HARMLESS
from runthrough.programs.invocation import Invocation
from runthrough.programs.wrappers import unwrap
from runthrough.shells import parse_script
from runthrough.shells.bash import as_assignment
from runthrough.shells.guessing import program_name
from runthrough.shells.syntax import Script
from runthrough.simulation.expansion import assign, expand, expand_here_text, forget
from runthrough.simulation.facts import Container, Purpose, Server
from runthrough.simulation.files import Files, resolve
from runthrough.simulation.python_clients import read_python
from runthrough.simulation.trees import compare_tree
from runthrough.simulation.unknown_commands import run_unknown
from runthrough.simulation.world import REMEMBERED_SERVERS, CommandContext, World
from runthrough.walkthrough.labels import WINDOWS
from runthrough.walkthrough.steps import Step
from runthrough.walkthrough.trees import tree_of

MAX_DEPTH = 4  # of shells and containers within each other

_WEB_CMDLETS = ("invoke-webrequest", "invoke-restmethod", "iwr", "irm")
_PYTHON = re.compile(r"py|python[\d.]*")
_FILE_NAME = re.compile(
    r"[`*\"']([\w./-]+\.(?:py|sh|json|jsonl|ya?ml|txt|jinja|pbtxt|toml|bat))[`*\"']"
)


def build_world(page: Page, route: str, steps: Sequence[Step], catalog: Catalog) -> World:
    windows = route in WINDOWS
    world = World(page, route, windows, catalog, Files(ignore_case=windows))
    world.outputs = {step.block: step.output for step in steps if step.output}
    folders: dict[int, tuple[Tab, str]] = {}
    for step in steps:
        block, script = step.block, step.parsed
        _enter_tabs(world, block, folders)
        _follow_directives(world, block)
        if script is not None:
            _run_script(world, block, script)
        elif block.is_python and not block.directive("file"):
            if page.separates_python:
                world.python_names.clear()
            read_python(world, block, block.lines)
        elif tree := tree_of(block):
            compare_tree(world, block, tree)
        _save_if_named(world, block)
    return world


def _enter_tabs(world: World, block: Block, folders: dict[int, tuple[Tab, str]]) -> None:
    """Tabs are alternatives, so each starts in the folder in which its group did."""
    for tab in block.tabs:
        last, folder = folders.get(tab.group, (tab, world.folder))
        if last is not tab and not world.page.settings:
            world.folder = folder
        folders[tab.group] = (tab, folder)


def _follow_directives(world: World, block: Block) -> None:
    if block.directive("stop-servers"):
        for server in world.servers[-REMEMBERED_SERVERS:]:
            detached = server.container and "--detach" in server.container.invocation.given
            if server.stopped_at is None and not detached:
                server.stopped_at = block.line
    if block.directive("copy") and (folder := world.files.get(world.folder)):
        folder.opaque = True


def _save_if_named(world: World, block: Block) -> None:
    """A block that a directive, its title or its lead-in names as a file is saved by the reader."""
    if directive := block.directive("file"):
        names = [directive.argument]
    elif block.is_commands and not block.title:
        return
    else:
        said = f"`{block.title}` {block.lead_in[-1].text if block.lead_in else ''}"
        names = [name for name in _FILE_NAME.findall(said[:2000]) if "/" not in name]
    for name in names:
        path = resolve(name, world.folder, world.windows)
        if path and (directive or world.files.same_name_elsewhere(path) is None):
            entry = world.files.make(path, block.line, is_file=True, opaque=not directive)
            if directive:
                entry.text = list(block.lines)


def _run_script(world: World, block: Block, script: Script) -> None:
    for command in script.commands:
        _run_command(CommandContext(world, block, command, script.shell), depth=0)
    if not script.complete:
        # What the unreadable rest would have done is unknown, and must not be missed later.
        world.not_understood.add(block)
        world.variables_known = False
        world.servers.append(Server(block.line, block))
        world.files.all_unknown = True


def _run_command(context: CommandContext, depth: int) -> None:
    command = context.command
    arguments = [argument for word in command.words for argument in expand(context, word)]
    if not command.words or context.shell is not Shell.BASH:
        for assignment in command.assignments:
            assign(context, assignment)
    if arguments:
        _run(context, arguments, depth)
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
    existed = context.world.files.get(context.host_path(context.seen_path(target.text)))
    entry = context.make(target, is_file=True)
    if entry is None:
        return
    text = expand_here_text(context)
    if text is None and len(arguments) == 2 and arguments[0].text == "echo":
        text = arguments[1].lines
    if context.shell is Shell.CMD or (existed and ">>" in operator):
        text = None
    entry.text, entry.opaque, entry.listed = text, text is None, None
    if text and target.text.endswith(".json"):
        context.read_json(Argument.of(text), f"whatever reads `{target.written}`")


def _run(context: CommandContext, arguments: list[Argument], depth: int) -> None:
    arguments = unwrap(arguments, context.shell)
    if not arguments or depth > MAX_DEPTH:
        return
    first, rest = arguments[0], arguments[1:]
    name = program_name(first.text)
    name = name if context.shell is Shell.BASH else name.lower()
    world = context.world
    if name in world.catalog.programs and (
        found := world.catalog.for_command([name, *(argument.text for argument in rest[:3])])
    ):
        _invoke(context, found[0], first.line, arguments[found[1] :], depth)
    elif effect := EFFECTS.get(name):
        effect(context, rest)
    elif name in ("export", "declare", "local", "readonly"):
        _export_variables(context)
    elif name in ("for", "foreach", "read"):
        for argument in rest:
            forget(context, argument.text if argument.known else argument.word.raw.lstrip("$"))
    elif name in ("source", "call", ".") and rest:
        context.use(rest[0], Purpose.RUN)
        world.variables_known &= "activate" in rest[0].text
    elif _PYTHON.fullmatch(name):
        _run_python(context, rest, depth)
    elif name in ("bash", "sh") and rest:
        _run_shell(context, rest, depth)
    elif name.lower() in _WEB_CMDLETS:
        http_clients.web_cmdlet(context, rest)
    elif name in ("docker", "podman") and rest and rest[0].text != "compose":
        _manage_container(context, rest, depth)
    elif first.text.startswith(("./", ".\\")):
        context.use(first, Purpose.RUN)
        run_unknown(context, arguments)
    elif name not in HARMLESS and not name.startswith((".", "-")) and (first.known or rest):
        run_unknown(context, arguments)


def _export_variables(context: CommandContext) -> None:
    for word in context.command.words[1:]:
        merged = word._replace(parts=tuple(part for part in word.parts if part != "") or ("",))
        if assignment := as_assignment(merged):
            assign(context, assignment)


def _invoke(
    context: CommandContext,
    description: Description,
    line: int,
    arguments: list[Argument],
    depth: int,
) -> None:
    invocation = Invocation(description, context.command, context.block, context.shell, line)
    invocation.container = context.container
    context.world.invocations.append(invocation)
    if description.does == "docker-run":
        container, rest = docker.start_container(context, invocation, arguments)
        _run_in_container(replace(context, container=container), container, rest, depth + 1)
        return
    run_described(context, invocation, arguments)


def _run_in_container(
    context: CommandContext, container: Container, rest: list[Argument], depth: int
) -> None:
    image, catalog = container.image, context.world.catalog
    if image is None:
        return
    description = catalog.for_image(image.text)
    before = len(context.world.invocations)
    if entrypoint := container.invocation.value("--entrypoint"):
        rest = [entrypoint, *rest]
    elif description:
        container.folder = container.folder or description.image_folder
        program = description.commands[0].split()
        is_whole = catalog.for_command([program[0], *(argument.text for argument in rest[:3])])
        if not rest:
            program = []
        rest = [*(literal(w, image.span) for w in (program[:1] if is_whole else program)), *rest]
    if rest and not rest[0].text.startswith("-"):
        _run(context, rest, depth)
    if len(context.world.invocations) == before:
        context.world.not_understood.add(context.block)
        docker.run_unknown_image(context, container)
    elif not description or entrypoint:
        container.mounts_known = False  # such an image may hold models of its own


def _manage_container(context: CommandContext, arguments: list[Argument], depth: int) -> None:
    container, command = docker.manage(context, arguments)
    if container and command:
        container.mounts_known = False
        _run(replace(context, container=container), command, depth + 1)
    elif command or arguments[0].text in ("cp", "build"):
        run_unknown(context, command or arguments[:1])


def _run_python(context: CommandContext, arguments: list[Argument], depth: int) -> None:
    while arguments and arguments[0].text in ("-u", "-B", "-O", "-3"):
        arguments = arguments[1:]
    first = arguments[0].text if arguments else "-"
    if first == "-m":
        _run(context, arguments[1:], depth + 1)
    elif first == "-c" and len(arguments) > 1:
        _read_code(context, arguments[1].lines)
    elif first == "-":
        _read_code(context, expand_here_text(context))
    elif not first.startswith("-"):
        use = context.use(arguments[0], Purpose.RUN)
        if use and use.entry and use.entry.text:
            _read_code(context, use.entry.text)
        else:
            _run(context, [arguments[0].with_text(program_name(first)), *arguments[1:]], depth + 1)


def _read_code(context: CommandContext, lines: list[Line] | None) -> None:
    if lines and len(lines) < 5000:
        known = [Line.at(line.span, line.text.replace(UNKNOWN, "<unknown>")) for line in lines]
        read_python(context.world, context.block, known)


def _run_shell(context: CommandContext, arguments: list[Argument], depth: int) -> None:
    if arguments[0].text in ("-c", "-lc") and len(arguments) > 1:
        script = parse_script(arguments[1].lines, Shell.BASH, context.world.catalog)
        for command in script.commands:
            _run_command(replace(context, command=command, shell=Shell.BASH), depth + 1)
    else:
        if not arguments[0].text.startswith("-"):
            context.use(arguments[0], Purpose.RUN)
        run_unknown(context, arguments)
