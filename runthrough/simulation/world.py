"""The World: what one route's commands have made so far."""

import posixpath
from dataclasses import dataclass, field
from typing import NamedTuple

from runthrough.pages.model import Block, Line, Page, Shell
from runthrough.programs.arguments import UNKNOWN, Argument, Json, read_json
from runthrough.programs.description import Catalog
from runthrough.programs.invocation import Invocation
from runthrough.shells.syntax import Command
from runthrough.simulation.facts import (
    Container,
    Expansion,
    JsonText,
    Purpose,
    Reference,
    Request,
    Server,
    Use,
)
from runthrough.simulation.files import START, Entry, Files, resolve

# A request is compared with this many of the latest servers, which keeps long pages linear.
REMEMBERED_SERVERS = 64


class Value(NamedTuple):
    text: str
    line: int


@dataclass(slots=True, eq=False)
class World:
    page: Page
    route: str
    windows: bool
    catalog: Catalog
    files: Files
    folder: str = START
    folder_line: int = 0
    folder_stack: list[str] = field(default_factory=list)
    variables: dict[str, Value] = field(default_factory=dict)
    variables_known: bool = True  # false once a script that may set any has been sourced
    invocations: list[Invocation] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    named_containers: dict[str, Container] = field(default_factory=dict)
    name_clashes: list[tuple[Container, Container]] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    json_texts: list[JsonText] = field(default_factory=list)
    unset: list[Expansion] = field(default_factory=list)
    trees: list["ShownTree"] = field(default_factory=list)
    python_errors: list[Line] = field(default_factory=list)
    undefined_names: list[Line] = field(default_factory=list)
    python_names: dict[str, object] = field(default_factory=dict)
    fetched: dict[str, Argument] = field(default_factory=dict)  # URLs, by the name they end in
    unknown_commands: list[list[Argument]] = field(default_factory=list)  # commands not understood
    outputs: dict[Block, Block] = field(default_factory=dict)
    not_understood: set[Block] = field(default_factory=set)

    def add_request(self, request: Request) -> None:
        request.servers = tuple(self.servers[-REMEMBERED_SERVERS:])
        self.requests.append(request)


class ShownTree(NamedTuple):
    """How a folder tree on the page differs from the folders made by then."""

    block: Block
    extra: list[tuple[Line, Entry, tuple[Entry, ...]]]  # a name, its parent, what is there instead
    omitted: list[tuple[Line, Entry]]


@dataclass(slots=True)
class CommandContext:
    """Where a command runs: on the host, or in a container that sees it through mounts."""

    world: World
    block: Block
    command: Command
    shell: Shell
    container: Container | None = None

    def seen_path(self, text: str, base: str | None = None) -> str | None:
        if self.container is None:
            return resolve(text, base or self.world.folder, self.shell is not Shell.BASH)
        return resolve(text, base or self.container.folder or UNKNOWN, windows=False)

    def host_path(self, seen: str | None) -> str | None:
        if seen is None or self.container is None:
            return seen
        mount = self.container.mount_of(seen)
        if mount is None or mount.host is None:
            return None
        return posixpath.normpath(f"{mount.host}/{seen[len(mount.target) :]}")

    def use(self, argument: Argument, purpose: Purpose, base: str | None = None) -> Use | None:
        """Records that the command names a path. None if the path cannot be known."""
        world, container = self.world, self.container
        seen = self.seen_path(argument.text, base)
        if seen is None:
            return None
        use = Use(argument, purpose, self.block, seen, self.host_path(seen), container)
        use.folder_line = world.folder_line
        if container:
            use.mount = container.mount_of(seen)
            if use.path is None and (use.mount or not container.mounts_known):
                return None
        if use.path is None:
            use.same_name_elsewhere = world.files.same_name_elsewhere(seen)
        else:
            use.entry = world.files.get(use.path)
            use.absence = world.files.absence(use.path, in_models=purpose is Purpose.DRAFT)
            use.same_name_elsewhere = use.absence and use.absence.same_name_elsewhere
        if not self.command.conditional:
            world.uses.append(use)
        return use

    def make(self, argument: Argument, is_file: bool = False, opaque: bool = False) -> Entry | None:
        path = self.host_path(self.seen_path(argument.text))
        if path is None:
            self.mark_unknown_near(argument.text)
            return None
        return self.world.files.make(path, argument.line, is_file, opaque)

    def mark_unknown_near(self, text: str) -> None:
        """A path that is only partly known was written: its known folder may now hold anything."""
        known = text
        for mark in (UNKNOWN, "*", "{"):
            known = known.partition(mark)[0]
        folder = posixpath.dirname(known.replace("\\", "/")) or "."
        if path := self.host_path(self.seen_path(folder)):
            self.world.files.mark_unknown(path)
            if folder != "." and (entry := self.world.files.make(path, self.command.line)).line:
                entry.opaque = True

    def read_json(self, argument: Argument, reader: str) -> Json:
        json = read_json(argument.text)
        self.world.json_texts.append(JsonText(argument, reader, json, self.shell, self.command))
        return json
