"""Recognises a command that leaves the reader at a prompt inside a container.

The runner cannot type there, and what the reader would type must never run on the host instead.
"""

import re

from runthrough.pages.model import Line, Shell
from runthrough.run.results import CannotRun
from runthrough.syntax import parse_script
from runthrough.syntax.guessing import UNIX_SHELLS, program_name
from runthrough.syntax.syntax import Command

_ENGINES = ("docker", "podman")
_INTERACTIVE = re.compile(r"-[at]*i[at]*|--interactive|--stdin")
_ATTACHES = re.compile(r"(?:container )?(?:attach|start -a?ia?) ")
_SHELL_OPTIONS = ("-l", "-i", "--login")


def opens_shell(text: str, shell: Shell = Shell.BASH) -> bool:
    lines = [Line(*each) for each in enumerate(text.split("\n"), 1)]
    return any(map(is_shell_in_container, parse_script(lines, shell).commands))


def is_shell_in_container(command: Command) -> bool:
    has_input = any("<" in each.operator for each in command.redirections)
    if has_input or command.piped_from or command.here_text is not None:
        return False
    words = [word.literal or word.raw for word in command.words]
    for index, word in enumerate(words[:3]):  # `sudo -E` may come first.
        if program_name(word) in _ENGINES and _ATTACHES.match(" ".join(words[index + 1 :])):
            return True
    if {"run", "exec"}.isdisjoint(words[1:]) or not {"-d", "--detach"}.isdisjoint(words):
        return False
    if any(word in ("compose", "docker-compose") for word in words[:3]):
        return "-T" not in words and _runs_bare_shell(words)
    return any(map(_INTERACTIVE.fullmatch, words)) and _runs_bare_shell(words)


def _runs_bare_shell(words: list[str]) -> bool:
    """Tells whether the container's command or entry point is a shell that is given no script."""
    last = next(word for word in reversed(words) if word not in _SHELL_OPTIONS)
    if program_name(last) in UNIX_SHELLS:
        return True
    parts = [part for word in words for part in word.split("=", 1)]
    if "--entrypoint" not in parts[:-2]:
        return False
    entry_point, *rest = parts[parts.index("--entrypoint") + 1 :]
    has_script = "-c" in rest or last.endswith(".sh")
    return program_name(entry_point) in UNIX_SHELLS and not has_script


def cannot_type(line: int) -> CannotRun:
    return CannotRun(
        f"line {line} opens a shell in a container, where the runner cannot type; "
        "give each command to the container with `exec NAME COMMAND`, or skip those blocks"
    )
