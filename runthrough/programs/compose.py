"""Docker Compose: each service of the file is started as `docker run` would start it."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any

from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.effects import (
    Access,
    Certainty,
    Effects,
    Listen,
    Opaque,
    Purpose,
    Refuse,
    Run,
    StopProcesses,
)
from runthrough.programs.messages import code, listing
from runthrough.programs.tool_calls import ToolCall, Workspace
from runthrough.spelling import near_miss

_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_VARIABLE = re.compile(r"\$\{(\w+)[^{}]*\}|\$(\w+)")
_NAME_ONE, _NAME_MANY = ("exec", "run"), ("up", "logs", "stop", "start", "restart", "build", "pull")
_MOST_SERVICES = 30
Service = dict[str, Any]


def compose(call: ToolCall, workspace: Workspace) -> Effects:
    verb, named = "".join(each.text for each in call.operands[1:2]), call.operands[2:]
    # After the subcommand, `-f` means `--follow` or `--force`.
    end = call.operands[1].word.start if verb else 0
    files = [file for file in call.values("-f", "--file") if file.word.start < end]
    named += [name for name in call.values("-f") if name not in files]
    yield from (Access(file, Purpose.READ) for file in files if file.text != "-")
    if verb in ("down", "stop", "kill"):
        yield StopProcesses()
    paths = [file.text for file in files] or _FILES
    path = next((path for path in paths if workspace.sources_of(path)), "")
    services = _services(workspace.sources_of(path)[0]) if path and len(files) < 2 else None
    if services is None:
        yield Opaque()
        return
    named = [name for name in named if name.text not in ("always", "missing", "never")]  # `--pull`
    named = named[:1] if verb in _NAME_ONE else named if verb in _NAME_MANY else []
    for name in named:
        if re.fullmatch(r"[a-z][\w.-]*", name.text) and name.text not in services:
            meant = near_miss(name.text, services)
            message = f"{code(path)} has no service {code(name.text)}, only {listing(services)}"
            certainty = Certainty.SURE if meant or files else Certainty.LIKELY
            yield Refuse("unknown-name", name, message, certainty=certainty)
    if verb == "up":
        word = call.operands[1]
        for service in list(services.values())[:_MOST_SERVICES]:
            if "profiles" in service or "extends" in service or named:
                yield Listen(None)  # it may not be started, or may have more than it shows
            else:
                texts = _run_arguments(service, posixpath.dirname(path), workspace)
                yield Run([Argument(text, word.word) for text in texts])
    elif verb in _NAME_ONE:
        yield Opaque()


def _services(text: str) -> dict[str, Service] | None:
    """None unless the file lists them all."""
    import yaml  # slow, and few pages need it

    try:
        document = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        services = document["services"]
        is_whole = "include" not in document and all(isinstance(s, dict) for s in services.values())
        return dict(services) if is_whole and services else None
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _run_arguments(service: Service, folder: str, workspace: Workspace) -> Iterator[str]:
    def expanded(value: object) -> str:
        """An `.env` file or a sourced script may set any variable, so no default is trusted."""
        text = value if isinstance(value, str) else UNKNOWN
        return _VARIABLE.sub(
            lambda found: workspace.variable(found[1] or found[2]) or UNKNOWN, text
        )

    def listed(key: str) -> list[str]:
        values = service.get(key, [])
        return list(map(expanded, values)) if isinstance(values, list) else [UNKNOWN]

    yield from ("docker", "run", "--detach", "--privileged", "--volumes-from", UNKNOWN)
    yield from ("--name", expanded(service.get("container_name")))
    if "network_mode" in service or "<<" in service:
        yield from ("--network", "host" if "<<" in service else expanded(service["network_mode"]))
    for ports in listed("ports"):
        yield from ("--publish", ports)
    for volume in listed("volumes"):
        yield from ("--volume", f"./{folder}/{volume}" if volume[:1] == "." else volume)
    command = service.get("command")
    # Other services may be the only clients, and variables may stand in for any flag.
    if not service.get("ports") or service.keys() & {"entrypoint", "<<"} or not command:
        yield "service"
        return
    yield expanded(service.get("image", "service"))
    try:
        yield from shlex.split(expanded(command)) if isinstance(command, str) else listed("command")
    except ValueError:
        yield UNKNOWN
