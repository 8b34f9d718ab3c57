"""Rules about containers' ports, names and devices."""

import re
from collections.abc import Iterator
from itertools import pairwise

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call, Container, Server
from runthrough.check.rules.registry import Fault, route_rule
from runthrough.check.world import World
from runthrough.programs.messages import code, listing
from runthrough.spelling import near_miss


def _in_containers(world: World) -> Iterator[tuple[Server, Container]]:
    for server in world.servers:
        if server.invocation and server.container:
            yield server, server.container


@route_rule("requests")
def unpublished_port(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A server in a container listens on a port or an address that the host cannot reach.

    Example:
          ```bash
        - docker run -p 8000:8000 vllm/vllm-openai --model acme/chat --port 9000
        + docker run -p 8000:9000 vllm/vllm-openai --model acme/chat --port 9000
          ```
    """
    asked = {r.servers[-1] for r in world.requests if r.servers and not r.container}
    for container in (each for each in world.containers if not each.start.is_described):
        yield from _bound_by_convention(container)
    for server, container in _in_containers(world):
        if server.invocation and container.start.ports_known and not container.start.shares_network:
            yield from _bound_to_itself(server.invocation, container)
            yield from _not_published(server.invocation, container, server in asked)


def _bound_by_convention(container: Container) -> Iterator[Fault]:
    """A program that is given the published port is taken to bind to the `--host` beside it."""
    start = container.start
    given = {flag.text: value for flag, value in pairwise(start.command)}
    host, port = given.get("--host"), given.get("--port")
    is_published = port and any(each.inside == port.integer for each in start.published)
    if (
        host
        and host.text in ("127.0.0.1", "localhost")
        and is_published
        and not start.shares_network
    ):
        message = f"{code(host.text)} is the container's own loopback, which the host cannot reach"
        yield Fault.at(host, message, start.published[0].argument, "bind to 0.0.0.0", certain=False)


def _bound_to_itself(invocation: Call, container: Container) -> Iterator[Fault]:
    bind = invocation.role_or_default("bind")
    if bind and bind.text in ("127.0.0.1", "localhost") and container.start.published:
        message = f"{code(bind.text)} is the container's own loopback, which the host cannot reach"
        yield Fault.at(bind, message, container.start.published[0].argument, "bind to 0.0.0.0")


def _not_published(invocation: Call, container: Container, is_asked: bool) -> Iterator[Fault]:
    port, other = invocation.role_or_default("port"), invocation.role("other_port")
    inside = [published.inside for published in container.start.published]
    if port is None or port.integer is None or port.integer in inside:
        return
    if other and other.integer in inside and not is_asked:
        return
    listens = f"the server listens on port {port.text}"
    if invocation.command is not container.invocation.command and not is_asked:
        return  # it may be used from inside alone
    if inside:
        message = f"this publishes the container's port {inside[0]}, but {listens}"
        yield Fault.at(
            container.start.published[0].argument, message, port, f"publish port {port.text}"
        )
    elif is_asked or not (container.invocation.open_ended or container.start.opens_shell):
        message, fix = (
            f"{listens}, but the container publishes none",
            f"add `-p {port.text}:{port.text}`",
        )
        is_sure = is_asked and invocation.command is container.invocation.command
        yield Fault.at(container.invocation, message, port, fix, certain=is_sure)


@route_rule("requests")
def port_in_use(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A server starts on a port that another server is still using.

    Usually, `check` assumes that servers on the same port are alternatives, and that the reader
    starts only one. It reports them if a single block starts them in the background. It also
    reports them on a page with `runthrough` front matter, since such a page must say where each
    server stops.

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
            if (
                not holder
                or not holder.invocation
                or (holder.stopped_at or holder.may_stop_at or 1e9) <= server.line
            ):
                continue
            together = holder.block is server.block and holder.invocation.command.terminator == "&"
            if together or (analysis.is_walkthrough and not server.block.directive("fails")):
                yield Fault.at(
                    server.serve.port or server,
                    f"the server started on line {holder.line} still holds port {port}",
                    holder,
                    "stop that one first, or choose another port",
                    certain=together and not invocation.role("nodes"),
                )


@route_rule("requests")
def container_name(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A command refers to a container that was started under a different name, or with none.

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
        names = [container.start.name.text for container in started if container.start.name]
        if not started or argument.text.isupper() or "_id" in argument.text.lower():
            continue
        if argument.text in analysis.prose_text and not analysis.is_walkthrough and not names:
            continue
        line = started[-1].invocation.line
        is_blank = re.fullmatch(r"[0-9a-f]{6,}|(?:your|my).*|container.?name", argument.text)
        is_beside = (block := analysis.block_at(argument.line)) and block.section.line < line
        has = f"the page has started {listing(names)}" if names else f"line {line} gives it no name"
        yield Fault.at(
            argument,
            f"no container is named {code(argument.text)}: {has}",
            line,
            f"write {code(near_miss(argument.text, names) or names[-1])}"
            if names
            else "add `--name`",
            certain=analysis.is_walkthrough or (not is_blank and bool(names or is_beside)),
            cause=argument.text,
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
        given = server.invocation.role("device") if server.invocation else None
        device = given.text if given else (server.model and server.model.device) or ""
        if file := container.start.lacks_device(device):
            chosen = given or server.model or server
            message = f"line {chosen.line} chooses the {device}, but the container is not given it"
            fix = "add `--gpus all`" if "nvidia" in file else f"add `--device {file}`"
            yield Fault.at(container.invocation, message, chosen, fix, certain=given is not None)
