"""A program described as data: its flags, what they mean, and what it serves."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from enum import Enum
from fnmatch import fnmatchcase
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any, TypeVar, cast

from runthrough.errors import UsageError
from runthrough.programs.arguments import to_number
from runthrough.spelling import near_miss, suggestion, words
from runthrough.syntax.guessing import KnownPrograms, program_name

PRODUCTS = Path(__file__).with_name("products")
BEHAVIOURS = ("serve", "export", "request")
READY_PATH = "/v2/health/ready"  # of the Open Inference Protocol
ROLES = words(
    """source name more_names repository output model_path config settings port other_port bind
    draft_source draft_path draft_method draft_tokens speculative_config prompt_lookup device
    precision file_format task tensor_parallel data_parallel pipeline_parallel nodes url host
    endpoint backend body requests concurrency input_length output_length context_length
    mode revision draft_revision tokenizer repo_type hub_files hub_patterns config_overrides"""
)


class Takes(Enum):
    """What follows a flag. Each value is the key that lists such flags in a description."""

    NOTHING = "switches"
    TEXT = "values"
    OPTIONAL = "optional_values"
    INTEGER = "integers"
    JSON = "json"
    LIST = "lists"


Names = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ServerTraits:
    prefixes: Names = ()
    endpoints: Names = ()  # one that does not start with `/` is served under each prefix
    absent_endpoints: Names = ()
    picks_devices: Names = ()  # with no device named
    no_zero_draft_tokens: Names = ()  # these three list the methods that refuse a parameter
    no_threshold: Names = ()
    no_tree: Names = ()
    any_model: bool = False  # it answers whatever model a request names, and may start with none
    needs_model: bool = False  # in a request's body
    needs_json_header: bool = False
    count_excludes_threshold: bool = False
    checks_tree_size: bool = False
    ready: str = READY_PATH  # answers 503 while the server is loading

    @property
    def paths(self) -> list[str]:
        whole = [endpoint for endpoint in self.endpoints if endpoint[0] == "/"]
        under = [endpoint for endpoint in self.endpoints if endpoint[0] != "/"]
        return [f"{prefix}/{endpoint}" for prefix in self.prefixes for endpoint in under] + whole


@dataclass(frozen=True, slots=True)
class SpeculationTraits:
    """The names in a speculative config. A method may be a pattern."""

    methods: Names = ()
    keys: Names = ("method", "model", "num_speculative_tokens")
    renamed_keys: dict[str, str] = field(default_factory=dict)
    refuses_other_keys: bool = False
    need_a_model: Names = ()  # the methods that do
    model_keys: Names = ("model",)  # any one of them names the draft
    need_a_count: Names = ()  # the methods that have no default number of draft tokens
    tree_methods: Names = ()  # with these, each flag of `tree_flags` needs one of its list
    tree_flags: dict[str, Names] = field(default_factory=dict)
    # For a flag that names a hub repository, the methods whose draft may be found in it too.
    fetched_with: dict[str, Names] = field(default_factory=dict)
    # The flags whose draft is unused without a method, each with the kinds that need no method.
    need_a_method: dict[str, Names] = field(default_factory=dict)
    any_case: bool = False  # the methods are listed in capitals, and taken in any case
    drafts_in_folders: bool = False  # a model's folder may name its draft, unknown to the page
    own_drafts: Names = ("speculator",)  # a model with one of these in its name brings its own
    # Each method's name in front matter, by a pattern for the program's own.
    means: dict[str, str] = field(default_factory=lambda: {"draft_model": "fast_draft"})

    def plain(self, methods: str) -> str:
        """Returns the front matter's name for a method, or for several separated by commas."""
        names = {self._meaning(method) for method in methods.split(",")} - {"", "none"}
        return "+".join(sorted(names, key=lambda name: (name != "ngram", name))) or "none"

    def _meaning(self, method: str) -> str:
        meant = (ours for theirs, ours in self.means.items() if fnmatchcase(method, theirs))
        return next(meant, method.lower())


@dataclass(frozen=True, slots=True)
class HubTraits:
    """How a program fetches a model, and what it demands of one."""

    id_flags: Names = ()  # if any are listed, these take only ids, and the others only paths
    other_hub_variables: Names = ()
    bundled: dict[str, str] = field(default_factory=dict)  # `package/folder`, by an id's owner
    picks_gguf: bool = False  # from the repository, by the tag in `name:TAG`
    copies_files: bool = False  # into its `output`, unchanged
    allows_long_context: bool = False  # it warns at most
    long_context_variables: Names = ()
    other_config_flags: Names = ()  # with one of these, the model's config is unknown
    other_split_flags: Names = ()  # with one of these, `tensor_parallel` need not divide the heads
    same_vocabulary_size: bool = False  # of a target and a draft that is a whole model
    mtp_methods: Names = ("mtp",)  # with no draft, these use the model's own MTP layer


@dataclass(frozen=True, slots=True)
class Counters:
    """Prometheus metrics that show whether a server speculates."""

    path: str = "/metrics"
    prefix: str = ""  # of a metric that the server has even without a drafter
    steps: str = ""
    drafted: str = ""
    accepted: str = ""
    method: str = ""  # a metric whose `method` label names the drafter, or `none`


@dataclass(frozen=True, slots=True)
class LogPatterns:
    """Regular expressions for the log of a server whose metrics do not show speculation."""

    started: str = ""  # a line that it logs with or without a drafter
    drafter: str = ""  # has the group `method`
    totals: str = ""  # so far; has `drafted` and `accepted`, and may have `steps` and `method`
    reply: str = ""  # the same counts for one reply, which are added up if no line has totals

    def __post_init__(self) -> None:
        counts, has_counts = ["drafted", "accepted"], bool(self.totals or self.reply)
        needed = {"started": [], "drafter": ["method"], "totals": counts, "reply": counts}
        if bool(self.started) != has_counts or (self.drafter and not has_counts):
            raise ValueError("`log` needs both `started` and `totals`, or `started` and `reply`")
        for key, groups in needed.items():
            try:
                pattern = re.compile(getattr(self, key))
            except re.error as error:
                raise ValueError(f"`{key}` is not a regular expression: {error}") from error
            if pattern.pattern and (lacking := [g for g in groups if g not in pattern.groupindex]):
                raise ValueError(f"`{key}` needs a group `(?P<{lacking[0]}>...)`")


@dataclass(frozen=True, slots=True)
class ExportTraits:
    needs_repository: bool = False  # the folder must exist beforehand
    records_draft: bool = False  # so that a server can load it untold
    files: Names = ()  # when given, everything that a model's folder holds
    some_files: Names = ()  # otherwise, files that it is sure to hold
    head_files: Names = ()  # the same for an EAGLE3 head's folder
    mtp_file: str = ""  # an MTP head becomes this file of the model's folder
    weights: dict[str, str] = field(default_factory=dict)  # their file, in each `file_format`


@dataclass(frozen=True, slots=True)
class StandInTraits:
    """What only `run --stand-ins` needs to know."""

    overrides: dict[str, str] = field(default_factory=dict)  # a flag's value on a small machine


@dataclass(slots=True, eq=False)
class Description:
    name: str = ""
    commands: Names = ()
    version: str = ""  # of the program, that its flags were read from
    images: Names = ()
    image_variables: dict[str, str] = field(default_factory=dict)  # that those images set
    parser_variables: dict[str, str] = field(default_factory=dict)  # for --ask-programs
    image_folder: str = ""  # the working folder in those images
    does: str = ""
    complete: bool = False  # every flag, choice and endpoint is listed, so any other is an error
    abbreviations: bool = False
    loose_spelling: bool = False  # `_` for `-`, `--no-FLAG`, and `--json-flag.key value`
    paired_switches: bool = False  # each `--enable-x` has a `--disable-x`, and the reverse
    clusters: bool = False  # `-sSL`
    options_first: bool = False  # the first other word ends them, as an image does
    positionals: Names | None = None
    required: Names = ()
    reads: Names = ()
    writes: Names = ()
    aliases: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    choices: dict[str, Names] = field(default_factory=dict)
    ranges: dict[str, Names] = field(default_factory=dict)  # the least value, and the greatest
    removed: dict[str, str] = field(default_factory=dict)  # each with what to write instead
    variables: dict[str, str] = field(default_factory=dict)  # that stand in for a flag
    requires: dict[str, Names] = field(default_factory=dict)  # any one of them will do
    conflicts: dict[str, Names] = field(default_factory=dict)
    roles: dict[str, Names] = field(default_factory=dict)  # the first flag given fills the role
    server: ServerTraits = ServerTraits()
    speculation: SpeculationTraits = field(default_factory=SpeculationTraits)
    hub: HubTraits = field(default_factory=HubTraits)
    counters: Counters = Counters()
    log: LogPatterns = LogPatterns()
    export: ExportTraits = field(default_factory=ExportTraits)
    stand_in: StandInTraits = field(default_factory=StandInTraits)
    flags: dict[str, Takes] = field(default_factory=dict)
    endpoint: str = ""  # what a client adds to its URL, where no flag says

    @property
    def ends_options(self) -> bool:
        return self.options_first or self.does == "docker-run"

    @property
    def serves(self) -> bool:
        return self.does == "serve" or bool(self.server.endpoints)


class Catalog(KnownPrograms):
    """Finds the description of a command or an image. Later descriptions win."""

    def __init__(self, descriptions: Iterable[Description]) -> None:
        self.descriptions = list(descriptions)
        self.commands = {
            tuple(command.split()): description
            for description in self.descriptions
            for command in description.commands
        }
        self.programs = {command[0] for command in self.commands}
        self.longest = max(map(len, self.commands), default=0)

    def for_command(self, words: Sequence[str]) -> tuple[Description, int] | None:
        """The description, and how many of the words name the program."""
        for length in range(min(self.longest, len(words)), 0, -1):
            if description := self.commands.get(tuple(words[:length])):
                return description, length
        return None

    def takes_no_command(self, words: Sequence[str]) -> bool:
        description, _ = self._within(words)
        if description is None or description.does.partition("-")[0] in ("", "docker"):
            return False
        last = description.aliases.get(words[-1], words[-1])
        return description.flags.get(last, Takes.NOTHING) is Takes.NOTHING

    def awaits_operand(self, words: Sequence[str]) -> bool:
        description, rest = self._within(words)
        if description is None or description.does != "docker-run":
            return bool(description and description.positionals and not rest)
        if not rest or rest[-1].startswith(("-", "$")):
            return True
        flag = description.aliases.get(rest[-2], rest[-2]) if len(rest) > 1 else ""
        return description.flags.get(flag, Takes.NOTHING) is not Takes.NOTHING

    def _within(self, words: Sequence[str]) -> tuple[Description | None, Sequence[str]]:
        """The program that a command's first few words start, and its arguments."""
        for start, word in enumerate(words[:4]):
            if found := self.for_command([program_name(word), *words[start + 1 : start + 4]]):
                return found[0], words[start + found[1] :]
            if word in ("install", "echo"):
                break
        return None, ()

    def command_meant(self, words: Sequence[str]) -> tuple[str, str, Description] | None:
        """What is written, and the described command that it is a near miss of."""
        starts = [" ".join(words[:length]) for length in range(self.longest + 1)]
        for command, description in self.commands.items():
            written, meant = starts[len(command)], " ".join(command)
            is_near = abs(len(written) - len(meant)) < 2 and near_miss(written, [meant])
            if is_near or written.startswith(f"{meant}--"):
                return written, meant, description
        return None

    def for_image(self, image: str) -> Description | None:
        folder, _, last = image.rpartition("/")
        names = f"/{folder}/{last.partition(':')[0].partition('@')[0]}", f"/{image}"
        for description in reversed(self.descriptions):
            if any(fnmatchcase(names[":" in each], f"*/{each}") for each in description.images):
                return description
        return None


def load_catalog(extra_files: Iterable[Path] = ()) -> Catalog:
    extra = [description for path in extra_files for description in read_descriptions(path)]
    return Catalog([*_bundled(), *extra])


@cache
def _bundled() -> list[Description]:
    paths = sorted(PRODUCTS.glob("*.toml"))
    return [description for path in paths for description in read_descriptions(path)]


@cache
def _product_modules() -> set[Path]:
    return set(PRODUCTS.glob("[a-z]*.py"))


def read_descriptions(path: Path) -> list[Description]:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")).get("program")
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise ValueError("expected one or more [[program]] tables")
        return [_describe(table, path.parent) for table in tables]
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error


def _describe(table: dict[str, Any], folder: Path) -> Description:
    _migrate(table)
    generated = (
        _generated(folder / _convert(table.pop("flags_from"), str, "flags_from"))
        if "flags_from" in table
        else Description()
    )
    flags = {
        flag: takes for takes in Takes for flag in _names(table.pop(takes.value, []), takes.value)
    }
    description = _build(Description, table, ["flags_from", *(takes.value for takes in Takes)])
    chosen = {flag: Takes.TEXT for flag in description.choices if flag[:1] == "-"}
    description.removed = generated.removed | description.removed
    gone = dict.fromkeys(description.removed, Takes.OPTIONAL)
    description.flags = gone | generated.flags | chosen | flags
    if description.paired_switches:
        description.flags |= dict.fromkeys(_opposites(description.flags), Takes.NOTHING)
    description.aliases = generated.aliases | description.aliases
    description.choices = generated.choices | description.choices
    description.abbreviations |= generated.abbreviations
    description.speculation = _with_derived(description.speculation, generated.speculation)
    description.version = description.version or generated.version
    for flag, limits in description.ranges.items():
        if len(limits) != 2 or None in map(to_number, limits):
            raise ValueError(f'the range of `{flag}` must be two numbers, such as "0 1"')
    if not description.name or not description.commands:
        raise ValueError("a program needs a `name` and `commands`")
    product = PRODUCTS / f"{description.does.partition('-')[0]}.py"
    if description.does not in ("", *BEHAVIOURS) and product not in _product_modules():
        raise ValueError(f"unknown `does`; {suggestion(description.does, BEHAVIOURS)}")
    for role in description.roles:
        if role not in ROLES:
            raise ValueError(f"unknown role `{role}`; {suggestion(role, ROLES)}")
    mentioned = [
        *(flag for flags in description.roles.values() for flag in flags),
        *description.aliases.values(),
        *description.defaults,
        *description.ranges,
        *description.stand_in.overrides,
        *description.variables,
        *description.required,
        *description.reads,
        *description.writes,
    ]
    for flag in mentioned:
        if flag not in description.flags and flag not in (description.positionals or ()):
            raise ValueError(f"`{flag}` is not among the flags of {description.name}")
    return description


def _with_derived(own: SpeculationTraits, derived: SpeculationTraits) -> SpeculationTraits:
    own = replace(own, methods=derived.methods + own.methods)
    if derived.refuses_other_keys:
        own = replace(own, keys=derived.keys + own.keys, refuses_other_keys=True)
    return own


def _opposites(flags: Mapping[str, Takes]) -> list[str]:
    return [
        opposite + flag.removeprefix(start)
        for start, opposite in permutations(("--enable-", "--disable-"))
        for flag, takes in flags.items()
        if flag.startswith(start) and takes is Takes.NOTHING
    ]


def _migrate(table: dict[str, Any]) -> None:
    """Descriptions for version 0.1 may hold keys for its mock programs. `check` reads one."""
    if isinstance(roles := table.get("roles"), dict):
        roles.pop("api_key", None)
    if isinstance(old := table.get("stand_in"), dict):
        for key in ("refuses_unknown_flags", "unknown_path_status", "bad_body_status"):
            old.pop(key, None)
        if "files" in old and isinstance(export := table.setdefault("export", {}), dict):
            export.setdefault("some_files", old.pop("files"))


def _generated(path: Path) -> Description:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")).get("program")
    except OSError as error:
        raise ValueError(f"`flags_from`: {path}: {error.strerror}") from error
    if (
        not isinstance(table, list)
        or len(table) != 1
        or not isinstance(table[0], dict)
        or "flags_from" in table[0]
    ):
        raise ValueError(f"`flags_from`: {path} must hold one [[program]], with its own flags")
    return _describe(table[0], path.parent)


T = TypeVar(
    "T",
    Description,
    ServerTraits,
    SpeculationTraits,
    HubTraits,
    Counters,
    LogPatterns,
    ExportTraits,
    StandInTraits,
)


def _build(cls: type[T], table: Mapping[str, Any], also_known: Sequence[str] = ()) -> T:
    """A dataclass from a TOML table, each value checked against the field's type."""
    types: dict[str, Any] = {
        entry.name: entry.type for entry in fields(cls) if entry.name != "flags"
    }
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in types:
            raise ValueError(f"unknown key `{key}`; {suggestion(key, [*types, *also_known])}")
        values[key] = _convert(value, types[key], key)
    return cls(**values)


def _convert(value: Any, wanted: Any, key: str) -> Any:
    if wanted in (bool, str):
        if not isinstance(value, wanted):
            raise ValueError(f"`{key}` must be {'a string' if wanted is str else 'true or false'}")
        return value
    if wanted in (Names, Names | None):
        return _names(value, key)
    if not isinstance(value, dict):
        raise ValueError(f"`{key}` must be a table")
    if is_dataclass(wanted) and isinstance(wanted, type):
        return _build(cast(Any, wanted), value)
    return {name: _convert(item, wanted.__args__[1], name) for name, item in value.items()}


def _names(value: Any, key: str) -> Names:
    if isinstance(value, str):
        return (value,) if key == "commands" else tuple(value.split())
    if not isinstance(value, list) or not all(isinstance(v, str) and v.strip() for v in value):
        raise ValueError(f"`{key}` must be a list of names, or a string of them")
    return tuple(value)
