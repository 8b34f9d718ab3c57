"""The argument parser: it sorts a command's arguments by its program's description."""

import re
from collections import deque
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from runthrough.pages.spans import Span
from runthrough.programs.arguments import UNKNOWN, Argument, literal
from runthrough.programs.program import Program, Takes
from runthrough.spelling import near_miss_in_letters

_FLAG = re.compile(r"-{1,3}[A-Za-z#][^\s=]*(?:=|$)|-[46]$")
_ELISION = re.compile(r"\.\.\.|\u2026|\[[-A-Za-z<].*")
_RUN_TOGETHER = re.compile(r"(.*?[\w.)}/])(--[a-z][\w-]+(?:=.*)?)")
_TAGGED_IMAGE = re.compile(r"[\w.-]+/.+:")


class Option(Struct, frozen=True):
    flag: str  # This is the description's spelling, if it knows the flag.
    written: str
    word: Argument
    values: tuple[Argument, ...] = ()
    takes: Takes | None = None  # It is None for a flag that the description lacks.
    key: str = ""  # This is the key in `--json-flag.key`.
    misspelt: bool = False

    @property
    def line(self) -> int:
        return self.word.line

    @property
    def span(self) -> Span:
        return self.word.word.span_of(self.written)


class RunTogether(Struct, frozen=True):
    word: Argument
    first: str
    second: str


class Invocation(Struct, eq=False):
    """A command of a program. Creating one parses its arguments."""

    program: Program
    word: Argument  # It names the program.
    arguments: Sequence[Argument]
    options: list[Option] = []
    positionals: list[Argument] = []
    run_together: list[RunTogether] = []
    rest: list[Argument] = []  # Its first word ended the options.
    given: dict[str, Option] = {}  # It holds the last use of each flag.
    open_ended: bool = False  # An unknown word may hold any further options.
    elided: bool = False  # It has `...` or `[OPTIONS]`, so it is only a pattern.

    def __post_init__(self) -> None:
        parsed = _parse(self.program, tuple(self.arguments))
        self.options, self.positionals, self.rest = parsed.options, parsed.positionals, parsed.rest
        self.run_together = parsed.run_together
        self.given = {option.flag: option for option in parsed.options if not option.key}
        self.open_ended, self.elided = parsed.open_ended, parsed.elided

    @property
    def span(self) -> Span:
        return self.word.span

    @property
    def line(self) -> int:
        return self.word.line

    @property
    def only_prints_help(self) -> bool:
        asks_version = "--version" in self.given and not self.given["--version"].values
        return asks_version or "--help" in self.given or "-h" in self.given

    def value(self, flag: str) -> Argument | None:
        """Returns the value of a flag, or of a positional with this name."""
        if option := self.given.get(flag):
            return option.values[0] if option.values else option.word.with_text(UNKNOWN)
        names: Sequence[str] = self.program.positionals or ()
        if flag in names and names.index(flag) < len(self.positionals):
            return self.positionals[names.index(flag)]
        return None

    def values(self, *flags: str) -> list[Argument]:
        return [value for option in self.options if option.flag in flags for value in option.values]

    def role(self, role: str) -> Argument | None:
        """Returns the argument that the command gives for a role."""
        for flag in self.program.roles.get(role, ()):
            if argument := self.value(flag):
                return argument
        return None

    def role_or_default(self, role: str) -> Argument | None:
        if argument := self.role(role):
            return argument
        for flag in self.program.roles.get(role, ()):
            if default := self.program.defaults.get(flag):
                return literal(UNKNOWN if self.open_ended else default, self.span)
        return None

    def role_options(self, role: str) -> list[Option]:
        flags = self.program.roles.get(role, ())
        return [option for option in self.options if option.flag in flags]

    def flag_for(self, role: str) -> str:
        """Returns the flag that fills a role, or else the first one that could."""
        flags = self.program.roles.get(role, ("",))
        return next((flag for flag in flags if self.value(flag)), flags[0])


def is_flag(text: str) -> bool:
    return text[:1] == "-" and _FLAG.match(text) is not None


@lru_cache(maxsize=4096)
def _parse(program: Program, arguments: tuple[Argument, ...]) -> "_Parser":
    """Each route that takes a command would otherwise parse it again."""
    parser = _Parser(program, arguments)
    parser.parse()
    return parser


class _Parser:
    """It notes a typo or a lost space, and goes on as if the author had written what they meant."""

    def __init__(self, program: Program, arguments: Sequence[Argument]) -> None:
        self.program = program
        self.remaining = deque(arguments)
        self.options: list[Option] = []
        self.positionals: list[Argument] = []
        self.run_together: list[RunTogether] = []
        self.rest: list[Argument] = []
        self.open_ended = self.elided = False

    def parse(self) -> None:
        while self.remaining:
            argument = self._next()
            if is_flag(argument.text):
                self._read_option(argument)
            elif _ELISION.fullmatch(argument.text):
                self.elided = self.open_ended = True
            elif self.program.options_first and not self._stands_for_options(argument):
                self.rest = [argument, *self.remaining]
                return
            elif argument.text == UNKNOWN and not self._awaits_positional():
                self.open_ended = True
            else:
                self.positionals.append(argument)

    def _stands_for_options(self, argument: Argument) -> bool:
        """An unknown word, such as `${GPU_ARGS}`, is options if more options or an image follow."""
        if argument.text != UNKNOWN or not self.remaining or self.program.lenient:
            return False
        if "image" in argument.word.raw.lower():  # The flags after `$IMAGE` are its command's.
            return False
        following = self.remaining[0].text
        if not is_flag(following):
            return following == UNKNOWN or _TAGGED_IMAGE.match(following) is not None
        flag = following.partition("=")[0]
        return flag in self.program.flags or flag in self.program.aliases or flag[1] != "-"

    def _awaits_positional(self) -> bool:
        has_room = len(self.positionals) < len(self.program.positionals or ())
        return self.program.lenient or (has_room and not self.options)

    def _next(self) -> Argument:
        """Returns the next argument, without any known flag that is stuck to its end."""
        argument = self.remaining.popleft()
        text = argument.text
        if "--" not in text[1:] or " " in text or "://" in text or self.program.lenient:
            return argument
        stuck = _RUN_TOGETHER.fullmatch(text[:500])
        if not stuck or not _look_up(self.program, stuck[2].partition("=")[0]).flag:
            return argument
        self.run_together.append(RunTogether(argument, stuck[1], stuck[2]))
        self.remaining.appendleft(argument.with_text(stuck[2]))
        return argument.with_text(stuck[1])

    def _read_option(self, argument: Argument) -> None:
        written, equals, attached = argument.text.partition("=")
        match = _look_up(self.program, written)
        if (match.misspelt or not match.flag) and not self.program.lenient:
            if self._is_cluster(written, match):
                self.remaining.extendleft(reversed(_split_cluster(self.program, argument)))
                return
            lacks_value = not equals and not self._value_follows()
            if lacks_value and (flag := _flag_with_value_stuck(self.program, written, match.flag)):
                equals, attached = "=", written[len(flag) :]
                self.run_together.append(RunTogether(argument, flag, attached))
                match = _look_up(self.program, flag)
        takes = Takes.TEXT if match.key else self.program.flags.get(match.flag)
        values = (argument.with_text(attached),) if equals else self._read_values(takes)
        flag = match.flag or written
        option = Option(flag, written, argument, values, takes, match.key, match.misspelt)
        self.options.append(option)

    def _is_cluster(self, written: str, match: "_Match") -> bool:
        has_lost_a_dash = match.misspelt and len(written) > 5  # An example is `-silent`.
        is_short = written[1] != "-" and len(written) > 2
        return self.program.clusters and is_short and not has_lost_a_dash

    def _read_values(self, takes: Takes | None) -> tuple[Argument, ...]:
        is_switch = takes is Takes.NOTHING or (takes is None and self.program.lenient)
        if is_switch or not self._value_follows(takes):
            return ()
        values = [self._next()]
        while takes is Takes.LIST and self._value_follows():
            values.append(self._next())
        return tuple(values)

    def _value_follows(self, takes: Takes | None = None) -> bool:
        """A quoted value may start with a dash, as in `--extra_params "--sym"`."""
        if not self.remaining:
            return False
        following = self.remaining[0]
        return not is_flag(following.text) or (
            takes is Takes.TEXT and following.word.raw[0] in "'\""
        )


class _Match(Struct, frozen=True):
    flag: str = ""  # It is empty if the description has no such flag.
    key: str = ""
    misspelt: bool = False


@lru_cache(maxsize=8192)
def _look_up(program: Program, written: str) -> _Match:
    flags, name, key = program.flags, written, ""
    if program.loose_spelling:
        name, _, key = written.partition(".")
        name = name.replace("_", "-")
        if name.startswith("--no-") and name not in flags:
            negated = _look_up(program, "--" + name[5:])
            if flags.get(negated.flag) in (Takes.NOTHING, Takes.OPTIONAL) and not negated.misspelt:
                return _Match(negated.flag)
    name = program.aliases.get(name, name)
    if name in flags:
        return _Match(name, key)
    if program.lenient:  # PowerShell takes a parameter's name in any case.
        return _Match(name.lower() if len(name) > 2 else "")
    if program.abbreviations and name.startswith("--"):
        longer = [flag for flag in flags if flag.startswith(name)]
        if longer:
            return _Match(longer[0] if len(longer) == 1 else "", key)
    meant = near_miss_in_letters(name, [*flags, *program.aliases]) if len(name) > 2 else None
    if meant and not _are_siblings(name, meant):
        return _Match(program.aliases.get(meant, meant), key, misspelt=True)
    return _Match()


def _are_siblings(flag: str, other: str) -> bool:
    """Flags that differ in a short word, as `--tp-size` and `--pp-size` do, may both exist."""
    words, others = (set(re.split("[-_]", each.lower())) for each in (flag, other))
    if words == others or sorted(flag) == sorted(other):
        return False
    return len(flag) == len(other) and all(len(word) <= 3 for word in words ^ others)


def _split_cluster(program: Program, argument: Argument) -> list[Argument]:
    """Turns `-sSo` into `-s -S -o`, and `-p80:80` into `-p 80:80`."""
    parts = []
    for index, letter in enumerate(argument.text[1:40], start=2):
        parts.append(argument.with_text(f"-{letter}"))
        flag = program.aliases.get(f"-{letter}", f"-{letter}")
        if program.flags.get(flag, Takes.NOTHING) is not Takes.NOTHING:
            rest = argument.text[index:].removeprefix("=")
            return [*parts, argument.with_text(rest)] if rest else parts
    return [part for part in parts if is_flag(part.text)]


@lru_cache(maxsize=1024)
def _flag_with_value_stuck(program: Program, written: str, typo_of: str) -> str | None:
    """Returns the flag that `written` starts with, if the rest can only be that flag's value."""
    starts = (flag for flag in (*program.flags, *program.aliases) if written.startswith(flag))
    for flag in sorted(starts, key=len, reverse=True):
        takes, rest = program.flags[program.aliases.get(flag, flag)], written[len(flag) :]
        if rest and rest[0] not in "-_" and takes is not Takes.NOTHING:
            if takes is Takes.INTEGER:
                return flag if rest.isdigit() else None
            return flag if len(flag) > 3 and not typo_of and takes is not Takes.OPTIONAL else None
    return None
