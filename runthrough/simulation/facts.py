"""What a route's commands did. Each fact remembers the line that made it."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from runthrough.pages.model import Block, Shell
from runthrough.programs.arguments import Argument, Json
from runthrough.programs.invocation import Invocation
from runthrough.shells.syntax import Command, Word
from runthrough.simulation.files import Absence, Draft, Entry, Listed, Model, is_under

_BODY_LINES = 40


class Mount(NamedTuple):
    host: str | None  # None when unknown
    target: str
    read_only: bool
    argument: Argument
    same_name_elsewhere: (
        Entry | None
    )  # where no step had made the folder: one that was made under a like name


class Published(NamedTuple):
    host: int | None
    inside: int | None
    argument: Argument


@dataclass(slots=True, eq=False)
class Container:
    invocation: Invocation  # of `docker run`
    image: Argument | None
    name: str | None = None
    folder: str | None = None
    mounts: list[Mount] = field(default_factory=list)
    published: list[Published] = field(default_factory=list)
    shares_network: bool = False
    mounts_known: bool = True
    ports_known: bool = True
    removed: bool = False

    def mount_of(self, path: str) -> Mount | None:
        holding = (mount for mount in self.mounts if is_under(path, mount.target))
        return max(holding, key=lambda mount: len(mount.target), default=None)


class Purpose(Enum):
    MODEL = auto()  # a model's folder, or the file that lists the models
    DRAFT = auto()
    READ = auto()
    RUN = auto()  # a script to run, or a folder to enter
    WRITE = auto()
    WRITE_INTO = auto()  # a folder that must exist beforehand

    @property
    def writes(self) -> bool:
        return self in (Purpose.WRITE, Purpose.WRITE_INTO)


@dataclass(slots=True, eq=False)
class Use:
    """A path that a command names, and what stood there at that moment."""

    argument: Argument
    purpose: Purpose
    block: Block
    seen: str  # as the program sees it
    path: str | None  # on the host; None when no mount leads there
    container: Container | None = None
    mount: Mount | None = None
    entry: Entry | None = None
    absence: Absence | None = None
    same_name_elsewhere: Entry | None = None
    folder_line: int = 0  # of the last `cd`

    @property
    def line(self) -> int:
        return self.argument.line


@dataclass(slots=True, eq=False)
class Server:
    line: int
    block: Block
    invocation: Invocation | None = None  # None for something unknown that listens
    container: Container | None = None
    port: Argument | None = None  # that the program listens on
    ports: tuple[int, ...] | None = None  # as the host reaches it; None when unknown
    models: dict[str, Listed] | None = None  # by served name; None when unknown
    source: str | None = None
    model: Model | None = None
    draft: Draft | None = None
    draft_known: bool = False
    speculation: dict[str, Any] | None = None  # a speculative config, as given
    stopped_at: int | None = None


@dataclass(slots=True, eq=False)
class Request:
    line: int  # of the URL
    block: Block
    start_line: int
    port: int | None = None
    path: str | None = None
    model: str | None = None
    model_line: int = 0
    body: dict[str, Any] = field(default_factory=dict)
    body_word: Word | None = None
    invocation: Invocation | None = None
    posts: bool | None = None  # None where that is unknown, or the client sees to it
    says_json: bool | None = None  # in its Content-Type header
    encrypted: bool = False
    guessed: bool = False  # from the arguments of a program that is not described
    servers: tuple[Server, ...] = ()  # started before it

    def line_of(self, key: str) -> int:
        """Where a field of the body is written: in the request itself, else just above it."""
        if self.body_word:
            return self.body_word.line_of(key)
        lines = self.block.lines
        at = bisect_left(lines, (self.start_line,))
        nearby = (*lines[at : at + _BODY_LINES], *reversed(lines[max(at - _BODY_LINES, 0) : at]))
        written = re.compile(rf"""\b{re.escape(key)}["']?\s*[:=]""")
        return next((line.number for line in nearby if written.search(line.text)), self.start_line)


class JsonText(NamedTuple):
    """Text that something is going to read as JSON."""

    argument: Argument
    reader: str
    json: Json
    shell: Shell
    command: Command


class Expansion(NamedTuple):
    """A variable that was used before any step set it."""

    name: str
    word: Word
    command: Command


class Reference(NamedTuple):
    """A container named by `docker stop`, `exec` and the like, that no step started."""

    argument: Argument
    started: tuple[Container, ...]
