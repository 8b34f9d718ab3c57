"""The effects of a described program."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module

from runthrough.programs.arguments import literal
from runthrough.programs.effects import Access, Effects, Machine, Purpose, ReadJson, Write
from runthrough.programs.exporting import export
from runthrough.programs.invocation import Invocation, Option
from runthrough.programs.program import Program, Takes
from runthrough.programs.requesting import send_load
from runthrough.programs.serving import serve
from runthrough.programs.usage import usage_refusals

Behaviour = Callable[[Invocation, Machine], Effects]

_COMMON: dict[str, Behaviour] = {"serve": serve, "export": export, "request": send_load}
_FILE_SUFFIX = re.compile(r"\.[a-z]{2,6}$")


def effects_of(invocation: Invocation, machine: Machine) -> Effects:
    description = invocation.program
    for flag, name in description.variables.items():
        if flag not in invocation.given and (text := machine.variable(name)):
            value = literal(text, invocation.span)
            invocation.given[flag] = Option(flag, name, value, (value,), description.flags[flag])
    yield from usage_refusals(invocation, machine)
    if invocation.only_prints_help:
        return
    for option in invocation.options:
        for value in option.values[:1]:
            # Without a suffix, it may be a hub id or the thing itself.
            is_file = _FILE_SUFFIX.search(value.text[-8:]) is not None
            if option.takes is Takes.JSON or _looks_like_json(description, option, value.text):
                yield ReadJson(value, f"`{option.written}`")
            if option.flag in description.reads and is_file:
                yield Access(value, Purpose.READ)
            elif option.flag in description.writes:
                yield Access(value, Purpose.WRITE)
                yield Write(value, is_file, opaque=True)
    if description.does:
        yield from _behaviour(description.does)(invocation, machine)


@cache
def _behaviour(does: str) -> Behaviour:
    product, _, verb = does.partition("-")
    return _COMMON.get(does) or getattr(
        import_module(f"{__package__}.products.{product}"), verb or "run"
    )


def _looks_like_json(description: Program, option: Option, text: str) -> bool:
    """A server's flag that is not known to take JSON, given an object that is no Python literal."""
    is_untyped = option.takes in (None, Takes.TEXT) and description.serves
    is_object = is_untyped and text.lstrip("'").startswith("{") and ":" in text
    return is_object and "(" not in text and "{{" not in text
