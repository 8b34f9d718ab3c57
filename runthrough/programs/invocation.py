"""A described program's arguments, sorted into options and positionals."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from runthrough.pages.spans import Span
from runthrough.programs.arguments import UNKNOWN, Argument, literal
from runthrough.programs.program import Program, Takes
from runthrough.spelling import near_miss_in_letters

_FLAG = re.compile(r"-{1,3}[A-Za-z#][^\s=]*(?:=|$)|-[46]$")
_ELISION = re.compile(r"\.\.\.|\u2026|\[[-A-Za-z<].*")
_RUN_TOGETHER = re.compile(r"(.*?[\w.)}/])(--[a-z][\w-]+(?:=.*)?)")


class Option(NamedTuple):
    flag: str  # as the description spells it, where it knows the flag
    written: str
    word: Argument
    values: tuple[Argument, ...] = ()
    takes: Takes | None = None  # None for a flag that the description lacks
    key: str = ""  # of `--json-flag.key`
    misspelt: bool = False

    @property
    def line(self) -> int:
        return self.word.line

    @property
    def span(self) -> Span:
        return self.word.word.span_of(self.written)


class RunTogether(NamedTuple):
    word: Argument
    first: str
    second: str


@dataclass(slots=True, eq=False)
class Invocation:
    program: Program
    word: Argument  # It names the program.
    options: list[Option] = field(default_factory=list)
    positionals: list[Argument] = field(default_factory=list)
    run_together: list[RunTogether] = field(default_factory=list)
    rest: list[Argument] = field(default_factory=list)  # from the word that ends its options on
    given: dict[str, Option] = field(default_factory=dict)  # the last of each flag
    open_ended: bool = False  # an unknown word may hold any further options
    elided: bool = False  # has `...` or `[OPTIONS]`: a pattern, not a command to run

    @property
    def description(self) -> Program:
        return self.program

    @property
    def span(self) -> Span:
        return self.word.span

    @property
    def line(self) -> int:
        return self.word.line

    def value(self, flag: str) -> Argument | None:
        if option := self.given.get(flag):
            return option.values[0] if option.values else option.word.with_text(UNKNOWN)
        names = self.program.positionals or ()
        if flag in names and names.index(flag) < len(self.positionals):
            return self.positionals[names.index(flag)]
        return None

    def values(self, flag: str) -> list[Argument]:
        return [value for option in self.options if option.flag == flag for value in option.values]

    def role(self, role: str) -> Argument | None:
        """The argument given for a role."""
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
        flags = self.program.roles.get(role, ("",))
        return next((flag for flag in flags if self.value(flag)), flags[0])

    @property
    def only_prints_help(self) -> bool:
        asks_version = "--version" in self.given and not self.given["--version"].values
        return asks_version or "--help" in self.given or "-h" in self.given


def read_arguments(invocation: Invocation, arguments: Sequence[Argument]) -> None:
    """Fills in the invocation."""
    remaining = deque(arguments)
    while remaining:
        argument = _pop_separated(invocation, remaining)
        if is_flag(argument.text):
            _read_option(invocation, argument, remaining)
        elif _ELISION.fullmatch(argument.text):
            invocation.elided = invocation.open_ended = True
        elif invocation.program.options_first and not _hides_options(
            argument, remaining, invocation
        ):
            invocation.rest = [argument, *remaining]
            return
        elif argument.text == UNKNOWN and not _awaits_positional(invocation):
            invocation.open_ended = True
        else:
            invocation.positionals.append(argument)


def _hides_options(argument: Argument, remaining: deque[Argument], invocation: Invocation) -> bool:
    """An unknown word with more options behind it is itself options, such as `${GPU_ARGS}`."""
    if argument.text != UNKNOWN or not remaining:
        return False
    flag, program = remaining[0].text.partition("=")[0], invocation.program
    if not is_flag(remaining[0].text):
        return flag == UNKNOWN or re.search(r"^[\w.-]+/.+:", flag) is not None
    return flag in program.flags or flag in program.aliases or flag[1] != "-"


def is_flag(text: str) -> bool:
    return text[:1] == "-" and _FLAG.match(text) is not None


def _awaits_positional(invocation: Invocation) -> bool:
    wanted = invocation.program.positionals
    has_room = wanted is not None and len(invocation.positionals) < len(wanted)
    return has_room and not invocation.options


def _pop_separated(invocation: Invocation, remaining: deque[Argument]) -> Argument:
    """The next argument, parted from a known flag that is stuck to its end."""
    argument = remaining.popleft()
    text = argument.text
    if "--" in text[1:] and " " not in text and (stuck := _RUN_TOGETHER.fullmatch(text[:500])):
        flag = stuck[2].partition("=")[0]
        if _resolve(invocation.program, flag)[0] and "://" not in text:
            invocation.run_together.append(RunTogether(argument, stuck[1], stuck[2]))
            remaining.appendleft(argument.with_text(stuck[2]))
            return argument.with_text(stuck[1])
    return argument


def _read_option(invocation: Invocation, argument: Argument, remaining: deque[Argument]) -> None:
    program = invocation.program
    written, equals, attached = argument.text.partition("=")
    flag, key, misspelt = _resolve(program, written)
    is_short = written[1] != "-"
    is_doubtful = not flag or misspelt
    may_cluster = program.clusters and is_short and len(written) > 2 and is_doubtful
    if may_cluster and not (misspelt and len(written) > 5):
        remaining.extendleft(reversed(_uncluster(program, argument)))
        return
    lacks_value = is_doubtful and not equals and not _has_value(remaining)
    if lacks_value and (stuck := _stuck_value(program, written, flag)):
        invocation.run_together.append(RunTogether(argument, stuck, written[len(stuck) :]))
        equals, attached = "=", written[len(stuck) :]
        flag, key, misspelt = _resolve(program, stuck)
    takes = Takes.TEXT if key else program.flags.get(flag)
    values = [argument.with_text(attached)] if equals else []
    if not equals and takes is not Takes.NOTHING and _has_value(remaining, takes):
        values.append(_pop_separated(invocation, remaining))
        while takes is Takes.LIST and _has_value(remaining):
            values.append(_pop_separated(invocation, remaining))
    option = Option(flag or written, written, argument, tuple(values), takes, key, misspelt)
    invocation.options.append(option)
    if not key:
        invocation.given[option.flag] = option


def _has_value(remaining: deque[Argument], takes: Takes | None = None) -> bool:
    if not remaining:
        return False
    text = remaining[0].text
    # A quoted value may start with a dash: `--extra_params "--sym"`.
    return not is_flag(text) or (takes is Takes.TEXT and remaining[0].word.raw[0] in "'\"")


def _uncluster(program: Program, argument: Argument) -> list[Argument]:
    """`-sSo file` -> `-s -S -o file`; `-p80:80` -> `-p 80:80`"""
    parted = []
    for index, letter in enumerate(argument.text[1:40], start=2):
        parted.append(argument.with_text(f"-{letter}"))
        flag = program.aliases.get(f"-{letter}", f"-{letter}")
        if program.flags.get(flag, Takes.NOTHING) is not Takes.NOTHING:
            rest = argument.text[index:].removeprefix("=")
            return [*parted, argument.with_text(rest)] if rest else parted
    return [part for part in parted if is_flag(part.text)]


def _stuck_value(program: Program, written: str, near: str) -> str | None:
    """The flag that `written` starts with, where the rest can only be its value."""
    for flag in sorted([*program.flags, *program.aliases], key=len, reverse=True):
        takes = program.flags[program.aliases.get(flag, flag)]
        rest = written[len(flag) :]
        if written.startswith(flag) and rest and rest[0] not in "-_" and takes is not Takes.NOTHING:
            if takes is Takes.INTEGER:
                return flag if rest.isdigit() else None
            return flag if len(flag) > 3 and not near and takes is not Takes.OPTIONAL else None
    return None


@lru_cache(maxsize=8192)
def _resolve(program: Program, written: str) -> tuple[str, str, bool]:
    """The flag meant, any dotted key, and whether it is misspelt. No flag if it is unknown."""
    flags, name, key = program.flags, written, ""
    if program.loose_spelling:
        name, _, key = written.partition(".")
        name = name.replace("_", "-")
        if name.startswith("--no-") and name not in flags:
            flag, _, misspelt = _resolve(program, "--" + name[5:])
            if flags.get(flag) in (Takes.NOTHING, Takes.OPTIONAL) and not misspelt:
                return flag, "", False
    name = program.aliases.get(name, name)
    if name in flags:
        return name, key, False
    if program.abbreviations and name.startswith("--"):
        longer = [flag for flag in flags if flag.startswith(name)]
        if longer:
            return (longer[0] if len(longer) == 1 else ""), key, False
    if len(name) > 2 and (meant := near_miss_in_letters(name, [*flags, *program.aliases])):
        return program.aliases.get(meant, meant), key, True
    return "", "", False
