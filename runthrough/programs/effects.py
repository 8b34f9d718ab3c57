"""What a program does, as data. The simulation applies these effects.

A path is as the program sees it: from its working folder, and inside its container.
"""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple, Protocol

from runthrough.pages.spans import Line, Located
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.catalog import Catalog
from runthrough.programs.models import Draft, Listed, Model

DEVICE_FILES = {"GPU": ("/dev/dri", "/dev/dxg"), "NPU": ("/dev/accel",), "CUDA": ("/dev/nvidia",)}


class Machine(Protocol):
    """What a program may look at. It sees each effect that it has yielded so far."""

    @property
    def catalog(self) -> Catalog: ...

    def has(self, path: str) -> bool: ...

    def model_at(self, path: str) -> Model | None: ...

    def text_of(self, path: str) -> list[Line] | None:
        """Of a file, or with `-` of standard input."""

    def variable(self, name: str) -> str | None: ...


class Purpose(Enum):
    MODEL = auto()  # a model's folder, or the file that lists the models
    DRAFT = auto()
    READ = auto()
    LIST = auto()  # a folder whose models are printed
    RUN = auto()  # a script to run, or a folder to enter
    WRITE = auto()
    WRITE_INTO = auto()  # a folder that must exist beforehand

    @property
    def writes(self) -> bool:
        return self in (Purpose.WRITE, Purpose.WRITE_INTO)


class Access(NamedTuple):
    """The program needs this path to exist, or to be writable."""

    path: Argument
    purpose: Purpose


class ReadJson(NamedTuple):
    text: Argument
    reader: str


class Write(NamedTuple):
    path: Argument
    is_file: bool = False
    opaque: bool = False  # what it holds is unknown
    origin: str = ""  # the repository that it is a clone of, at its latest revision


class WriteModel(NamedTuple):
    folder: Argument
    model: Model
    files: tuple[str, ...]  # all of them only if the model says so


class ListModel(NamedTuple):
    """An entry in the file that lists a server's models. With no folder, it is removed."""

    file: Argument
    name: Argument
    folder: Argument | None


class Copy(NamedTuple):
    source: Argument
    target: Argument
    moves: bool = False


class Remove(NamedTuple):
    path: Argument


@dataclass(frozen=True, slots=True)
class Serve:
    port: Argument | None
    names: Mapping[str, Listed] = field(default_factory=dict)
    all_named: bool = False
    model_list: Argument | None = None  # a file that gives the names, and that the server watches
    source: str | None = None
    model: Model | None = None
    draft: Draft | None = None
    draft_known: bool = False
    speculation: Mapping[str, Any] | None = None  # a speculative config, as given


@dataclass(frozen=True, slots=True)
class Send:
    url: Argument
    path: str | None = ""  # added to the URL; None where the client adds something unknown
    body: Argument | None = None
    form: Mapping[str, str] | None = None
    model: Argument | None = None
    posts: bool | None = None  # None where that is unknown, or the client sees to it
    says_json: bool | None = None  # in its Content-Type header
    guessed: bool = False  # from the arguments of a program that is not described


class Volume(NamedTuple):
    argument: Argument
    source: str
    target: str
    read_only: bool
    is_named: bool  # Docker's own, and no folder of the host


class Published(NamedTuple):
    host: int | None
    inside: int | None
    argument: Argument


@dataclass(frozen=True, slots=True)
class StartContainer:
    image: Argument
    command: tuple[Argument, ...] = ()  # with the program that the image runs, if that is known
    name: Argument | None = None
    folder: str | None = None
    volumes: tuple[Volume, ...] = ()
    published: tuple[Published, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    devices: tuple[str, ...] = ("all",)  # which stands for any
    is_described: bool = False  # its image is
    has_own_files: bool = True  # its image may hold any
    is_root: bool = True
    shares_network: bool = False
    ports_known: bool = True
    detached: bool = False
    opens_shell: bool = False  # the reader's next commands are typed inside it

    def lacks_device(self, device: str) -> str | None:
        """The file that it would need, to use this device."""
        files = DEVICE_FILES.get(device.upper().replace(":", ".").partition(".")[0], ())
        is_given = any(
            d in ("all", "/dev") or d.startswith((*files, UNKNOWN)) for d in self.devices
        )
        return files[0] if files and not is_given else None


class UseContainer(NamedTuple):
    name: Argument
    command: tuple[Argument, ...] = ()  # to run in it
    opens_shell: bool = False
    folder: str | None = None


class StopContainer(NamedTuple):
    name: Argument


class StopProcesses(NamedTuple):
    """Some that the page started. Which ones is not followed."""


class Certainty(Enum):
    SURE = auto()
    LIKELY = auto()
    UNLISTED = auto()  # the description lacks it, and may be of another version


@dataclass(frozen=True, slots=True)
class Refuse:
    """The program would stop with an error. `check` reports it under `rule`."""

    rule: str
    at: Located
    message: str
    fix: str = ""
    related: Located | None = None
    _: KW_ONLY
    certainty: Certainty = Certainty.SURE
    is_parsers: bool = False  # the program's parser decides this, before any work


class Unknown(NamedTuple):
    """Anything may now be in this folder."""

    folder: str = ""
    is_replaced: bool = False  # by another revision, so that what it held may be gone


class Opaque(NamedTuple):
    """The tool hands over to something that is not described, such as a recipe or a plugin."""

    is_checked: bool = False  # its own arguments were understood


class Run(NamedTuple):
    """The tool does what this other command does."""

    command: list[Argument]


class Listen(NamedTuple):
    """On these ports of the host, or with None on any."""

    ports: tuple[int, ...] | None
    serve: Serve = Serve(None)  # what is known of the model that it will load


class NameKind(StrEnum):
    IMAGE = "image"
    NETWORK = "network"
    RELEASE = "Helm release"
    CHART_REPOSITORY = "Helm repository"
    NAMESPACE = "namespace"
    ENVIRONMENT = "environment"
    MODEL = "model"
    CLUSTER = "cluster"
    OBJECT = "object"  # in a cluster, as `kind/name`


class Name(NamedTuple):
    """Something is made under a name, or is used by it."""

    kind: NameKind
    name: Argument
    is_made: bool = False
    is_fetched: bool = False  # so that the name is not the page's own choice
    port: int | None = None  # on which requests use it


Effect = (
    Access
    | ReadJson
    | Write
    | WriteModel
    | ListModel
    | Copy
    | Remove
    | Serve
    | Send
    | StartContainer
    | UseContainer
    | StopContainer
    | StopProcesses
    | Refuse
    | Unknown
    | Opaque
    | Run
    | Listen
    | Name
)
Effects = Iterator[Effect]
