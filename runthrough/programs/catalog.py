"""The catalog of programs, which is read from the bundled descriptions and from the user's."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import permutations
from pathlib import Path
from typing import Any

import msgspec

from runthrough.errors import UsageError
from runthrough.pages.files import read_text
from runthrough.programs.arguments import to_number
from runthrough.programs.program import BEHAVIOURS, ROLES, Names, Program, Table, Takes
from runthrough.spelling import near_miss, suggestion
from runthrough.syntax.guessing import KnownPrograms

PRODUCTS = Path(__file__).with_name("products")
_FLAG_LISTS = [takes.value for takes in Takes]
_FlagLists = msgspec.defstruct("_FlagLists", [(key, Names, Names()) for key in _FLAG_LISTS])
# Descriptions for version 0.1 may hold these keys, which only its mock programs read.
_RETIRED_KEYS = {
    "roles": ["api_key"],
    "export": ["some_files"],
    "stand_in": ["files", "refuses_unknown_flags", "unknown_path_status", "bad_body_status"],
}


class Catalog(KnownPrograms):
    """It finds the program of a command or an image. A later description wins."""

    def __init__(self, programs: Iterable[Program]) -> None:
        self.descriptions = list(programs)
        self.commands = {
            tuple(command.split()): program
            for program in self.descriptions
            for command in program.commands
        }
        self.longest = max(map(len, self.commands), default=0)
        # Many of the lenient programs' names, such as `file` and `more`, are ordinary words.
        self._strict = {words: each for words, each in self.commands.items() if not each.lenient}
        self.programs = {words[0] for words in self._strict}

    def for_command(self, words: Sequence[str]) -> tuple[Program, int] | None:
        """Returns the program, and how many of the words name it."""
        for length in range(min(self.longest, len(words)), 0, -1):
            if program := self.commands.get(tuple(words[:length])):
                return program, length
        return None

    def for_image(self, image: str) -> Program | None:
        folder, _, last = image.rpartition("/")
        untagged = f"{folder}/{last.partition(':')[0].partition('@')[0]}"
        for program in reversed(self.descriptions):
            for pattern in program.images:
                if fnmatchcase(f"/{image if ':' in pattern else untagged}", f"*/{pattern}"):
                    return program
        return None

    def is_tool(self, program: Program) -> bool:
        """Says whether the program is a subcommand of a lenient one, as `docker run` is."""
        parent = self.commands.get((program.commands[0].split()[0],))
        return parent is not None and parent.lenient

    @lru_cache(maxsize=1024)  # noqa: B019 (A run has only a few catalogs.)
    def command_meant(self, *words: str) -> tuple[str, str, Program] | None:
        """Returns what is written, the described command that it is a typo of, and its program."""
        starts = [" ".join(words[:length]) for length in range(self.longest + 1)]
        for command, program in self._strict.items():
            written, meant = starts[len(command)], " ".join(command)
            is_near = abs(len(written) - len(meant)) < 2 and near_miss(written, [meant])
            if (is_near and written != meant) or written.startswith(f"{meant}--"):
                return written, meant, program
        return None


def load_catalog(extra_files: Iterable[Path] = ()) -> Catalog:
    extra = [program for path in extra_files for program in read_descriptions(path)]
    return Catalog([*_bundled(), *extra])


@cache
def _bundled() -> list[Program]:
    paths = sorted(PRODUCTS.glob("*.toml"))
    return [program for path in paths for program in read_descriptions(path)]


def read_descriptions(path: Path) -> list[Program]:
    """Raises UsageError, which names the file and the key, if the file is not valid."""
    try:
        return [_program(table, path.parent) for table in _tables(path)]
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: {_explain(error)}") from error


def _tables(path: Path) -> list[dict[str, Any]]:
    tables = tomllib.loads(read_text(path)[0].removeprefix("\ufeff")).get("program")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"{path.name} must hold one or more [[program]] tables")
    return tables


def _program(table: dict[str, Any], folder: Path) -> Program:
    _drop_retired_keys(table)
    generated = _generated(table.pop("flags_from", None), folder)
    lists = msgspec.convert(table, _FlagLists, dec_hook=_to_names)
    own = {key: value for key, value in table.items() if key not in _FLAG_LISTS}
    if isinstance(own.get("commands"), str):
        own["commands"] = [own["commands"]]
    program = msgspec.convert(own, Program, dec_hook=_to_names)
    program.flags = {flag: Takes.TEXT for flag in program.choices if flag.startswith("-")}
    program.flags |= {flag: takes for takes in Takes for flag in getattr(lists, takes.value)}
    program.options_first |= program.does == "docker-run"
    _inherit(program, generated)
    if program.paired_switches:
        program.flags |= dict.fromkeys(_opposite_switches(program), Takes.NOTHING)
    _validate(program)
    return program


def _to_names(_: type, value: object) -> Names:
    names = value.split() if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(n, str) and n.strip() for n in names):
        raise ValueError("Expected a list of names, or a string of them")
    return Names(names)


def _drop_retired_keys(table: dict[str, Any]) -> None:
    for name, keys in _RETIRED_KEYS.items():
        if isinstance(inner := table.get(name), dict):
            table[name] = {key: value for key, value in inner.items() if key not in keys}


def _generated(name: object, folder: Path) -> Program:
    """Returns the program in the file that `flags_from` names."""
    if name is None:
        return Program()
    tables = _tables(folder / name) if isinstance(name, str) else []
    if len(tables) != 1 or "flags_from" in tables[0]:
        raise ValueError("`flags_from` must name a file with one [[program]], with its own flags")
    return _program(tables[0], folder)


def _inherit(program: Program, generated: Program) -> None:
    """Adds what `runthrough describe` has written. Where the two differ, the program wins."""
    program.removed = generated.removed | program.removed
    program.flags = dict.fromkeys(program.removed, Takes.OPTIONAL) | generated.flags | program.flags
    program.aliases = generated.aliases | program.aliases
    program.choices = generated.choices | program.choices
    program.abbreviations |= generated.abbreviations
    program.version = program.version or generated.version
    own, derived = program.speculation, generated.speculation
    own.methods = Names(derived.methods + own.methods)
    if derived.refuses_other_keys:
        own.keys, own.refuses_other_keys = Names(derived.keys + own.keys), True


def _opposite_switches(program: Program) -> list[str]:
    return [
        opposite + flag.removeprefix(start)
        for start, opposite in permutations(("--enable-", "--disable-"))
        for flag, takes in program.flags.items()
        if flag.startswith(start) and takes is Takes.NOTHING
    ]


def _validate(program: Program) -> None:
    if not program.name or not program.commands:
        raise ValueError("a program needs a `name` and `commands`")
    if program.does not in BEHAVIOURS:
        raise ValueError(f"unknown `does`; {suggestion(program.does, BEHAVIOURS[1:4])}")
    for role in program.roles:
        if role not in ROLES:
            raise ValueError(f"unknown role `{role}`; {suggestion(role, ROLES)}")
    for flag, limits in program.ranges.items():
        if len(limits) != 2 or None in map(to_number, limits):
            raise ValueError(f'the range of `{flag}` must be two numbers, such as "0 1"')
    mentioned: dict[str, Iterable[str]] = {
        "roles": [flag for flags in program.roles.values() for flag in flags],
        "aliases": program.aliases.values(),
        "defaults": program.defaults,
        "ranges": program.ranges,
        "stand_in.overrides": program.stand_in.overrides,
        "variables": program.variables,
        "required": program.required,
        "reads": program.reads,
        "writes": program.writes,
    }
    for key, flags in mentioned.items():
        for flag in flags:
            if flag not in program.flags and flag not in (program.positionals or ()):
                raise ValueError(f"`{key}`: `{flag}` is not among the flags of {program.name}")


def _explain(error: Exception) -> str:
    """Returns the error's message, with the key that an unknown one is a typo of."""
    message = str(error).replace("`$.", "`")
    unknown = re.search(r"unknown field `(.*?)`", message)
    keys = [key for table in Table.__subclasses__() for key in table.__struct_fields__]
    meant = unknown and near_miss(unknown[1], [*keys, *_FLAG_LISTS, "flags_from"])
    return (
        f"{message}; did you mean `{meant}`?"
        if unknown and meant not in (None, unknown[1])
        else message
    )
