"""What a route's commands did. Each fact remembers the place that made it."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runthrough.check.files import Absence, Entry, is_under
from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import NOWHERE, HasLine, Line, Span
from runthrough.programs.arguments import Argument, Json
from runthrough.programs.effects import Purpose as Purpose
from runthrough.programs.effects import Refuse, Serve, StartContainer
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Draft, Listed, Model
from runthrough.syntax.syntax import Command, Word

_BODY_LINES = 40


@dataclass(slots=True, eq=False, kw_only=True)
class Call(Invocation):
    """An invocation, and where on the page it happens."""

    command: Command
    block: Block
    container: "Container | None"


class Mount(NamedTuple):
    host: str | None  # None when unknown
    target: str
    read_only: bool
    argument: Argument
    same_name_elsewhere: Entry | None  # where no step had made the folder: one of a like name

    @property
    def span(self) -> Span:
        return self.argument.span


@dataclass(slots=True, eq=False)
class Container:
    start: StartContainer
    invocation: Call  # of `docker run`
    mounts: list[Mount]
    has_own_files: bool
    written: set[str] = field(default_factory=set)  # inside it, beyond its mounts

    def __getattr__(self, name: str) -> Any:
        return getattr(self.start, name)

    def mount_of(self, path: str) -> Mount | None:
        holding = (mount for mount in self.mounts if is_under(path, mount.target))
        return max(holding, key=lambda mount: len(mount.target), default=None)

    def host_ports(self, port: int) -> tuple[int, ...] | None:
        """Where the host reaches this port. None if that is unknown, or if it does not."""
        if self.start.shares_network:
            return (port,)
        hosts = [each.host or 0 for each in self.start.published if each.inside == port]
        return tuple(hosts) if self.start.ports_known and hosts and all(hosts) else None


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
    shipped: str | None = None  # its path in the page's repository
    enters: bool = False  # by `cd`

    @property
    def span(self) -> Span:
        return self.argument.span

    @property
    def line(self) -> int:
        return self.argument.line


@dataclass(slots=True, eq=False)
class Server(HasLine):
    span: Span
    block: Block
    command: Command | None = None
    container: Container | None = None
    ports: tuple[int, ...] | None = None  # as the host reaches it; None when unknown
    invocation: Call | None = None  # None for something unknown that listens
    serve: Serve = Serve(None)  # noqa: RUF009 (it is frozen)
    models: dict[str, Listed] | None = None  # by served name; None when unknown
    guessed_from: str = ""  # the program, if nothing but a port suggests that it listens
    stopped_at: int | None = None
    may_stop_at: int | None = None  # where a command stops something, and perhaps this

    def __getattr__(self, name: str) -> Any:
        return getattr(self.serve, name)

    @property
    def model(self) -> Model | None:
        return self.serve.model

    @property
    def draft(self) -> Draft | None:
        return self.serve.draft

    @property
    def port_span(self) -> Span:
        """Where the port is chosen that the host reaches it on."""
        for published in self.container.start.published[:1] if self.container else ():
            return published.argument.span
        return self.serve.port.span if self.serve.port else self.span


@dataclass(slots=True, eq=False)
class NamedModel(HasLine):
    """A model that a command would fetch from the hub."""

    span: Span
    name: str
    call: Call
    revision: Argument | None = None
    files: list[Argument] = field(default_factory=list)  # each of which it must have
    patterns: list[Argument] = field(default_factory=list)  # one of which must match a file
    tag: str = ""  # the quantization in `name:Q4_K_M`
    folder: str | None = None  # on the host, where its files are copied to
    may_be_folder: bool = False  # the program would take a folder of this name instead
    is_elsewhere: bool = False  # the page has the program use another hub


class Deployment(NamedTuple):
    """A model of the hub's that a server loads, or that a command pairs with a draft."""

    call: Call
    target: NamedModel
    draft: Draft | None
    drafter: NamedModel | None  # the draft's own model, if it is known to have one
    server: Server | None = None
    allows_long_context: bool = False  # by a variable that the page sets


@dataclass(slots=True, eq=False)
class Request:
    url: Word | Line
    block: Block
    start_line: int
    port: int | None = None
    path: str | None = None
    model: str | None = None
    model_span: Span = NOWHERE
    body: dict[str, Any] = field(default_factory=dict)
    body_word: Word | None = None
    invocation: Call | None = None
    container: Container | None = None  # from inside which it is sent, if that has its own network
    posts: bool | None = None
    says_json: bool | None = None
    encrypted: bool = False
    guessed: bool = False
    servers: tuple[Server, ...] = ()  # started before it

    @property
    def span(self) -> Span:
        return self.url.span

    @property
    def line(self) -> int:
        return self.url.span.page_line

    def span_of(self, key: str, value: str = "") -> Span:
        """Where a field of the body is written: in the request itself, else just above it."""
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


class GuessedPath(NamedTuple):
    """A path that, by the name of its flag, an unknown command writes or reads."""

    argument: Argument
    path: str
    is_output: bool
    exists: bool  # beforehand, in the World or the repository


class OwnCall(NamedTuple):
    """A command of the project's own, with flags that its file does not spell out."""

    name: str
    verb: Argument | None  # what seems to be its subcommand
    unlisted: list[Argument]
    lists_flags: bool  # each as it is typed, so that no field or parameter can stand for one


class Refusal(NamedTuple):
    effect: Refuse
    block: Block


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


class ShownTree(NamedTuple):
    """How a folder tree on the page differs from the folders made by then."""

    block: Block
    extra: list[tuple[Line, Entry, tuple[Entry, ...]]]  # a name, its parent, what is there instead
    omitted: list[tuple[Line, Entry]]
