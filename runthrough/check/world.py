"""The World: what one route's commands have made so far."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from runthrough.check.checkout import Checkout
from runthrough.check.facts import (
    Call,
    Container,
    Deployment,
    Expansion,
    GuessedPath,
    JsonText,
    NamedModel,
    OwnCall,
    Reference,
    Refusal,
    Request,
    Server,
    ShownTree,
    Use,
)
from runthrough.check.files import Entry, Files
from runthrough.check.launches import Launch
from runthrough.pages.model import Block, Line, Page
from runthrough.pages.spans import Span
from runthrough.programs.arguments import START, Argument
from runthrough.programs.catalog import Catalog
from runthrough.programs.effects import Name

# A request is compared with this many of the latest servers, which keeps long pages linear.
REMEMBERED_SERVERS = 64


class Value(NamedTuple):
    text: str
    line: int


@dataclass(slots=True, eq=False)
class ShellState:
    """What each shell has of its own: the reader's, a subshell, or one in a container."""

    folder: str = START
    folder_line: int = 0
    folder_stack: tuple[str, ...] = ()
    variables: dict[str, Value] = field(default_factory=dict)
    variables_known: bool = True  # false once a script that may set any has been sourced
    container: Container | None = None
    may_be_elsewhere: bool = False  # after `ssh` or the like, any absolute path may exist

    def fork(self) -> "ShellState":
        return replace(self, variables=dict(self.variables))


@dataclass(slots=True, eq=False)
class World:
    page: Page
    windows: bool
    catalog: Catalog
    files: Files
    checkout: Checkout | None = None
    terminal: list[ShellState] = field(default_factory=lambda: [ShellState()])  # innermost last
    assigned: dict[str, Value] = field(default_factory=dict)  # the last value of each, in any shell
    invocations: list[Call] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    named_containers: dict[str, Container] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    named_models: list[NamedModel] = field(default_factory=list)
    # The hub's model, if any, that each id or folder stands for: by its text, and by its place
    origins: dict[str | Span, NamedModel | None] = field(default_factory=dict)
    deployments: list[Deployment] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    json_texts: list[JsonText] = field(default_factory=list)
    unset: list[Expansion] = field(default_factory=list)
    trees: list[ShownTree] = field(default_factory=list)
    python_errors: list[Line] = field(default_factory=list)
    undefined_names: list[Line] = field(default_factory=list)
    python_names: dict[str, object] = field(default_factory=dict)
    python_lines: dict[str, int] = field(default_factory=dict)  # of the block that set each name
    fetched: dict[str, Argument] = field(default_factory=dict)  # URLs, by the name they end in
    unknown_commands: list[list[Argument]] = field(default_factory=list)
    own_calls: list[OwnCall] = field(default_factory=list)
    names: list[Name] = field(default_factory=list)
    clones: list[Entry] = field(default_factory=list)
    guessed_paths: list[GuessedPath] = field(default_factory=list)
    outputs: dict[Block, Block] = field(default_factory=dict)  # shown, by the block that prints it
    not_understood: set[Block] = field(default_factory=set)
    needs: list[tuple[int, int]] = field(default_factory=list)  # a line, and one that it builds on
    # Needs that a later line meets as well, since it makes the same path again
    also_met_by: dict[tuple[int, int], int] = field(default_factory=dict)
    installs: list[int] = field(default_factory=list)  # the lines that install programs
    packages: tuple[Argument, ...] = ()  # what those ask for
    launches: list[Launch] = field(default_factory=list)

    @property
    def shell(self) -> ShellState:
        return self.terminal[-1]

    def add_request(self, request: Request) -> None:
        request.servers = tuple(self.servers[-REMEMBERED_SERVERS:])
        self.requests.append(request)
