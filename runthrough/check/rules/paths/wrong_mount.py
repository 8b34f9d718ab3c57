"""A container's mounts do not agree with the paths that the page uses.

The container may mount one folder, where the page prepared another. Docker then creates the missing
folder, empty and owned by root. Its program may use a path outside all mounts, or write under one
that is read-only. Or a command on the host may use a path that exists only in the container.

Example:
      ```bash
      hf download acme/chat --local-dir models/chat
    - docker run -p 8000:8000 -v $HOME/models:/models vllm/vllm-openai --model /models/chat
    + docker run -p 8000:8000 -v $PWD/models:/models vllm/vllm-openai --model /models/chat
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.facts import Container, Mount, Purpose, Use
from runthrough.check.files import VOLUMES, Entry, display, is_under
from runthrough.check.rules.paths.absences import SYSTEM_FOLDERS
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.world import World
from runthrough.programs.arguments import HOME, START
from runthrough.programs.messages import code, listing

_MAX_MOUNTS = 100


@route_rule(ERROR)
def wrong_mount(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for use in world.uses:
        if use.block.directive("fails"):
            continue
        if use.container is None:
            yield from _container_path_on_host(analysis, world, use)
        elif use.path is None:
            yield from _outside_mounts(use, use.container)
        elif use.mount:
            yield from _other_folder_mounted(world, use, use.mount)
            yield from _read_only(use, use.mount)


def is_mount_fault(analysis: PageAnalysis, world: World, use: Use) -> bool:
    """Says whether a mount explains why the path is absent."""
    return bool(_mount_mistaken(analysis, world, use) or _prepared_instead(world, use))


def mount_is_empty(use: Use) -> bool:
    """Says whether the mounted folder itself is missing, or holds nothing."""
    if use.absence is None or use.mount is None or use.mount.host is None:
        return False
    parent = use.absence.parent
    if parent.path == use.mount.host:
        return not parent.children and not use.purpose.writes
    return not is_under(parent.path, use.mount.host)


def _other_folder_mounted(world: World, use: Use, mount: Mount) -> Iterator[Fault]:
    made = _prepared_instead(world, use)
    if made and mount.host and not mount.host.startswith(SYSTEM_FOLDERS):
        source = mount.argument.written.partition(f":{mount.target}")[0]
        kind = "the named volume " if mount.host.startswith(VOLUMES) else ""
        instead = f"line {made.line} made {code(display(made.path))}"
        message = f"this mounts {kind}{code(source)}, but {instead}"
        span = mount.argument.word.span_of(source)
        yield Fault(span, message, made, "mount the folder that was made")


def _prepared_instead(world: World, use: Use) -> Entry | None:
    """Returns the folder that would have put the path in place, had it been mounted."""
    if use.mount is None or not mount_is_empty(use):
        return None
    inner = use.seen[len(use.mount.target) :].rstrip("/")
    if use.same_name_elsewhere and inner and use.same_name_elsewhere.path.endswith(inner):
        return world.files.get(use.same_name_elsewhere.path.removesuffix(inner))
    return use.mount.same_name_elsewhere


def _read_only(use: Use, mount: Mount) -> Iterator[Fault]:
    if use.purpose.writes and mount.read_only:
        line = mount.argument.line
        message = f"this writes to {code(use.seen)}, but line {line} mounts it read-only"
        yield Fault(use, message, mount, "mount it with `:rw`")


def _outside_mounts(use: Use, container: Container) -> Iterator[Fault]:
    """The program finds no model there, and what it writes there is lost with the container."""
    mounts = [mount for mount in container.mounts if ".cache" not in mount.target]
    if use.purpose.writes:
        # With no mount, or under a relative path, the program writes only for itself.
        is_lost = bool(mounts) and not use.argument.text.startswith(".")
    elif use.purpose in (Purpose.MODEL, Purpose.DRAFT):
        is_lost = bool(mounts or use.same_name_elsewhere) or not container.invocation.open_ended
    else:
        is_lost = use.same_name_elsewhere is not None
    if not is_lost or use.seen.startswith("/tmp"):
        return
    other = mounts[0].argument if mounts else container.invocation
    has = f"mounts only {listing(m.target for m in mounts)}" if mounts else "mounts nothing there"
    effect = "is written" if use.purpose.writes else "is looked for"
    message = (
        f"{code(use.argument.written)} {effect} inside the container, but line {other.line} {has}"
    )
    yield Fault(use, message, other, "make the mount and the path agree")


def _container_path_on_host(analysis: PageAnalysis, world: World, use: Use) -> Iterator[Fault]:
    mount = _mount_mistaken(analysis, world, use)
    if mount is None or not use.block.is_commands:
        return
    folder = world.files.get(mount.host)
    is_prepared = folder is not None and folder.line < use.line
    meant = world.files.get(START + mount.target) or (folder if is_prepared else None)
    if meant or world.windows:
        mounts = (
            f"line {mount.argument.line} mounts a folder at {code(mount.target)} in the container"
        )
        message = f"{mounts}, but this command uses {code(use.argument.written)} on the host"
        fix = (
            f"start the path with {code(display(meant.path))}"
            if meant
            else "use a path of the host"
        )
        yield Fault(use, message, mount, fix, cause=(use.block, mount.target))


def _mount_mistaken(analysis: PageAnalysis, world: World, use: Use) -> Mount | None:
    """Returns the mount under whose target a path lies, if a command on the host uses that path."""
    path = use.path
    if use.container or path is None or not use.argument.text.startswith("/"):
        return None
    mounts = _mounts_of_page(analysis)
    if path.startswith((HOME, START[:2], *SYSTEM_FOLDERS)):
        return None
    if any(mount.host and is_under(path, mount.host) for mount in mounts):
        return None
    holding = [mount for mount in mounts if mount.target != "/" and is_under(path, mount.target)]
    mount = max(holding, key=lambda each: world.files.get(each.host) is not None, default=None)
    on_host = mount and world.files.get(mount.target)
    return None if on_host and not on_host.implied else mount  # The page may have made it here too.


@once_per_page
def _mounts_of_page(analysis: PageAnalysis) -> list[Mount]:
    different: dict[tuple[str | None, str], Mount] = {}
    for world in analysis.worlds:
        for container in world.containers:
            for mount in container.mounts:
                different.setdefault((mount.host, mount.target), mount)
    return list(different.values())[:_MAX_MOUNTS]
