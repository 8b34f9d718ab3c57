"""Reading a described program's arguments, and refusing those that it would refuse."""

import json
import re
from collections.abc import Iterator

from runthrough.pages.model import Block, Section, Shell
from runthrough.programs.arguments import Argument, literal
from runthrough.programs.description import Description, Takes
from runthrough.programs.invocation import Invocation, Option, read_arguments
from runthrough.shells.syntax import Command
from runthrough.spelling import near_miss, near_miss_in_letters
from runthrough.standins.notes import Kind, note
from runthrough.standins.programs.disk import Disk
from runthrough.standins.programs.errors import CannotRun, Refusal

USAGE_ERROR = 2

_NUMBER = re.compile(r"-?\d+(?:\.\d+[kKmMgG]|[kKmMgG])?|auto")
_FILE_SUFFIX = re.compile(r"\.[a-z]{2,6}$")
_NOWHERE = Block("", "", 0, 0, "", True, (), Section("", 0, 0), (), (), ())


class Flags:
    """The arguments of one start of a program, read as `check` reads them."""

    def __init__(self, description: Description, words: list[str], to_image: bool = False) -> None:
        """With `to_image`, the first word that is no option and all after it go to `rest`."""
        self.description = description
        self._invocation = Invocation(
            description, Command(literal("").word, literal("").word), _NOWHERE, Shell.BASH, 0
        )
        arguments = [self._argument(word) for word in words]
        rest = read_arguments(self._invocation, arguments, (lambda _: True) if to_image else None)
        self.rest = [argument.text for argument in rest]
        self.options = self._invocation.options
        self.positionals = [argument.text for argument in self._invocation.positionals]
        self.asks_for_help = self._invocation.only_prints_help or "--version" in words[:1]

    def __contains__(self, flag: str) -> bool:
        return flag in self._invocation.given

    def values(self, flag: str) -> list[str]:
        return [argument.text for argument in self._invocation.values(flag)]

    def role(self, role: str) -> str | None:
        argument = self._invocation.role(role)
        return argument.text if argument else None

    def role_or_default(self, role: str) -> str | None:
        argument = self._invocation.role_or_default(role)
        return argument.text if argument else None

    def role_options(self, role: str) -> list[Option]:
        flags = self.description.roles.get(role, ())
        return [option for option in self.options if option.flag in flags]

    def role_values(self, role: str) -> list[str]:
        return [value.text for option in self.role_options(role)[-1:] for value in option.values]

    def check(self, disk: Disk) -> None:
        if self._invocation.elided:
            raise CannotRun("with `...` or `[...]` in it, this is a pattern and not a command")
        for fault in self._faults(disk):
            raise Refusal(fault, USAGE_ERROR)

    def _argument(self, word: str) -> Argument:
        # The shell has taken the quotes off. A flag that the program lacks may be a quoted value.
        name = word.partition("=")[0]
        is_own = name in self.description.flags or name in self.description.aliases
        may_be_value = not is_own and not self.description.abbreviations
        return literal(f'"{word}"' if may_be_value else word or '""').with_text(word)

    def _faults(self, disk: Disk) -> Iterator[str]:
        for _, first, second in self._invocation.run_together:
            yield f"`{first}` and `{second}` run together as one word"
        for option in self.options:
            yield from self._option_faults(option, disk)
        if not self.asks_for_help:
            yield from self._choice_faults()
            yield from self._stray_words()
            yield from self._combination_faults(disk)

    @property
    def _is_strict(self) -> bool:
        return self.description.complete or self.description.stand_in.refuses_unknown_flags

    def _option_faults(self, option: Option, disk: Disk) -> Iterator[str]:
        description, name = self.description, f"`{option.written}`"
        value = option.values[0].text if option.values else None
        if option.misspelt:
            meant = near_miss(option.written, description.flags) or option.flag
            yield f"there is no option {name}; did you mean `{meant}`?"
        elif option.takes is None and self._is_strict:
            yield f"there is no option {name}"
        elif option.takes is None:
            note(Kind.DOUBTED, f"{name} is not in the description of {description.name}")
        elif value is None:
            if option.takes not in (Takes.NOTHING, Takes.OPTIONAL):
                yield f"{name} takes a value, but none follows"
        elif option.takes is Takes.INTEGER and not _NUMBER.fullmatch(value):
            yield f"{name} takes a number, not `{value}`"
        elif option.takes is Takes.JSON:
            try:
                json.loads(value)
            except (ValueError, RecursionError):
                yield f"{name} takes JSON, but it got `{value}`"
        elif option.flag in description.reads and _is_missing_file(value, disk):
            yield f"{name} names {disk.about(value)}, which does not exist"

    def _choice_faults(self) -> Iterator[str]:
        for flag, choices in self.description.choices.items():
            value = self._invocation.value(flag)
            if value is None or value.text.lower() in map(str.lower, choices):
                continue
            fault = f"`{flag}` takes {', '.join(choices)}, not `{value.text}`"
            if self._is_strict or near_miss_in_letters(value.text, choices):
                yield fault
            note(Kind.DOUBTED, f"by its description, {fault}")

    def _stray_words(self) -> Iterator[str]:
        wanted = self.description.positionals
        # A flag that the description lacks may take several values.
        if wanted is None or "..." in "".join(wanted) or any(not o.takes for o in self.options):
            return
        for word in self.positionals[len(wanted) :]:
            yield f"there is no use for the argument `{word}`"

    def _combination_faults(self, disk: Disk) -> Iterator[str]:
        description = self.description
        for flag in description.required:
            if self._invocation.value(flag) is None:
                yield f"`{flag}` is required"
        for flag, needed in description.requires.items():
            met = (disk.variable(name[1:]) if name[0] == "$" else name in self for name in needed)
            if flag in self and not any(met):
                yield f"`{flag}` needs `{needed[0]}` too"
        for flag, excluded in description.conflicts.items():
            for other in excluded:
                if flag in self and other in self:
                    yield f"`{flag}` cannot be combined with `{other}`"


def _is_missing_file(value: str, disk: Disk) -> bool:
    """Without a suffix, it may be a hub id or the thing itself."""
    return _FILE_SUFFIX.search(value) is not None and not disk.find(value).exists()
