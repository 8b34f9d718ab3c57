"""Docker Compose starts each service of its file as `docker run` would."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any

from runthrough.check.behaviours.builtins import kill
from runthrough.check.behaviours.undescribed import run_tool
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call
from runthrough.programs.arguments import UNKNOWN, read_yaml

_USUAL_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_VARIABLE = re.compile(r"\$\{(\w+)[^{}]*\}|\$(\w+)")
_MAX_SERVICES = 30
Service = dict[str, Any]


def compose(context: CommandContext, call: Call) -> None:
    verb = call.rest[0].text if call.rest else ""
    if verb in ("down", "stop", "kill"):
        kill(context, call)
        return
    if verb in ("logs", "ps", "pull", "build", "config"):
        return
    files = [file.text for file in call.values("-f", "--file")]
    path = next((path for path in files or _USUAL_FILES if context.text_of(path)), "")
    starts_all = verb == "up" and all(word.text.startswith("-") for word in call.rest[1:])
    services = _services(context.text_of(path) or "") if starts_all and len(files) < 2 else []
    if not services:
        run_tool(context, call)
    for service in services:
        if "profiles" in service or "extends" in service:
            context.listen()  # It may not be started, or may have more than it shows.
        else:
            texts = _run_command(context, service, posixpath.dirname(path))
            context.run([call.rest[0].with_text(text) for text in texts])


def _services(text: str) -> list[Service]:
    """Returns no service unless the file lists them all."""
    document = read_yaml(text) if text else None
    if not document or "include" in document or not isinstance(document.get("services"), dict):
        return []
    services = list(document["services"].values())
    is_whole = len(services) <= _MAX_SERVICES and all(isinstance(each, dict) for each in services)
    return services if is_whole else []


def _run_command(context: CommandContext, service: Service, folder: str) -> Iterator[str]:
    def expanded(value: object) -> str:
        """An `.env` file or a sourced script may set any variable, so no default is trusted."""
        text = value if isinstance(value, str) else UNKNOWN
        return _VARIABLE.sub(lambda found: context.variable(found[1] or found[2]) or UNKNOWN, text)

    def listed(key: str) -> list[str]:
        values = service.get(key, [])
        return list(map(expanded, values)) if isinstance(values, list) else [UNKNOWN]

    yield from ("docker", "run", "--detach", "--volumes-from", UNKNOWN, "--env-file", UNKNOWN)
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
