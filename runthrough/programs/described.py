"""Runs a program from its description."""

import re
from collections.abc import Callable

from runthrough.programs import http_clients
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.description import Description, Takes
from runthrough.programs.exports import export
from runthrough.programs.invocation import Invocation, Option, read_arguments
from runthrough.programs.ovms import ovms
from runthrough.programs.servers import serve
from runthrough.simulation.facts import Purpose
from runthrough.simulation.world import CommandContext

BEHAVIOURS: dict[str, Callable[[CommandContext, Invocation], None]] = {
    "serve": serve,
    "export": export,
    "request": http_clients.load_generator,
    "ovms": ovms,
    "curl": http_clients.curl,
    "wget": http_clients.wget,
    "git-clone": http_clients.git_clone,
}
_FILE_SUFFIX = re.compile(r"\.[a-z]{2,6}$")


def run_described(
    context: CommandContext, invocation: Invocation, arguments: list[Argument]
) -> None:
    description = invocation.description
    read_arguments(invocation, arguments)
    invocation.variables = _environment(context, description)
    if invocation.only_prints_help:
        return
    for option in invocation.options:
        for value in option.values[:1]:
            if option.takes is Takes.JSON or _looks_like_json(description, option, value.text):
                context.read_json(value, f"`{option.written}`")
            if option.flag in description.reads and _FILE_SUFFIX.search(value.text[-8:]):
                context.use(value, Purpose.READ)
            elif option.flag in description.writes:
                context.use(value, Purpose.WRITE)
                context.make(value, is_file=bool(_FILE_SUFFIX.search(value.text[-8:])), opaque=True)
    if behaviour := BEHAVIOURS.get(description.does):
        behaviour(context, invocation)


def _looks_like_json(description: Description, option: Option, text: str) -> bool:
    """A server's flag that is not known to take JSON, given an object that is no Python literal."""
    is_untyped = option.takes in (None, Takes.TEXT) and description.does in ("serve", "ovms")
    is_object = is_untyped and text.lstrip("'").startswith("{") and ":" in text
    return is_object and "(" not in text and "{{" not in text


def _environment(context: CommandContext, description: Description) -> dict[str, str]:
    """The variables that the description asks about, as this command sees them."""
    wanted = [n[1:] for names in description.requires.values() for n in names if n[0] == "$"]
    if context.container:
        passed = context.container.invocation.values("--env")
        found = {a.text.partition("=")[0]: a.text.partition("=")[2] or UNKNOWN for a in passed}
    else:
        found = {n: context.world.variables[n].text for n in wanted if n in context.world.variables}
        found |= {assignment.name: UNKNOWN for assignment in context.command.assignments}
    return {name: found[name] for name in wanted if name in found}
