"""The World is what one route's commands have made so far."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from runthrough.check.checkout import Checkout
from runthrough.check.facts import (
    Call,
    Container,
    Deployment,
    Expansion,
    JsonText,
    NamedModel,
    Reference,
    Request,
    Server,
    ShownTree,
    Use,
)
from runthrough.check.files import Entry, Files
from runthrough.check.launches import Launch
from runthrough.pages.model import Block, Page
from runthrough.pages.spans import Span
from runthrough.programs.arguments import START, Argument
from runthrough.programs.catalog import Catalog
from runthrough.programs.refusals import Refusal

# A request is compared only with this many of the latest servers, which keeps long pages fast.
_REMEMBERED_SERVERS = 64


class Value(NamedTuple):
    text: str
    line: int


@dataclass(slots=True, eq=False)
class ShellState:
    """Each shell has its own: the reader's, a subshell, or one in a container."""

    folder: str = START
    folder_line: int = 0  # The last `cd` stands on this line.
    folder_stack: tuple[str, ...] = ()
    variables: dict[str, Value] = field(default_factory=dict)
    variables_known: bool = True  # A sourced script or an image may have set any.
    container: Container | None = None
    may_be_elsewhere: bool = False  # After `ssh` or the like, any absolute path may exist.

    def fork(self) -> "ShellState":
        return replace(self, variables=dict(self.variables))


@dataclass(slots=True, eq=False)
class World:
    page: Page
    windows: bool
    catalog: Catalog
    # These facts are costly to gather, so each is gathered only if something will read it.
    checks_usage: bool  # Whether a command is well formed does not depend on the route.
    names_models: bool

    # These hold the state after the latest command.
    files: Files
    checkout: Checkout | None = None
    terminal: list[ShellState] = field(default_factory=lambda: [ShellState()])  # Innermost last.
    named_containers: dict[str, Container] = field(default_factory=dict)
    python_names: dict[str, object] = field(default_factory=dict)
    packages: tuple[Argument, ...] = ()  # The page has asked installers for these.
    # An id or a folder stands for a model of the hub's. It is found by its text, or by its place.
    origins: dict[str | Span, NamedModel | None] = field(default_factory=dict)

    # These record what happened, in order. The rules read them.
    invocations: list[Call] = field(default_factory=list)  # Lenient programs are left out.
    launches: list[Launch] = field(default_factory=list)
    unknown_commands: list[list[Argument]] = field(default_factory=list)
    not_understood: set[Block] = field(default_factory=set)
    refusals: list[Refusal] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    clones: list[Entry] = field(default_factory=list)
    fetched: dict[str, Argument] = field(default_factory=dict)  # A URL's last name maps to it.
    containers: list[Container] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    named_models: list[NamedModel] = field(default_factory=list)
    deployments: list[Deployment] = field(default_factory=list)
    json_texts: list[JsonText] = field(default_factory=list)
    assigned: dict[str, Value] = field(default_factory=dict)  # It has each variable's last value.
    unset: list[Expansion] = field(default_factory=list)
    trees: list[ShownTree] = field(default_factory=list)
    outputs: dict[Block, Block] = field(default_factory=dict)  # A block maps to its shown output.

    @property
    def shell(self) -> ShellState:
        return self.terminal[-1]

    @property
    def latest_servers(self) -> list[Server]:
        return self.servers[-_REMEMBERED_SERVERS:]

    def add_request(self, request: Request) -> None:
        request.servers = tuple(self.latest_servers)
        self.requests.append(request)
