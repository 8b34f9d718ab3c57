"""Follows a route, step by step, and builds its World."""

import re

from runthrough.check.checkout import Checkout
from runthrough.check.earlier_pages import earlier_steps
from runthrough.check.facts import Server
from runthrough.check.files import Files, resolve
from runthrough.check.interpreter import run_commands
from runthrough.check.places import follow_text
from runthrough.check.python_clients import read_python
from runthrough.check.trees import compare_tree
from runthrough.check.world import REMEMBERED_SERVERS, World
from runthrough.errors import UsageError
from runthrough.pages.model import Page
from runthrough.plan.labels import WINDOWS
from runthrough.plan.routes import Route
from runthrough.plan.steps import Kind, Step
from runthrough.programs.catalog import Catalog

_FILE_NAME = re.compile(
    r"[`*\"']([\w./-]+\.(?:py|sh|json|jsonl|ya?ml|txt|jinja|pbtxt|toml|bat))[`*\"']"
)


def build_world(page: Page, route: Route, catalog: Catalog) -> World:
    windows = route.name in WINDOWS
    world = World(page, windows, catalog, Files(ignore_case=windows), Checkout.of(page))
    try:
        earlier = list(earlier_steps(page, route.name, catalog))
    except UsageError:  # which the rule `directive` reports
        earlier = []
    for step in (*earlier, *route.all_steps):
        block = step.block
        _prepare(world, step)
        if step.parsed:
            _run_script(world, step)
        elif step.kind is Kind.PYTHON:
            if page.separates_python:
                world.python_names.clear()
            read_python(world, block, block.lines)
        elif step.kind is Kind.TREE:
            compare_tree(world, block)
        if step.output:
            world.outputs[block] = step.output
        _save_if_named(world, step)
    return world


def _prepare(world: World, step: Step) -> None:
    """What the reader does before the block, as a directive or the text says."""
    block = step.block
    if block.directive("stop-servers"):
        for server in world.servers[-REMEMBERED_SERVERS:]:
            if not (server.container and server.container.start.detached):
                server.stopped_at = server.stopped_at or block.line
    follow_text(world, block)
    if block.directive("copy") and (folder := world.files.get(world.shell.folder)):
        folder.opaque = True


def _run_script(world: World, step: Step) -> None:
    assert step.parsed
    commands = [command for statement in step.statements for command in statement.commands]
    run_commands(world, step.block, commands, step.parsed.shell)
    if not step.parsed.complete:
        # Parsing stopped, so assume that the rest may have made any file or server.
        world.not_understood.add(step.block)
        world.shell.variables_known = False
        world.servers.append(Server(step.block.opening.span, step.block))
        world.files.all_unknown = True


def _save_if_named(world: World, step: Step) -> None:
    """A block that a directive, its title or its lead-in names as a file is saved by the reader."""
    block, whole = step.block, None if step.is_run else step.saved_as
    is_file = whole is not None
    if step.kind is Kind.COMMANDS and not block.title:
        return
    said = f"`{block.title}` {block.lead_in[-1].text if block.lead_in else ''}"
    names = [name for name in _FILE_NAME.findall(said[:2000]) if "/" not in name]
    for name in [whole] if whole else names:
        path = resolve(name, world.terminal[0].folder, world.windows)
        if path and (is_file or world.files.same_name_elsewhere(path) is None):
            entry = world.files.make(path, block.opening.span, is_file=True, opaque=not is_file)
            if is_file:
                entry.text = list(block.lines)
