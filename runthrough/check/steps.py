"""Follows a route step by step, and builds its World."""

from runthrough.check.checkout import Checkout
from runthrough.check.earlier_pages import earlier_steps, naming_line
from runthrough.check.facts import Server
from runthrough.check.files import Files, resolve
from runthrough.check.interpreter import Interpreter
from runthrough.check.python_clients import read_python
from runthrough.check.trees import compare_tree
from runthrough.check.world import World
from runthrough.errors import UsageError
from runthrough.pages.model import Block, Line, Page
from runthrough.plan.labels import WINDOWS
from runthrough.plan.patches import PatchError, patched
from runthrough.plan.routes import Route
from runthrough.plan.steps import Kind, Step
from runthrough.programs.catalog import Catalog
from runthrough.syntax.syntax import Script


def build_world(page: Page, route: Route, catalog: Catalog, names_models: bool = True) -> World:
    windows = route.name in WINDOWS
    files = Files(ignore_case=windows)
    checks_usage = route.system is None
    checkout = Checkout.of(page, files)
    world = World(page, windows, catalog, checks_usage, names_models, files, checkout)
    try:
        earlier = list(earlier_steps(page, route.name, catalog)) if naming_line(page) else []
    except UsageError:  # The rule `directive` reports it.
        earlier = []
    for step in (*earlier, *route.all_steps):
        _follow_directives(world, step.block)
        _take(world, step)
    return world


def _follow_directives(world: World, block: Block) -> None:
    if block.directive("stop-servers"):
        for server in world.latest_servers:
            if not (server.container and server.container.detached):
                server.stopped_at = server.stopped_at or block.line
    if block.directive("copy") and (folder := world.files.get(world.shell.folder)):
        folder.opaque = True


def _take(world: World, step: Step) -> None:
    if step.file:
        _save(world, step)
    elif step.parsed:
        _run_script(world, step, step.parsed)
    elif step.kind in (Kind.PYTHON, Kind.DOCTEST):
        if world.page.separates_python:
            world.python_names.clear()
        read_python(world, step.block, step.lines)
    elif step.kind is Kind.TREE:
        compare_tree(world, step.block)
    elif step.is_passed_over_by_tester:  # The reader may save it under any name.
        world.files.mark_unknown(resolve(".", world.shell.folder, world.windows), step.block.line)
    if step.output:
        world.outputs[step.block] = step.output


def _save(world: World, step: Step) -> None:
    if path := resolve(step.file, world.terminal[0].folder, world.windows):
        entry = world.files.make(path, step.block.opening.span, is_file=True)
        entry.text = _text_after(step, entry.text)
        entry.opaque = entry.text is None
        if entry.line == step.block.line:  # A file that the reader only edits may be anywhere.
            entry.guessed = step.kind is Kind.TEXT


def _text_after(step: Step, before: list[Line] | None) -> list[Line] | None:
    """Returns the lines of the step's file, or None if the page does not show them all."""
    if step.kind is Kind.FILE:
        return list(step.lines)
    if before is None or step.kind is Kind.TEXT:
        return None
    if step.kind is Kind.APPEND:
        return [*before, *step.lines]
    try:
        text = patched("".join(f"{line.text}\n" for line in before), step.script)
    except PatchError:
        return None
    kept = {line.text: line for line in (*step.lines, *before)}
    return [kept.get(row) or Line.at(step.block.opening.span, row) for row in text.splitlines()]


def _run_script(world: World, step: Step, script: Script) -> None:
    commands = [command for statement in step.statements for command in statement.commands]
    Interpreter(world).run_commands(step.block, commands, script.shell)
    if not script.complete:  # The rest of the block may have made any file or server.
        world.not_understood.add(step.block)
        world.shell.variables_known = False
        world.servers.append(Server(step.block.opening.span, step.block))
        world.files.all_unknown = True
