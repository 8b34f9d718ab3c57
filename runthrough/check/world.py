"""The World is what one route's commands have made so far."""

from msgspec import Struct, field
from msgspec.structs import replace

from runthrough.check.checkout import Checkout
from runthrough.check.facts import (
    Call,
    Container,
    Deployment,
    Expansion,
    JsonText,
    NamedModel,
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


class Value(Struct, frozen=True):
    text: str
    line: int


class ShellState(Struct, eq=False):
    """Each shell has its own: the reader's, a subshell, or one in a container."""

    folder: str = START
    folder_line: int = 0  # The last `cd` stands on this line.
    folder_stack: tuple[str, ...] = ()
    variables: dict[str, Value] = {}
    variables_known: bool = True  # A sourced script or an image may have set any.
    container: Container | None = None
    may_be_elsewhere: bool = False  # After `ssh` or the like, any absolute path may exist.

    def fork(self) -> "ShellState":
        return replace(self, variables=dict(self.variables))


class World(Struct, eq=False):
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
    named_containers: dict[str, Container] = {}
    python_names: dict[str, object] = {}
    packages: tuple[Argument, ...] = ()  # The page has asked installers for these.
    # An id or a folder stands for a model of the hub's. It is found by its text, or by its place.
    origins: dict[str | Span, NamedModel | None] = {}

    # These record what happened, in order. The rules read them.
    invocations: list[Call] = []  # Lenient programs are left out.
    launches: list[Launch] = []
    unknown_commands: list[list[Argument]] = []
    not_understood: set[Block] = set()
    refusals: list[Refusal] = []
    uses: list[Use] = []
    clones: list[Entry] = []
    fetched: dict[str, Argument] = {}  # A URL's last name maps to it.
    containers: list[Container] = []
    servers: list[Server] = []
    requests: list[Request] = []
    named_models: list[NamedModel] = []
    deployments: list[Deployment] = []
    json_texts: list[JsonText] = []
    assigned: dict[str, Value] = {}  # It has each variable's last value.
    unset: list[Expansion] = []
    trees: list[ShownTree] = []
    outputs: dict[Block, Block] = {}  # A block maps to its shown output.

    @property
    def shell(self) -> ShellState:
        return self.terminal[-1]

    @property
    def latest_servers(self) -> list[Server]:
        return self.servers[-_REMEMBERED_SERVERS:]

    def add_request(self, request: Request) -> None:
        request.servers = tuple(self.latest_servers)
        self.requests.append(request)
