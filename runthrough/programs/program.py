"""A program as its description gives it: its flags, what they mean, and what it serves.

The fields are the keys of a description. `docs/guides/describe-a-server.md` explains each one.
"""

import re
from enum import Enum
from fnmatch import fnmatchcase

from msgspec import Struct, field

# A role says what a flag means.
ROLES = (
    "source", "name", "more_names", "repository", "output", "model_path", "config", "settings",
    "port", "other_port", "bind", "draft_source", "draft_path", "draft_method", "draft_tokens",
    "speculative_config", "prompt_lookup", "device", "precision", "file_format", "task",
    "tensor_parallel", "data_parallel", "pipeline_parallel", "nodes", "url", "host", "endpoint",
    "backend", "body", "requests", "concurrency", "input_length", "output_length",
    "context_length", "mode", "revision", "draft_revision", "tokenizer", "repo_type", "hub_files",
    "hub_patterns", "config_overrides",
)  # fmt: skip

# `check/behaviours/` has a function for each of these. Stored descriptions use the names.
BEHAVIOURS = (
    "", "serve", "export", "request", "curl", "wget", "git-clone", "ovms", "trtllm", "trtllm-front",
    "docker-run", "docker-execute", "docker-attach", "docker-use", "docker-stop", "docker-remove",
    "ollama-serve", "ollama-run", "ollama-create", "ollama-pull", "ollama-copy", "ollama-use",
    "docker", "docker-build", "docker-compose", "git", "install", "unknown", "wrap", "launch",
    "python", "shell", "cd", "pushd", "popd", "set", "read", "source", "exit", "kill", "mkdir",
    "write", "new-item", "copy", "move", "sync", "remove", "cat", "inspect", "unpack", "venv",
    "web-cmdlet",
)  # fmt: skip


class Takes(Enum):
    """This says what follows a flag. Each value is the key that lists such flags."""

    NOTHING = "switches"
    TEXT = "values"
    OPTIONAL = "optional_values"
    INTEGER = "integers"
    JSON = "json"
    LIST = "lists"


class Names(tuple[str, ...]):
    """A description writes these as an array, or as one string with spaces between them."""


class Table(Struct, forbid_unknown_fields=True, eq=False):
    """A table of a description may hold no key but its fields."""


class ServerTraits(Table):
    prefixes: Names = Names()
    endpoints: Names = Names()  # One that does not start with `/` is served under each prefix.
    absent_endpoints: Names = Names()
    picks_devices: Names = Names()
    no_zero_draft_tokens: Names = Names()  # These three list the methods that refuse a parameter.
    no_threshold: Names = Names()
    no_tree: Names = Names()
    any_model: bool = False  # It answers whatever model a request names, and may start with none.
    needs_model: bool = False
    needs_json_header: bool = False
    count_excludes_threshold: bool = False
    checks_tree_size: bool = False
    ready: str = "/v2/health/ready"  # It answers 503 while the server is loading.

    @property
    def paths(self) -> list[str]:
        whole = [endpoint for endpoint in self.endpoints if endpoint[0] == "/"]
        under = [endpoint for endpoint in self.endpoints if endpoint[0] != "/"]
        return [f"{prefix}/{endpoint}" for prefix in self.prefixes for endpoint in under] + whole


class SpeculationTraits(Table):
    """These are the names in a speculative config. A method may be a pattern."""

    methods: Names = Names()
    keys: Names = Names(["method", "model", "num_speculative_tokens"])
    renamed_keys: dict[str, str] = {}
    refuses_other_keys: bool = False
    need_a_model: Names = Names()
    model_keys: Names = Names(["model"])  # Any one of them names the draft.
    need_a_count: Names = Names()  # These methods have no default number of draft tokens.
    tree_methods: Names = Names()  # With these, each flag of `tree_flags` needs one of its list.
    tree_flags: dict[str, Names] = {}
    # A flag names a hub repository, which also holds the drafts of these methods.
    fetched_with: dict[str, Names] = {}
    # A flag's draft is unused unless a method is named, or it is of one of these kinds.
    need_a_method: dict[str, Names] = {}
    any_case: bool = False  # The methods are listed in capitals, and taken in any case.
    drafts_in_folders: bool = False  # A model's folder may name its draft.
    own_drafts: Names = Names(["speculator"])  # A model with one of these in its name has a draft.
    # This maps a pattern for the program's own name of a method to its name in front matter.
    means: dict[str, str] = field(default_factory=lambda: {"draft_model": "fast_draft"})

    def plain(self, methods: str) -> str:
        """Returns the front matter's name for a method, or for several separated by commas."""
        names = {self._meaning(method) for method in methods.split(",")} - {"", "none"}
        return "+".join(sorted(names, key=lambda name: (name != "ngram", name))) or "none"

    def _meaning(self, method: str) -> str:
        meant = (ours for theirs, ours in self.means.items() if fnmatchcase(method, theirs))
        return next(meant, method.lower())


class HubTraits(Table):
    """These say how a program fetches a model, and what it demands of one."""

    id_flags: Names = Names()  # If any are listed, they take only ids, and the others only paths.
    other_hub_variables: Names = Names()
    bundled: dict[str, str] = {}  # An id's owner maps to `package/folder`.
    picks_gguf: bool = False  # It picks a file by the tag in `name:TAG`.
    copies_files: bool = False
    allows_long_context: bool = False
    long_context_variables: Names = Names()
    other_config_flags: Names = Names()  # With one of these, the model's config is unknown.
    other_split_flags: Names = Names()  # With one of these, the GPUs need not divide the heads.
    same_vocabulary_size: bool = False
    mtp_methods: Names = Names(["mtp"])  # With no draft, these use the model's own MTP layer.


class Counters(Table):
    """These Prometheus metrics show whether a server speculates."""

    path: str = "/metrics"
    prefix: str = ""  # The server has a metric that starts with this even without a drafter.
    steps: str = ""
    drafted: str = ""
    accepted: str = ""
    method: str = ""  # This metric's `method` label names the drafter, or is `none`.


class LogPatterns(Table):
    """These regular expressions read the log of a server whose metrics do not show speculation."""

    started: str = ""  # The server logs this line with or without a drafter.
    drafter: str = ""
    totals: str = ""
    reply: str = ""  # The counts of single replies are added up if no line has totals.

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


class ExportTraits(Table):
    needs_repository: bool = False  # The folder must exist beforehand.
    records_draft: bool = False  # A server loads the draft without being told to.
    files: Names = Names()  # If given, these are all the files in a model's folder.
    head_files: Names = Names()  # These are all the files in an EAGLE3 or DFlash head's folder.
    mtp_file: str = ""
    weights: dict[str, str] = {}  # Each `file_format` has its own file.


class StandInTraits(Table):
    overrides: dict[str, str] = {}  # A flag's value on a small machine.


class Program(Table):
    name: str = ""
    commands: tuple[str, ...] = ()
    version: str = ""
    does: str = ""
    images: Names = Names()
    image_variables: dict[str, str] = {}
    image_folder: str = ""
    parser_variables: dict[str, str] = {}
    endpoint: str = ""  # A client adds this to its URL, unless a flag gives another.

    # These say how its command line is parsed.
    flags: dict[str, Takes] = {}
    aliases: dict[str, str] = {}
    positionals: Names | None = None
    subcommands: Names = Names()
    lenient: bool = False  # Only the flags that matter are listed, and any other is a switch.
    complete: bool = False  # Every flag, choice and endpoint is listed, so any other is an error.
    abbreviations: bool = False
    loose_spelling: bool = False  # It takes `_` for `-`, `--no-FLAG`, and `--json-flag.key value`.
    paired_switches: bool = False  # Each `--enable-x` has a `--disable-x`, and the reverse.
    clusters: bool = False  # It takes `-sSL` for `-s -S -L`.
    options_first: bool = False  # The first other word ends its options, as an image does.

    # These say which command lines it refuses.
    required: Names = Names()
    choices: dict[str, Names] = {}
    ranges: dict[str, Names] = {}
    removed: dict[str, str] = {}  # Each flag maps to its successor.
    requires: dict[str, Names] = {}  # Any one of the list will do.
    conflicts: dict[str, Names] = {}

    # These say what its flags mean.
    roles: dict[str, Names] = {}  # The first flag given fills the role.
    defaults: dict[str, str] = {}
    variables: dict[str, str] = {}  # A variable stands in for a flag.
    reads: Names = Names()
    writes: Names = Names()

    server: ServerTraits = field(default_factory=ServerTraits)
    speculation: SpeculationTraits = field(default_factory=SpeculationTraits)
    hub: HubTraits = field(default_factory=HubTraits)
    counters: Counters = field(default_factory=Counters)
    log: LogPatterns = field(default_factory=LogPatterns)
    export: ExportTraits = field(default_factory=ExportTraits)
    stand_in: StandInTraits = field(default_factory=StandInTraits)

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def serves(self) -> bool:
        return self.does == "serve" or bool(self.server.endpoints)
