"""The stand-in for Docker's client."""

import os
import signal
import time
from contextlib import nullcontext, suppress

from runthrough.programs.behaviours import effects_of
from runthrough.programs.effects import StartContainer, StopContainer, UseContainer
from runthrough.spelling import near_miss, words
from runthrough.standins.notes import Kind, note, settings
from runthrough.standins.programs.containers import Container, all_containers, container_named
from runthrough.standins.programs.described import invocation_of
from runthrough.standins.programs.docker_run import run_in, start_container
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.machines import Host
from runthrough.standins.programs.performing import perform

_ONLY_FETCH_OR_TELL = words(
    "pull build buildx tag rmi images image login logout version --version info volume network"
)


def docker(name: str, arguments: list[str]) -> None:
    note(Kind.USED, name)
    verb, *rest = (arguments[1:] if arguments[:1] == ["container"] else arguments) or ["info"]
    found = settings().catalog.for_command([name, verb])
    if found and verb not in ("start", "restart", "attach"):
        invocation = invocation_of(found[0], rest)
        for effect in effects_of(invocation, Host()):
            if isinstance(effect, StartContainer):
                start_container(effect)
            elif isinstance(effect, UseContainer):
                _use(effect)
            elif isinstance(effect, StopContainer):
                _end(effect)
            else:
                perform(effect, invocation, Host())
    elif verb in ("ps", "ls"):
        _list(rest)
    elif verb in _ONLY_FETCH_OR_TELL:
        print(f"A stand-in for `{name} {verb}` has nothing to do.")
    elif meant := near_miss(verb, ["pull", "stop", "logs", "exec", "build"]):
        raise Refusal(f"`{verb}` is not a command; did you mean `{meant}`?")
    else:
        raise CannotRun(f"`{name} {verb}` has no stand-in")


def _use(use: UseContainer) -> None:
    container = container_named(use.name.text)
    if not use.command:
        print(container.log.read_text("utf-8", "replace") if container.log.exists() else "", end="")
    elif not container.is_running:
        raise Refusal(f"the container {use.name.text} is not running")
    else:
        container.folder = use.folder or container.folder
        run_in(container, [argument.text for argument in use.command])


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
        matches = filters.get("name", "").strip(
            "^/$"
        ) in each.name and each.start.image.text.startswith(filters.get("ancestor", ""))
        if matches and (each.is_running or "a" in letters):
            details = [each.start.image.text, "Up" if each.is_running else "Exited", each.name]
            print(each.id[:12], *([] if "q" in letters else details), sep="   ")


def _end(stop: StopContainer) -> None:
    name = stop.name.text
    with suppress(Refusal) if stop.forced else nullcontext():
        container = container_named(name)
        if stop.removes and container.is_running and not stop.forced:
            raise Refusal(f"the container {name} is running; stop it first, or use `rm -f`")
        _stop(container)
        if stop.removes:
            container.remove()
        print(name)


def _stop(container: Container) -> None:
    with suppress(ProcessLookupError):
        while container.is_running:
            os.kill(container.pid, signal.SIGTERM)
            time.sleep(0.05)
