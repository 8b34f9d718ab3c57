"""Stands in for a program by following its description."""

import json
from collections.abc import Sequence

from runthrough.programs.arguments import Argument, literal
from runthrough.programs.behaviours import effects_of
from runthrough.programs.description import Description
from runthrough.programs.effects import Purpose, Write
from runthrough.programs.invocation import Invocation, read_arguments
from runthrough.standins.notes import Kind, note
from runthrough.standins.placeholders import stands_for
from runthrough.standins.programs.errors import USAGE_ERROR, CannotRun, Refusal
from runthrough.standins.programs.machines import Host
from runthrough.standins.programs.performing import access, perform
from runthrough.standins.programs.real import run_real


def program(name: str, arguments: list[str]) -> None:
    run_command([name, *arguments], Host())


def run_command(words: list[str], machine: Host) -> None:
    """`words` begin with the program's name."""
    if found := machine.catalog.for_command(words):
        invocation = invocation_of(found[0], words[found[1] :])
        if path := invocation.role("settings"):
            invocation = _with_settings(invocation, words[found[1] :], path, machine)
        # A program whose description says nothing of what it does is the real one's to run.
        if found[0].does or invocation.only_prints_help:
            note(Kind.USED, found[0].name)
        for effect in effects_of(invocation, machine):
            if found[0].does or not isinstance(effect, Write):
                perform(effect, invocation, machine)
        if invocation.only_prints_help:
            print(f"This is a stand-in for {found[0].name}. Its options:", *found[0].flags)
        if found[0].does or invocation.only_prints_help:
            return
    elif words[1:] in (["--version"], ["--help"], ["-h"]):
        note(Kind.USED, words[0])
        print(f"This is a stand-in for {words[0]}.")
        return
    elif {"login", "logout", "whoami"} & set(words[1:3]):
        note(Kind.USED, f"{words[0]} login")
        return
    elif typo := machine.catalog.command_meant(words):
        raise Refusal(f"there is no command `{typo[0]}`; did you mean `{typo[1]}`?", USAGE_ERROR)
    if type(machine) is not Host:
        raise CannotRun(f"`{' '.join(words[:2])}` has no stand-in in a container")
    run_real(words[0], words[1:])


def invocation_of(description: Description, words: Sequence[str]) -> Invocation:
    invocation = Invocation(description, literal(description.name))
    read_arguments(invocation, [_argument(description, *each) for each in enumerate(words)])
    if invocation.elided:
        raise CannotRun("with `...` or `[...]` in it, this is a pattern and not a command")
    return invocation


def _argument(description: Description, position: int, text: str) -> Argument:
    # The shell has taken the quotes off. A flag that the program lacks may be a quoted value.
    name = text.partition("=")[0]
    is_own = name in description.flags or name in description.aliases or description.abbreviations
    word = literal(text if is_own and text else f'"{text}"').word
    return Argument(text, word._replace(start=position))


def _with_settings(
    invocation: Invocation, words: list[str], file: Argument, machine: Host
) -> Invocation:
    """A YAML file's keys are long flags, and the command line wins."""
    import yaml  # slow, and few commands have such a file

    access(file.text, Purpose.READ, machine)
    if stands_for(path := machine.find(file.text)):
        raise CannotRun(f"it needs the real content of {file.text}")
    try:
        table = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise Refusal(f"{file.text} is not YAML: {' '.join(str(error).split())}") from error
    if not isinstance(table, dict):
        raise Refusal(f"{file.text} does not map options to their values")
    more = []
    for key, value in table.items():
        items = value if isinstance(value, list) else [] if value is True else [value]
        texts = [
            json.dumps(item, default=str) if isinstance(item, dict) else item for item in items
        ]
        option = [f"--{key}", *map(str, texts)]
        is_given = invocation_of(invocation.description, option).given.keys() & invocation.given
        if value is not False and value is not None and not is_given:
            more += option
    whole = invocation_of(invocation.description, words + more)
    del whole.given[invocation.flag_for("settings")]  # nothing is left unknown
    return whole
