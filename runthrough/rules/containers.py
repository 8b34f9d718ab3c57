"""Rules about containers' ports, names and devices."""

from collections.abc import Iterator

from runthrough.programs.invocation import Invocation
from runthrough.rules.registry import Fault, code, listing, route_rule
from runthrough.simulation.analysis import PageAnalysis
from runthrough.simulation.facts import Container, Server
from runthrough.simulation.world import World
from runthrough.spelling import near_miss

_DEVICE_FILES = {"GPU": ("/dev/dri", "/dev/dxg"), "NPU": ("/dev/accel",)}


def _in_containers(world: World) -> Iterator[tuple[Server, Container]]:
    for server in world.servers:
        if server.invocation and server.container:
            yield server, server.container


@route_rule("requests")
def unpublished_port(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A server in a container listens where the host cannot reach it.

    Example:
          ```bash
        - docker run -p 8000:8000 vllm/vllm-openai --model acme/chat --port 9000
        + docker run -p 8000:9000 vllm/vllm-openai --model acme/chat --port 9000
          ```
    """
    asked = {request.servers[-1] for request in world.requests if request.servers}
    for server, container in _in_containers(world):
        if server.invocation and container.ports_known and not container.shares_network:
            yield from _bound_to_itself(server.invocation, container)
            yield from _not_published(server.invocation, container, server in asked)


def _bound_to_itself(invocation: Invocation, container: Container) -> Iterator[Fault]:
    bind = invocation.role("bind")
    if bind and bind.text in ("127.0.0.1", "localhost") and container.published:
        message = f"{code(bind.text)} is the container's own loopback, which the host cannot reach"
        yield Fault(bind.line, message, container.published[0].argument.line, "bind to 0.0.0.0")


def _not_published(invocation: Invocation, container: Container, is_asked: bool) -> Iterator[Fault]:
    port, other = invocation.role_or_default("port"), invocation.role("other_port")
    inside = [published.inside for published in container.published]
    if port is None or port.integer is None or port.integer in inside:
        return
    if other and other.integer in inside and not is_asked:
        return
    listens = f"the server listens on port {port.text}"
    if inside:
        message = f"this publishes the container's port {inside[0]}, but {listens}"
        line = container.published[0].argument.line
        yield Fault(line, message, port.line, f"publish port {port.text}")
    elif not container.invocation.open_ended or is_asked:
        message, fix = (
            f"{listens}, but the container publishes none",
            f"add `-p {port.text}:{port.text}`",
        )
        yield Fault(container.invocation.line, message, port.line, fix, certain=is_asked)


@route_rule("requests")
def port_in_use(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A server starts on a port that another, still running, holds.

    Pages offer alternatives that share a port, so this looks only at servers that one block starts
    in the background, and at pages with `runthrough` front matter, which are read straight through.

    Example:
          ```bash
          vllm serve acme/chat --port 8001 &
        - vllm serve acme/coder --port 8001 &
        + vllm serve acme/coder --port 8002 &
          ```
    """
    holders: dict[int, Server] = {}
    for server in world.servers:
        invocation = server.invocation
        skipped = server.block.directive("skip") or server.block.directive("needs")
        if invocation is None or invocation.command.conditional or skipped:
            continue
        for port in server.ports or ():
            holder, holders[port] = holders.get(port), server
            if not holder or not holder.invocation or (holder.stopped_at or 1e9) <= server.line:
                continue
            together = holder.block is server.block and holder.invocation.command.terminator == "&"
            if together or (analysis.is_walkthrough and not server.block.directive("fails")):
                yield Fault(
                    server.port.line if server.port else server.line,
                    f"the server started on line {holder.line} still holds port {port}",
                    holder.line,
                    "stop that one first, or choose another port",
                    certain=together and not invocation.role("nodes"),
                )


@route_rule("requests")
def container_name(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A command names a container that was started under another name, or under none.

    Example:
          ```bash
          docker run -d --name chat-server acme/app
        - docker stop chat
        + docker stop chat-server
          ```
    """
    if any(not (server.invocation or server.container) for server in world.servers):
        return  # `docker compose`, for one, names containers of its own
    for argument, started in world.references:
        names = [container.name for container in started if container.name]
        if not started or argument.text.isupper() or "_id" in argument.text.lower():
            continue
        if argument.text in analysis.prose_text and not analysis.is_walkthrough and not names:
            continue
        line = started[-1].invocation.line
        has = f"the page has started {listing(names)}" if names else f"line {line} gives it no name"
        yield Fault(
            argument.line,
            f"no container is named {code(argument.text)}: {has}",
            line,
            f"write {code(near_miss(argument.text, names) or names[-1])}"
            if names
            else "add `--name`",
        )


@route_rule("paths")
def missing_device(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A server in a container is told to use a device that the container was not given.

    Example:
          ```bash
        - docker run -p 8000:8000 -v /srv:/srv \\
        + docker run -p 8000:8000 -v /srv:/srv --device /dev/dri \\
            openvino/model_server:latest-gpu --rest_port 8000 --target_device GPU \\
            --model_name chat --model_path /srv/chat
          ```
    """
    for server, container in _in_containers(world):
        docker = container.invocation
        given = server.invocation.role("device") if server.invocation else None
        device = given.text if given else server.model.device if server.model else None
        device = (device or "").partition(".")[0]
        if device not in _DEVICE_FILES or docker.open_ended or "--privileged" in docker.given:
            continue
        passed = [
            argument.text for argument in (*docker.values("--device"), *docker.values("--volume"))
        ]
        if "--gpus" in docker.given or any(
            t.startswith(_DEVICE_FILES[device]) or t == "/dev" for t in passed
        ):
            continue
        line = given.line if given else server.model.line if server.model else server.line
        yield Fault(
            docker.line,
            f"line {line} chooses the {device}, but the container is not given it",
            line,
            f"add `--device {_DEVICE_FILES[device][0]}`",
            certain=given is not None,
        )
