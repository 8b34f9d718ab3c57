"""The stand-in for `docker run`, for images whose program is described."""

import os
import posixpath
import re
import shlex
import time
from pathlib import Path

from runthrough.programs.description import Description
from runthrough.spelling import near_miss
from runthrough.standins.notes import settings
from runthrough.standins.programs.containers import Container, all_containers
from runthrough.standins.programs.described import run_command, run_description
from runthrough.standins.programs.disk import Disk
from runthrough.standins.programs.docker_options import DAEMON_ERROR, container_for
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.flags import Flags

_REFERENCE = re.compile(r"(?:[\w.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?::\w[\w.-]*)?(?:@[\w:]+)?")


def docker_run(arguments: list[str]) -> None:
    catalog = settings().catalog
    flags = Flags(catalog.commands["docker", "run"], arguments, to_image=True)
    flags.check(Disk())
    if "--help" in flags:
        return
    if not flags.rest:
        raise Refusal("`docker run` needs an image", DAEMON_ERROR)
    image, *words = flags.rest
    description = _description_of(image, words)
    _refuse_misplaced(flags, description, words)
    container = container_for(flags, description.image_folder)
    if "--detach" in flags and (pid := os.fork()):
        _wait_for_start(container, pid)
        return
    container.pid = os.getpid()
    container.save()
    if "--detach" in flags:
        _detach(container)
    if entrypoint := [text for text in flags.values("--entrypoint")[-1:] if text]:
        run_in(container, entrypoint + words)
    elif "--entrypoint" in flags:
        run_in(container, words)
    else:
        _run_entrypoint(description, words, container)


def run_in(container: Container, words: list[str]) -> None:
    """Runs a command that names its program."""
    name = posixpath.basename(words[0]) if words else ""
    if name in ("sh", "bash") and len(words) == 3 and not re.search(r"[;&|<>$`]", words[2]):
        run_in(container, shlex.split(words[2].replace("\\\n", " ")))
    elif name.startswith("python") and words[1:2] == ["-m"]:
        run_in(container, words[2:])
    elif name in settings().catalog.programs:
        run_command([name, *words[1:]], container)
    else:
        raise CannotRun(f"`{name}` has no stand-in in a container")


def _description_of(image: str, words: list[str]) -> Description:
    catalog = settings().catalog
    if not _REFERENCE.fullmatch(image):
        raise Refusal(f"`{image}` stands where the image should, and is not one", DAEMON_ERROR)
    if description := catalog.for_image(image):
        return description
    if meant := next((word for word in words if "/" in word and catalog.for_image(word)), None):
        raise Refusal(
            f"`{image}` is taken as the image, since it comes before {meant}", DAEMON_ERROR
        )
    known = [pattern.rstrip("*") for each in catalog.descriptions for pattern in each.images]
    if meant := near_miss(image.partition(":")[0], known):
        raise Refusal(f"there is no image `{image}`; did you mean `{meant}`?", DAEMON_ERROR)
    raise CannotRun(f"the image {image} has no stand-in")


def _refuse_misplaced(flags: Flags, description: Description, words: list[str]) -> None:
    for option in flags.options:
        if option.takes is None and option.written in description.flags:
            raise Refusal(f"unknown flag `{option.written}` before the image", DAEMON_ERROR)
    for option in Flags(description, words).options if "--entrypoint" not in flags else ():
        flag = flags.description.aliases.get(option.written, option.written)
        if option.takes is None and flag in ("--publish", "--volume", "--env", "--rm", "--gpus"):
            raise Refusal(f"`{option.written}` is Docker's, but stands after the image")


def _run_entrypoint(description: Description, words: list[str], container: Container) -> None:
    """An image's program may have subcommands, each with a description of its own."""
    catalog = settings().catalog
    program = description.commands[0].split()[0]
    found = catalog.for_command([program, *words])
    if found and found[1] > 1 and found[0].images == description.images:
        run_command([program, *words], container)
    elif sum(each.images == description.images for each in catalog.descriptions) > 1:
        raise Refusal(f"{program} has no command `{' '.join(words[:1])}`")
    else:
        run_description(description, words, container)


def _detach(container: Container) -> None:
    os.setsid()
    with container.log.open("ab") as log, Path(os.devnull).open("rb") as nothing:
        for descriptor, file in enumerate([nothing, log, log]):
            os.dup2(file.fileno(), descriptor)


def _wait_for_start(container: Container, pid: int) -> None:
    """Docker would return at once. Waiting puts a failure on the line that caused it."""
    while not any(each.id == container.id and each.listening for each in all_containers()):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended and status:
            cause = container.log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise SystemExit(f"the container exited: {cause.partition(': ')[2]}")
        if ended:
            break
        time.sleep(0.02)
    print(container.id)
