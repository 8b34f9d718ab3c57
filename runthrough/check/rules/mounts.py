"""Rules about the paths that a container and its host share."""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Mount, Use
from runthrough.check.files import VOLUMES, Entry, display, is_under
from runthrough.check.rules.registry import Fault, route_rule
from runthrough.check.world import World
from runthrough.pages.spans import Span
from runthrough.programs.arguments import HOME, START
from runthrough.programs.effects import Purpose
from runthrough.programs.messages import code, listing

READERS_OWN = ("/tmp", "/dev", "/etc", "/usr", "/var", "/opt", "/sys", "/proc", f"{HOME}/.")


def absent_uses(world: World, *purposes: Purpose) -> Iterator[Use]:
    for use in world.uses:
        if use.absence and use.purpose in purposes and not use.block.directive("fails"):
            yield use


def mount_mistaken(analysis: PageAnalysis, world: World, use: Use) -> Mount | None:
    """The mount in whose target a path lies, if a command on the host uses that path."""
    path = use.path
    if use.container or path is None or not use.argument.text.startswith("/"):
        return None
    if path.startswith((HOME, START[:2], *READERS_OWN)):
        return None
    if any(mount.host and is_under(path, mount.host) for mount in analysis.mounts):
        return None
    mount = next((m for m in analysis.mounts if m.target != "/" and is_under(path, m.target)), None)
    on_host = mount and world.files.get(mount.target)
    return None if on_host and not on_host.implied else mount  # the page may have made it here too


@route_rule("paths")
def container_path_on_host(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A command that runs on the host uses a path that exists only inside the container.

    Example:
          ```bash
          hf download acme/chat --local-dir models/chat
          docker run -p 8000:8000 -v $PWD/models:/models vllm/vllm-openai --model /models/chat
          ```

          Or, without a container:

          ```bash
        - vllm serve /models/chat
        + vllm serve ./models/chat
          ```
    """
    reported = set()
    for use in world.uses:
        mount = mount_mistaken(analysis, world, use)
        if mount is None or (use.block, mount.target) in reported:
            continue
        reported.add((use.block, mount.target))
        folder = world.files.get(mount.host)
        is_prepared = folder is not None and folder.line < use.line
        local = world.files.get(START + mount.target)
        line, meant = mount.argument.line, local or (folder if is_prepared else None)
        yield Fault.at(
            use,
            f"line {line} mounts a folder at {code(mount.target)} in the container, "
            f"but this command uses {code(use.argument.written)} on the host",
            mount,
            f"start the path with {code(display(meant.path))}"
            if meant
            else "use a path of the host",
            certain=use.block.is_commands and bool(meant or world.windows),
        )


@route_rule("paths")
def wrong_mount(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A container mounts one folder, but the page prepared a different one.

    Docker creates a missing folder as an empty one that root owns. So the server finds nothing in
    it, and cannot write to it.

    Example:
          ```bash
          hf download acme/chat --local-dir models/chat
        - docker run -p 8000:8000 -v $HOME/models:/models vllm/vllm-openai --model /models/chat
        + docker run -p 8000:8000 -v $PWD/models:/models vllm/vllm-openai --model /models/chat
          ```
    """
    reported = set()
    for use in absent_uses(world, Purpose.MODEL, Purpose.DRAFT, Purpose.READ, Purpose.WRITE):
        mount = use.mount
        if mount is None or mount.host is None or mount in reported or not mount_is_empty(use):
            continue
        reported.add(mount)
        if not mount.host.startswith(READERS_OWN):
            yield from _explain_mount(world, use, mount)


def _explain_mount(world: World, use: Use, mount: Mount) -> Iterator[Fault]:
    assert use.absence and use.container and mount.host
    source = code(mount.argument.written.partition(f":{mount.target}")[0])
    is_volume = mount.host.startswith(VOLUMES)
    mounts = f"this mounts {'the named volume ' if is_volume else ''}{source}"
    if made := prepared_instead(world, use):
        message = f"{mounts}, but line {made.line} made {code(display(made.path))}"
        fix = "mount the folder that was made"
        yield Fault.at(_source_of(mount), message, made, fix)
    elif use.purpose.writes and not use.container.start.is_root:
        is_new = mount.host.startswith((HOME, START)) and not use.absence.may_be_made_by
        if is_new:
            message = f"{mounts}, which no step made: Docker will, and only root may write to it"
            yield Fault.at(_source_of(mount), message, fix="make the folder first", certain=False)


def _source_of(mount: Mount) -> Span:
    return mount.argument.word.span_of(mount.argument.written.partition(f":{mount.target}")[0])


def mount_is_empty(use: Use) -> bool:
    """Whether the mounted folder itself is missing, or holds nothing."""
    if use.absence is None or use.mount is None or use.mount.host is None:
        return False
    parent = use.absence.parent
    if parent.path == use.mount.host:
        return not parent.children and not use.purpose.writes
    return not is_under(parent.path, use.mount.host)


def prepared_instead(world: World, use: Use) -> Entry | None:
    """The folder that, mounted instead, would have put the path in place."""
    assert use.mount and use.mount.host
    inner = use.seen[len(use.mount.target) :].rstrip("/")
    if use.same_name_elsewhere and inner and use.same_name_elsewhere.path.endswith(inner):
        return world.files.get(use.same_name_elsewhere.path.removesuffix(inner))
    return use.mount.same_name_elsewhere


@route_rule("paths")
def outside_mount(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A program in a container reads or writes a path that is outside all of its mounts.

    The program will not find a model there, and anything that it writes there is lost with the
    container.

    Example:
          ```bash
          hf download acme/chat --local-dir models/chat
        - docker run -p 8000:8000 -v $PWD/models:/data vllm/vllm-openai --model /models/chat
        + docker run -p 8000:8000 -v $PWD/models:/models vllm/vllm-openai --model /models/chat
          ```
    """
    for use in world.uses:
        container = use.container
        if container is None or use.path is not None:
            continue
        is_model = use.purpose in (Purpose.MODEL, Purpose.DRAFT)
        if use.seen.startswith("/tmp") or not (
            is_model or use.purpose.writes or use.same_name_elsewhere
        ):
            continue
        mounts = [mount for mount in container.mounts if ".cache" not in mount.target]
        if not mounts and container.invocation.open_ended and not use.same_name_elsewhere:
            continue
        line = mounts[0].argument.line if mounts else container.invocation.line
        has = (
            f"mounts only {listing(m.target for m in mounts)}" if mounts else "mounts nothing there"
        )
        is_scratch = use.argument.text.startswith(".") or (not mounts and _is_served(world, use))
        effect = "is written" if use.purpose.writes else "is looked for"
        yield Fault.at(
            use,
            f"{code(use.argument.written)} {effect} inside the container, but line {line} {has}",
            mounts[0] if mounts else container.invocation,
            "make the mount and the path agree",
            certain=not (use.purpose.writes and is_scratch)
            and bool(mounts or use.same_name_elsewhere or is_model),
        )


def _is_served(world: World, use: Use) -> bool:
    """A server that downloads for itself loses nothing but time when its container goes."""
    return any(server.container is use.container for server in world.servers[-200:])


@route_rule("paths")
def read_only_mount(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A program in a container writes under a mount that is read-only.

    Example:
          ```bash
        - docker run -v /srv/models:/models:ro openvino/model_server \\
        + docker run -v /srv/models:/models:rw openvino/model_server \\
            --pull --source_model acme/chat --model_repository_path /models
          ```
    """
    for use in world.uses:
        if use.purpose.writes and use.mount and use.mount.read_only:
            line = use.mount.argument.line
            message = f"this writes to {code(use.seen)}, but line {line} mounts it read-only"
            yield Fault.at(use, message, use.mount, "mount it with `:rw`")
