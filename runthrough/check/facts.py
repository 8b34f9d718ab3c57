"""The facts that a route's commands leave in the World. Each knows the place that made it."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec import Struct

from runthrough.check.files import Absence, Entry, is_under
from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import NOWHERE, HasLine, Line, Span
from runthrough.programs.arguments import Argument, Json
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Draft, Listed, Model
from runthrough.syntax.syntax import Command, Word

_BODY_LINES = 40


class Call(Invocation, eq=False, kw_only=True):
    """A call is an invocation, together with the place where it happens."""

    command: Command
    block: Block
    container: "Container | None"


class Mount(Struct, frozen=True):
    host: str | None  # It is None when unknown.
    target: str
    read_only: bool
    argument: Argument
    same_name_elsewhere: Entry | None  # No step made the host's folder, but one made this.

    @property
    def span(self) -> Span:
        return self.argument.span


class Published(Struct, frozen=True):
    host: int | None
    inside: int | None
    argument: Argument


class Container(Struct, eq=False):
    """The defaults describe a container of which nothing is known."""

    image: Argument
    invocation: Call
    name: Argument | None = None
    folder: str | None = None
    mounts: list[Mount] = []
    published: list[Published] = []
    variables: Mapping[str, str] = {}
    is_described: bool = False  # A description names its image.
    has_own_files: bool = True  # It may hold any path outside its mounts.
    is_root: bool = True
    shares_network: bool = False
    ports_known: bool = False
    detached: bool = False
    opens_shell: bool = False  # The reader types in it, and so may send requests from inside.
    written: set[str] = set()  # These paths are outside its mounts.

    def mount_of(self, path: str) -> Mount | None:
        holding = (mount for mount in self.mounts if is_under(path, mount.target))
        return max(holding, key=lambda mount: len(mount.target), default=None)

    def host_ports(self, port: int) -> tuple[int, ...] | None:
        """Returns where the reader reaches this port, or None if that is unknown or nowhere."""
        if self.shares_network:
            return (port,)
        hosts = [each.host or 0 for each in self.published if each.inside == port]
        if not (self.ports_known and hosts and all(hosts)):
            return None
        return (*hosts, port) if self.opens_shell and port not in hosts else tuple(hosts)


class Purpose(Enum):
    """This says what a command wants with a path."""

    MODEL = auto()  # It loads a model's folder, or a file that lists the models.
    DRAFT = auto()
    READ = auto()
    LIST = auto()  # It prints the models in a folder.
    RUN = auto()  # It runs a script, or enters a folder.
    WRITE = auto()
    WRITE_INTO = auto()  # It writes in a folder that must exist beforehand.

    @property
    def writes(self) -> bool:
        return self in (Purpose.WRITE, Purpose.WRITE_INTO)


class Use(Struct, eq=False):
    """A use is a path that a command names, with what stood there at that moment."""

    argument: Argument
    purpose: Purpose
    block: Block
    seen: str  # The program sees this path.
    path: str | None  # This is the path on the host. It is None when no mount leads there.
    container: Container | None = None
    mount: Mount | None = None
    entry: Entry | None = None
    absence: Absence | None = None
    same_name_elsewhere: Entry | None = None
    folder_line: int = 0  # The last `cd` stands on this line.
    shipped: str | None = None  # This is its path in the page's repository.
    enters: bool = False  # The command is `cd`.

    @property
    def span(self) -> Span:
        return self.argument.span

    @property
    def line(self) -> int:
        return self.argument.line


class Server(Struct, HasLine, eq=False):
    """The defaults describe something unknown that may listen on any port."""

    span: Span
    block: Block
    command: Command | None = None
    container: Container | None = None
    ports: tuple[int, ...] | None = None  # The reader reaches it on these. None is unknown.
    invocation: Call | None = None  # Only a described server has one.
    port: Argument | None = None  # It listens on this, inside any container.
    models: dict[str, Listed] | None = None  # The keys are the served names. None is unknown.
    source: str | None = None
    model: Model | None = None
    draft: Draft | None = None
    draft_known: bool = False
    speculation: Mapping[str, Any] | None = None  # This is its speculative config, as given.
    stopped_at: int | None = None
    may_stop_at: int | None = None  # A command on this line stops something, and perhaps this.

    @property
    def port_span(self) -> Span:
        """This is where the page chooses the port on which the reader reaches it."""
        if self.container and self.container.published:
            return self.container.published[0].argument.span
        return self.port.span if self.port else self.span


class NamedModel(Struct, HasLine, eq=False):
    """A command would fetch this model from the hub."""

    span: Span
    name: str
    call: Call
    revision: Argument | None = None
    files: list[Argument] = []  # It must have each of these.
    patterns: list[Argument] = []  # One of these must match a file.
    tag: str = ""  # This is the quantization in `name:Q4_K_M`.
    folder: str | None = None  # Its files are copied to this folder on the host.
    may_be_folder: bool = False  # The program would take a folder of this name instead.
    is_elsewhere: bool = False  # The page has the program use another hub.


class Deployment(NamedTuple):
    """A server loads this model of the hub's, or a command pairs it with a draft."""

    call: Call
    target: NamedModel
    draft: Draft | None
    drafter: NamedModel | None  # This is the draft's own model, if it is known to have one.
    server: Server | None = None
    allows_long_context: bool = False  # The page sets a variable that allows it.


class Request(Struct, eq=False):
    url: Word | Line
    block: Block
    start_line: int
    port: int | None = None
    path: str | None = None
    model: str | None = None
    model_span: Span = NOWHERE
    body: dict[str, Any] = {}
    body_word: Word | None = None
    invocation: Call | None = None
    container: Container | None = None  # It is surely sent on this container's own network.
    posts: bool | None = None  # It is None when unknown, or when the client sees to it.
    says_json: bool | None = None  # Its Content-Type header names JSON.
    encrypted: bool = False
    guessed: bool = False  # An undescribed program was given its URL.
    servers: tuple[Server, ...] = ()  # These were started before it.

    @property
    def span(self) -> Span:
        return self.url.span

    @property
    def line(self) -> int:
        return self.url.span.page_line

    def span_of(self, key: str, value: str = "") -> Span:
        """Returns where a field of the body is written: in the request, or else near it."""
        text: Word | Line | None = self.body_word
        if text is None:
            lines = self.block.lines
            at = bisect_left(lines, (self.start_line,))
            above = reversed(lines[max(at - _BODY_LINES, 0) : at])
            written = re.compile(rf"""\b{re.escape(key)}["']?\s*[:=]""")
            nearby = (*lines[at : at + _BODY_LINES], *above)
            text = next((line for line in nearby if written.search(line.text)), self.url)
        raw = text.raw if isinstance(text, Word) else text.text
        span, of_value = text.span_of(key), text.cut(max(raw.find(key), 0)).span_of(value or key)
        return of_value if of_value.line == of_value.end_line == span.line else span


class JsonText(NamedTuple):
    """Something is going to read this text as JSON."""

    argument: Argument
    reader: str
    json: Json
    shell: Shell
    command: Command
    needs_object: bool  # A flag does. A server or a file may take any JSON.


class Expansion(NamedTuple):
    """This variable was used before any step set it."""

    name: str
    word: Word
    command: Command


class ShownTree(NamedTuple):
    """This says how a folder tree on the page differs from the folders made by then."""

    block: Block
    extra: list[tuple[Line, Entry, tuple[Entry, ...]]]  # A name, its parent, and what is there.
    omitted: list[tuple[Line, Entry]]
