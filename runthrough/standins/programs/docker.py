"""The stand-in for Docker's client."""

import os
import signal
import time
from contextlib import suppress

from runthrough.spelling import near_miss, words
from runthrough.standins.notes import Kind, note
from runthrough.standins.programs.containers import Container, all_containers, container_named
from runthrough.standins.programs.docker_run import docker_run, run_in
from runthrough.standins.programs.errors import CannotRun, Refusal

_ONLY_FETCH_OR_TELL = words(
    "pull build buildx tag rmi images image login logout version --version info volume network"
)
_TAKE_A_VALUE = words(
    "-e --env -u --user -w --workdir --tail -n --since --time --timeout -s --signal --format"
)


def docker(name: str, arguments: list[str]) -> None:
    note(Kind.USED, name)
    verb, *rest = (arguments[1:] if arguments[:1] == ["container"] else arguments) or ["info"]
    if verb == "run":
        docker_run(rest)
    elif verb in ("ps", "ls"):
        _list(rest)
    elif verb in ("stop", "kill", "rm"):
        _end(verb, rest)
    elif verb == "logs":
        log = container_named(_operands(verb, rest)[0]).log
        print(log.read_text("utf-8", "replace") if log.exists() else "", end="")
    elif verb == "exec":
        target, *command = _operands(verb, rest)
        container = container_named(target)
        if not container.is_running:
            raise Refusal(f"the container {target} is not running")
        run_in(container, command)
    elif verb in _ONLY_FETCH_OR_TELL:
        print(f"A stand-in for `{name} {verb}` has nothing to do.")
    elif meant := near_miss(verb, ["pull", "stop", "logs", "exec", "build"]):
        raise Refusal(f"`{verb}` is not a command; did you mean `{meant}`?")
    else:
        raise CannotRun(f"`{name} {verb}` has no stand-in")


def _operands(verb: str, arguments: list[str]) -> list[str]:
    """What follows the options."""
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        is_timeout = verb == "stop" and arguments[index] == "-t"
        index += 2 if is_timeout or arguments[index] in _TAKE_A_VALUE else 1
    if index >= len(arguments):
        raise Refusal(f"`docker {verb}` needs a container")
    return arguments[index:]


def _letters(arguments: list[str]) -> str:
    """The initials of the options: `-aq`, or `--all --quiet`."""
    options = [word for word in arguments if word.startswith("-")]
    return "".join(word[2:3] if word.startswith("--") else word[1:] for word in options)


def _list(arguments: list[str]) -> None:
    letters = _letters(arguments)
    pairs = (word.removeprefix("--filter=").partition("=") for word in arguments)
    filters = {key: value for key, equals, value in pairs if equals}
    if "q" not in letters:
        print("CONTAINER ID   IMAGE   STATUS   NAMES")
    for each in all_containers():
        matches = filters.get("name", "").strip("^/$") in each.name and each.image.startswith(
            filters.get("ancestor", "")
        )
        if matches and (each.is_running or "a" in letters):
            details = [each.image, "Up" if each.is_running else "Exited", each.name]
            print(each.id[:12], *([] if "q" in letters else details), sep="   ")


def _end(verb: str, arguments: list[str]) -> None:
    is_forced = verb == "rm" and "f" in _letters(arguments)
    for word in (word for word in _operands(verb, arguments) if not word.startswith("-")):
        try:
            container = container_named(word)
        except Refusal:
            if is_forced:
                continue
            raise
        if verb == "rm" and container.is_running and not is_forced:
            raise Refusal(f"the container {word} is running; stop it first, or use `rm -f`")
        _stop(container)
        if verb == "rm":
            container.remove()
        print(word)


def _stop(container: Container) -> None:
    with suppress(ProcessLookupError):
        while container.is_running:
            os.kill(container.pid, signal.SIGTERM)
            time.sleep(0.05)
