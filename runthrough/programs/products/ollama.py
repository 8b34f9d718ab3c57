"""Ollama: one server, whose models are pulled or created by name."""

from runthrough.programs.arguments import UNKNOWN, Argument, literal, to_integer
from runthrough.programs.effects import Effects, Listen, Machine, Name, NameKind, Serve
from runthrough.programs.invocation import Invocation

_PORT = "11434"


def _port(machine: Machine) -> str:
    address = machine.variable("OLLAMA_HOST") or ""
    port = address.rstrip("/").rpartition(":")[2]
    return UNKNOWN if UNKNOWN in address else port if port.isdigit() else _PORT


def serve(invocation: Invocation, machine: Machine) -> Effects:
    yield Serve(literal(_port(machine), invocation.span))


def _gets(names: list[Argument], machine: Machine, is_fetched: bool) -> Effects:
    port = to_integer(_port(machine))
    yield Listen((port,) if port else None)
    yield from (Name(NameKind.MODEL, name, True, is_fetched, port) for name in names)


def pull(invocation: Invocation, machine: Machine) -> Effects:
    return _gets(invocation.positionals[:1], machine, is_fetched=True)


def create(invocation: Invocation, machine: Machine) -> Effects:
    return _gets(invocation.positionals[:1], machine, is_fetched=False)


def copy(invocation: Invocation, machine: Machine) -> Effects:
    yield from use(invocation, machine)
    yield from _gets(invocation.positionals[1:2], machine, is_fetched=False)


def use(invocation: Invocation, machine: Machine) -> Effects:
    return (Name(NameKind.MODEL, name) for name in invocation.positionals[:1])


def run(invocation: Invocation, machine: Machine) -> Effects:
    """It pulls a model that it lacks."""
    yield from use(invocation, machine)
    yield from pull(invocation, machine)
