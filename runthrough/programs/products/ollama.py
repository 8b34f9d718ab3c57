"""Ollama: one server, whose models are pulled or created by name."""

import posixpath
import re
from collections.abc import Generator

from runthrough.pages.spans import Line
from runthrough.programs.arguments import UNKNOWN, Argument, literal, to_integer
from runthrough.programs.effects import (
    Effect,
    Effects,
    Listen,
    Machine,
    Name,
    NameKind,
    Refuse,
    Serve,
)
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Draft, method_named_by

_PORT = "11434"
_INSTRUCTION = re.compile(r"""\s*(from|draft)\s+"?([^\s"]+)""", re.IGNORECASE)


def _port(machine: Machine) -> str:
    address = machine.variable("OLLAMA_HOST") or ""
    port = address.rstrip("/").rpartition(":")[2]
    return UNKNOWN if UNKNOWN in address else port if port.isdigit() else _PORT


def serve(invocation: Invocation, machine: Machine) -> Effects:
    yield Serve(literal(_port(machine), invocation.span))


def _gets(
    names: list[Argument], machine: Machine, is_fetched: bool, serve: Serve | None = None
) -> Effects:
    port = to_integer(_port(machine))
    yield Listen((port,) if port else None, serve or Serve(None))
    yield from (Name(NameKind.MODEL, name, True, is_fetched, port) for name in names)


def pull(invocation: Invocation, machine: Machine) -> Effects:
    return _gets(invocation.positionals[:1], machine, is_fetched=True)


def create(invocation: Invocation, machine: Machine) -> Effects:
    file = invocation.value("--file")
    lines = machine.text_of(file.text if file else "Modelfile")
    serve = (yield from _read_modelfile(invocation, lines)) if lines else None
    yield from _gets(invocation.positionals[:1], machine, is_fetched=False, serve=serve)


def _read_modelfile(invocation: Invocation, lines: list[Line]) -> Generator[Effect, None, Serve]:
    """A draft is named by `DRAFT`. Without one, `draft_num_predict` turns on the model's own."""
    given = {
        found[1].upper(): literal(found[2], line.span_of(found[2]))
        for line in lines
        if (found := _INSTRUCTION.match(line.text))
    }
    base, draft = given.get("FROM"), given.get("DRAFT")
    if draft is None:
        if option := invocation.given.get("--draft-quantize"):
            message = "`--draft-quantize` needs a `DRAFT` in the Modelfile"
            yield Refuse("incomplete-command", option, message, "name the draft there")
        # A model from the registry may bring its own.
        is_local = base is not None and base.text.startswith((".", "/"))
        is_on = any("draft_num_predict" in line.text for line in lines)
        return Serve(None, draft_known=is_local and not is_on)
    if base and posixpath.normpath(base.text) == posixpath.normpath(draft.text) and draft.known:
        yield Refuse("wrong-draft", draft, "`DRAFT` names the model itself", "name its draft", base)
    elif re.fullmatch(r"[\w./-]{2,}:[\w.-]+", draft.text):
        message = "`DRAFT` takes a file or a folder, and not the name of a pulled model"
        yield Refuse("wrong-draft", draft, message, "give the draft's path")
    loaded = Draft(method_named_by(draft.text), draft.text, draft.span)
    return Serve(None, draft=loaded, draft_known=True)


def copy(invocation: Invocation, machine: Machine) -> Effects:
    yield from use(invocation, machine)
    yield from _gets(invocation.positionals[1:2], machine, is_fetched=False)


def use(invocation: Invocation, machine: Machine) -> Effects:
    return (Name(NameKind.MODEL, name) for name in invocation.positionals[:1])


def run(invocation: Invocation, machine: Machine) -> Effects:
    """It pulls a model that it lacks."""
    yield from use(invocation, machine)
    yield from pull(invocation, machine)
