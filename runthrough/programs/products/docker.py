"""Docker and Podman: starting containers, and the commands that name one."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

from runthrough.programs.arguments import UNKNOWN, Argument, to_integer
from runthrough.programs.catalog import Catalog
from runthrough.programs.effects import (
    Access,
    Certainty,
    Effects,
    Machine,
    Published,
    Purpose,
    Refuse,
    StartContainer,
    StopContainer,
    UseContainer,
    Volume,
)
from runthrough.programs.invocation import Invocation, read_arguments
from runthrough.programs.messages import code
from runthrough.programs.program import Program
from runthrough.spelling import near_miss
from runthrough.syntax.guessing import UNIX_SHELLS, program_name

_VOLUME = re.compile(r"(?:((?:[A-Za-z]:[\\/])?[^:]+):)?(/[^:]*)(?::([\w,]+))?")
_MODES = re.compile(
    r"(?:(?:r[ow]|[zZUO]|cached|delegated|consistent|r?(?:shared|slave|private)|nocopy),?)*"
)
_PORTS = re.compile(
    r"(?:(?:\d+\.[\d.]+|\[[\w:]*\]):)?(?:(\d*)(?:-\d+)?:)?(\d+)(?:-(\d+))?(?:/\w+)?"
)
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_IMAGE = re.compile(r"(?:[\w.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?::\w[\w.-]*)?(?:@[\w:]+)?")
_ONLY_DOCKERS = ("--publish", "--volume", "--env", "--rm", "--gpus", "--network", "--group-add")
_DOCKERS_OWN = re.compile(r"(?:-p|--publish) \d+:\d+|(?:-v|--volume) \S+:/\w\S*|--gpus all")
_MOST_PORTS = 1000


def run(invocation: Invocation, machine: Machine) -> Effects:
    given = invocation.given
    has_unknown = invocation.open_ended or any(not option.takes for option in invocation.options)
    if not invocation.rest:
        last = invocation.options[-1] if invocation.options else None
        end = (last.values or [last])[-1] if last else invocation
        if not has_unknown:
            yield Refuse("incomplete-command", end, "this `docker run` has no image")
        return
    image, *rest = invocation.rest
    description, entrypoint = (
        machine.catalog.for_image(image.text),
        invocation.value("--entrypoint"),
    )
    if description is None:
        yield from _wrong_image(image, rest, machine.catalog, has_unknown)
        yield from _flag_after_image(rest) if not entrypoint and image.known else ()
    command = [entrypoint, *rest] if entrypoint and entrypoint.text else rest
    if description and not entrypoint:
        command = _with_program(description, image, rest, machine.catalog)
        yield from _misplaced_flags(invocation, description, rest)
    volumes, published = [], []
    for found in (*_volumes(invocation), *_ports(invocation)):
        if isinstance(found, Volume):
            volumes.append(found)
        elif isinstance(found, Published):
            published.append(found)
        else:
            yield found
    name = invocation.value("--name")
    networks = [a.text for flag in ("--network", "--net") for a in invocation.values(flag)]
    mounts = len(invocation.values("--volume") + invocation.values("--mount"))
    folder, user = invocation.value("--workdir"), invocation.value("--user")
    default_folder = description.image_folder if description and not entrypoint else None
    yield StartContainer(
        image,
        tuple(command),
        name,
        folder.text if folder else default_folder,
        tuple(volumes),
        tuple(published),
        (description.image_variables if description else {}) | _variables(invocation, machine),
        _devices(invocation),
        is_described=description is not None,
        has_own_files=not description
        or bool(entrypoint)
        or "--volumes-from" in given
        or len(volumes) < mounts,
        is_root=user is None or user.text.partition(":")[0] in ("0", "root"),
        shares_network="host" in networks,
        ports_known="--publish-all" not in given
        and ("host" in networks or not networks)
        and all(each.inside for each in published),
        detached="--detach" in given,
        opens_shell=_opens_shell(invocation, command),
    )


def _with_program(
    description: Program, image: Argument, rest: list[Argument], catalog: Catalog
) -> list[Argument]:
    """An image's program may have subcommands, each with a description of its own."""
    program = description.commands[0].split()
    has_several = sum(each.images == description.images for each in catalog.descriptions) > 1
    is_whole = has_several or catalog.for_command([program[0], *(a.text for a in rest[:3])])
    words = program[:1] if is_whole else program
    return [*map(image.with_text, words), *rest] if rest else []


def _opens_shell(invocation: Invocation, command: list[Argument]) -> bool:
    is_attached = "--interactive" in invocation.given and "--detach" not in invocation.given
    names = [
        program_name(each.text) for each in command if each.text not in ("-l", "-i", "--login")
    ]
    # With no command, an image whose ports are published more likely runs its server.
    is_served = "--publish" in invocation.given and "--workdir" not in invocation.given
    return is_attached and (len(names) == 1 and names[0] in UNIX_SHELLS if names else not is_served)


def _wrong_image(image: Argument, rest: list[Argument], catalog: Catalog, unsure: bool) -> Effects:
    known = [
        pattern.rstrip("*").partition(":")[0]
        for each in catalog.descriptions
        for pattern in each.images
    ]
    later = next(
        (a for a in rest if ":" in a.text and "/" in a.text and catalog.for_image(a.text)), None
    )
    if not image.known or (later and unsure):
        return
    name = image.text.partition(":")[0]
    if later:
        message = (
            f"{code(image.text)} is taken as the image, since it comes before {code(later.text)}"
        )
        yield Refuse("stray-argument", image, message)
    elif _IMAGE.fullmatch(image.text) and name not in known and (meant := near_miss(name, known)):
        message = f"there is no image {code(image.text)}"
        yield Refuse(
            "misspelt-program", image, message, f"write {code(meant)}", certainty=Certainty.LIKELY
        )


def _flag_after_image(rest: list[Argument]) -> Effects:
    """Of an image that nothing describes, only a value in Docker's own form gives it away."""
    for flag, value in pairwise(rest if rest and rest[0].text.startswith("-") else ()):
        if _DOCKERS_OWN.fullmatch(f"{flag.text} {value.text}"):
            message = f"{code(flag.text)} is Docker's, but stands after the image"
            yield Refuse("misplaced-flag", flag, message, "move it before the image")


def _misplaced_flags(docker: Invocation, description: Program, rest: list[Argument]) -> Effects:
    inner = Invocation(description, docker.word)
    read_arguments(inner, rest)
    for option in inner.options:
        if (
            option.takes is None
            and docker.program.aliases.get(option.written, option.written) in _ONLY_DOCKERS
        ):
            message = f"{code(option.written)} is Docker's, but stands after the image"
            yield Refuse("misplaced-flag", option, message, "move it before the image")
    for option in docker.options:
        if option.takes is None and option.written in description.flags:
            message = f"{code(option.written)} is the server's, but stands before the image"
            yield Refuse("misplaced-flag", option, message, "move it after the image")


def _volumes(invocation: Invocation) -> Iterator[Volume | Access]:
    for argument in invocation.values("--volume"):
        volume = _VOLUME.fullmatch(argument.text)
        if volume and _MODES.fullmatch(volume[3] or ""):
            yield from _volume(argument, volume[1], volume[2], "ro" in (volume[3] or "").split(","))
    for argument in invocation.values("--mount"):
        fields = dict(field.partition("=")[::2] for field in argument.text.split(","))
        source = fields.get("source") or fields.get("src")
        target = fields.get("target") or fields.get("dst") or fields.get("destination") or ""
        if source and fields.get("type") == "bind":
            yield Access(argument.with_text(source), Purpose.READ)
        yield from _volume(argument, source, target, "readonly" in fields or "ro" in fields)


def _volume(
    argument: Argument, source: str | None, target: str, read_only: bool
) -> Iterator[Volume]:
    source = source or f"anonymous-{argument.word.start}"
    is_named = _NAME.fullmatch(source) is not None
    if target.startswith("/") and UNKNOWN not in target:
        yield Volume(
            argument, source, "/" + posixpath.normpath(target).lstrip("/"), read_only, is_named
        )


def _ports(invocation: Invocation) -> Iterator[Published]:
    for argument in invocation.values("--publish"):
        ports = _PORTS.fullmatch(argument.text)
        host, inside, last = (
            (to_integer(text or "") for text in ports.groups()) if ports else [None] * 3
        )
        if inside is None or max(host or 0, inside) > 65535:
            yield Published(None, to_integer(argument.text.rpartition(":")[2]), argument)
            continue
        for offset in range(min((last or inside) - inside + 1, _MOST_PORTS)):
            yield Published(host and host + offset, inside + offset, argument)


def _variables(invocation: Invocation, machine: Machine) -> dict[str, str]:
    files = (machine.text_of(file.text) or () for file in invocation.values("--env-file"))
    rows = [line.text for lines in files for line in lines]
    pairs = (row.partition("=") for row in [*rows, *(a.text for a in invocation.values("--env"))])
    return {
        name: value if equals else machine.variable(name) or "" for name, equals, value in pairs
    }


def _devices(invocation: Invocation) -> tuple[str, ...]:
    given = invocation.given.keys()
    has_all = invocation.open_ended or given & {"--gpus", "--privileged", "--runtime"}
    named = (*invocation.values("--device"), *invocation.values("--volume"))
    return ("all",) if has_all else tuple(each.text.partition(":")[0] for each in named)


def execute(invocation: Invocation, machine: Machine) -> Effects:
    if invocation.rest:
        (name, *command), folder = invocation.rest, invocation.value("--workdir")
        opens_shell = bool(command) and _opens_shell(invocation, command)
        yield UseContainer(name, tuple(command), opens_shell, folder and folder.text)


def attach(invocation: Invocation, machine: Machine) -> Effects:
    yield from (UseContainer(name, opens_shell=True) for name in invocation.positionals[:1])


def use(invocation: Invocation, machine: Machine) -> Effects:
    opens_shell = "--interactive" in invocation.given
    yield from (UseContainer(name, opens_shell=opens_shell) for name in invocation.positionals[:1])


def stop(invocation: Invocation, machine: Machine) -> Effects:
    unknown = [invocation.word.with_text(UNKNOWN)] if invocation.open_ended else []
    for name in invocation.positionals + unknown:
        yield StopContainer(name)
