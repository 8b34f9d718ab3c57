"""Stands in for a program by following its description."""

import json
from collections.abc import Callable

from runthrough.programs.description import Description
from runthrough.spelling import near_miss
from runthrough.standins.notes import Kind, note, settings
from runthrough.standins.placeholders import stands_for
from runthrough.standins.programs.disk import Disk
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.exports import export
from runthrough.standins.programs.flags import USAGE_ERROR, Flags
from runthrough.standins.programs.load import send_load
from runthrough.standins.programs.ovms import ovms
from runthrough.standins.programs.real import run_real
from runthrough.standins.programs.servers import serve

_BEHAVIOURS: dict[str, Callable[[Flags, Disk], None]] = {
    "serve": serve,
    "export": export,
    "request": send_load,
    "ovms": ovms,
}


def program(name: str, arguments: list[str]) -> None:
    run_command([name, *arguments], Disk())


def run_command(words: list[str], disk: Disk) -> None:
    """`words` begin with the program's name."""
    catalog = settings().catalog
    found = catalog.for_command(words)
    if found and found[0].does in _BEHAVIOURS:
        run_description(found[0], words[found[1] :], disk)
        return
    if found:
        Flags(found[0], words[found[1] :]).check(disk)
    elif words[1:] in (["--version"], ["--help"], ["-h"]):
        note(Kind.USED, words[0])
        print(f"This is a stand-in for {words[0]}.")
        return
    else:
        _refuse_typo(words)
    if type(disk) is not Disk:
        raise CannotRun(f"`{' '.join(words[:2])}` has no stand-in in a container")
    run_real(words[0], words[1:])


def run_description(description: Description, arguments: list[str], disk: Disk) -> None:
    note(Kind.USED, description.name)
    flags = Flags(description, arguments)
    if path := flags.role("settings"):
        flags = Flags(description, _with_settings(flags, arguments, path, disk))
    flags.check(disk)
    if flags.asks_for_help:
        print(f"This is a stand-in for {description.name}. Its options:", *description.flags)
    elif description.does in _BEHAVIOURS:
        _BEHAVIOURS[description.does](flags, disk)
    else:
        raise CannotRun(f"the description of {description.name} does not say what it does")


def _refuse_typo(words: list[str]) -> None:
    for command in settings().catalog.commands:
        written, meant = " ".join(words[: len(command)]), " ".join(command)
        if near_miss(written, [meant]) or written.startswith(f"{meant}--"):
            raise Refusal(f"there is no command `{written}`; did you mean `{meant}`?", USAGE_ERROR)


def _with_settings(flags: Flags, arguments: list[str], written: str, disk: Disk) -> list[str]:
    """A YAML file's keys are long flags, and the command line wins."""
    import yaml  # slow, and few commands have such a file

    path = disk.find(written)
    if stands_for(path):
        raise CannotRun(f"it needs the real content of {written}")
    if not path.is_file():
        raise Refusal(f"{disk.about(written)} does not exist")
    try:
        table = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise Refusal(f"{written} is not YAML: {' '.join(str(error).split())}") from error
    if not isinstance(table, dict):
        raise Refusal(f"{written} does not map options to their values")
    more = []
    for key, value in table.items():
        items = value if isinstance(value, list) else [] if value is True else [value]
        texts = [
            json.dumps(item, default=str) if isinstance(item, dict) else item for item in items
        ]
        words = [f"--{key}", *map(str, texts)]
        known = Flags(flags.description, words).options
        if value is not False and value is not None and not (known and known[0].flag in flags):
            more += words
    return arguments + more
