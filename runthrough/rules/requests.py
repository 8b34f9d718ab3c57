"""Rules about where a request goes: its port, endpoint and model name."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from runthrough.pages.spans import Line
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.description import Description
from runthrough.rules.registry import Fault, code, listing, route_rule
from runthrough.rules.targets import (
    RequestTarget,
    expects_failure,
    expects_not_found,
    request_targets,
)
from runthrough.simulation.analysis import PageAnalysis, once_per_page
from runthrough.simulation.facts import Request, Server
from runthrough.simulation.world import World
from runthrough.spelling import near_miss

_API_PATH = re.compile(r"/v\d(?:/|$)|/(?:health|metrics|tokenize|chat/|completions)")
_TASK_ENDPOINTS = {
    "completions": "text_generation",
    "embeddings": "embeddings",
    "rerank": "rerank",
    "generations": "image_generation",
}


@route_rule("requests")
def model_name(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request names a model that no running server has.

    The servers of the nearest section that has any are the ones that count. If only a server from
    another section has the name, this is a warning.

    Example:
          ```bash
          vllm serve acme/chat --served-model-name helpdesk &
        - curl localhost:8000/v1/completions --json '{"model": "acme/chat", "prompt": "Hi"}'
        + curl localhost:8000/v1/completions --json '{"model": "helpdesk", "prompt": "Hi"}'
          ```
    """
    for target in request_targets(analysis, world):
        request, servers = target.request, target.addressed
        name = None if expects_not_found(request.block) else request.model
        if not name or not servers or servers[-1].models is None or _serves(servers, name):
            continue
        last = servers[-1].models
        others = [server for server in target.running if server not in servers]
        elsewhere = _serves(target.listening(others), name)
        beside = servers[-1].block.section is request.block.section or len(servers) == 1
        unsure = any(server.models is None for server in servers) or (elsewhere and not beside)
        close = near_miss(name, last) or next((n for n in last if _same_leaf(n, name)), None)
        meant = close or next(iter(last), "")
        offered = [close] if close else [n for s in reversed(servers) for n in s.models or ()]
        if meant:
            yield Fault(
                request.model_line,
                f"this asks for {code(name)}, but the server on line {servers[-1].line} "
                f"{'has' if len(servers) == 1 or close else 'and those near it have'} "
                f"{listing(offered)}",
                last[meant].line,
                f"ask for {code(meant)}, or serve the model under this name",
                certain=not unsure and (not request.guessed or bool(close)),
            )


def _serves(servers: list[Server], name: str) -> bool:
    return any(name in server.models for server in servers if server.models)


def _same_leaf(first: str, second: str) -> bool:
    return first.rpartition("/")[2] == second.rpartition("/")[2]


@route_rule("requests")
def wrong_port(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request goes to a port on which no running server can be reached.

    Example:
          ```bash
          docker run -d -p 9000:8000 vllm/vllm-openai --model acme/chat
        - curl localhost:8000/v1/models
        + curl localhost:9000/v1/models
          ```
    """
    for target in request_targets(analysis, world):
        request, server = target.request, target.nearest[-1]
        is_api = request.model or _API_PATH.match(request.path or "")
        if not is_api or target.listening(target.nearest) or _reaches_another(target):
            continue
        described = [server for server in target.nearest if server.invocation]
        if not described:
            continue
        server = described[-1]
        line = _port_line(server)
        goes = f"this goes to port {request.port}, but the server on line {line}"
        if not server.ports:
            yield Fault(request.line, f"{goes} has no HTTP port", line, "give the server a port")
            continue
        is_published = server.container and server.container.published
        message = f"{goes} {'is published on' if is_published else 'listens on'} {server.ports[0]}"
        fix = f"send it to port {server.ports[0]}"
        lines = analysis.page.lines
        asked = Line(request.line, lines[request.line - 1]).span_of(str(request.port))
        served = Line(line, lines[line - 1]).span_of(str(server.ports[0]))
        yield Fault.at(asked, message, served, fix, certain=not _may_be_proxied(analysis, request))


def _may_be_proxied(analysis: PageAnalysis, request: Request) -> bool:
    unknown = (s for s in request.servers if not s.invocation and not s.container and not s.ports)
    return any(unknown) or request.port in _ports_of_proxies(analysis)


@once_per_page
def _ports_of_proxies(analysis: PageAnalysis) -> set[int]:
    mentions = re.findall(r"(?i)(?:proxy|router|forward)[^.]{0,200}", analysis.prose_text)
    return {int(number) for number in re.findall(r"\b\d{2,5}\b", " ".join(mentions))}


def _reaches_another(target: RequestTarget) -> bool:
    """Whether a server from an earlier section can answer, and better than the nearest could."""
    name = target.request.model
    earlier = target.listening(target.running)
    if name and _serves(target.nearest, name) and all(s.models is not None for s in earlier):
        return _serves(earlier, name)
    return bool(earlier)


def _port_line(server: Server) -> int:
    if server.container and server.container.published:
        return server.container.published[0].argument.line
    return server.port.line if server.port else server.line


@route_rule("requests")
def no_server(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request is sent after its server was stopped, or before it is started.

    On a page with `runthrough` front matter, which is read from top to bottom, this is an error.

    Example:
          ```bash
          docker run -d --name chat -p 8000:8000 vllm/vllm-openai --model acme/chat
        - docker stop chat
          curl localhost:8000/v1/models
        + docker stop chat
          ```
    """
    in_order = analysis.is_walkthrough
    for request in world.requests:
        if expects_failure(request.block) or not _API_PATH.match(request.path or ""):
            continue
        stops = [server.stopped_at or request.start_line + 1 for server in request.servers]
        if stops and max(stops) <= request.start_line:
            message = f"line {max(stops)} has stopped the server that this request is for"
            yield Fault(request.line, message, max(stops), "start it again", certain=in_order)
        elif in_order and not stops:
            later = world.servers[0].line if world.servers else None
            yield Fault(request.line, "no step has started a server yet", later)
        else:
            continue
        return


@route_rule("requests")
def wrong_endpoint(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request goes to a path that the server does not offer, or that does not suit its body.

    An unknown path is an error when it is a known one under the wrong prefix, or a near miss.

    Example:
          ```bash
          vllm serve acme/chat &
        - curl localhost:8000/v3/models
        + curl localhost:8000/v1/models
          ```
    """
    for target in request_targets(analysis, world):
        request, servers = target.request, target.addressed
        path = (request.path or "").rstrip("/")
        if expects_not_found(request.block):
            continue
        if not path or not servers or not all(server.invocation for server in servers):
            continue
        descriptions = [s.invocation.description for s in servers if s.invocation]
        if any(_offers(description, path, request.guessed) for description in set(descriptions)):
            if not expects_failure(request.block):
                yield from _unsuited_body(request, path)
                yield from _unsuited_task(request, path, servers)
            continue
        server, description = servers[-1], descriptions[-1]
        meant = _endpoint_meant(description, path)
        if meant or description.complete or path in description.server.absent_endpoints:
            yield Fault(
                request.line,
                f"{description.name}, started on line {server.line}, does not offer {code(path)}",
                server.line,
                f"use {code(meant)}" if meant else "",
            )


def _offers(description: Description, path: str, may_be_base: bool) -> bool:
    endpoints = description.server.paths
    if not endpoints or path in endpoints or (may_be_base and path in description.server.prefixes):
        return True
    return any(fnmatchcase(path, endpoint) for endpoint in endpoints if "*" in endpoint)


def _endpoint_meant(description: Description, path: str) -> str | None:
    endpoints = description.server.paths
    bare = re.sub(r"^(?:/+v\d+)+", "", path).replace("//", "/")
    if not bare:
        return description.server.prefixes[0] if description.server.prefixes else None
    for endpoint in endpoints:
        if fnmatchcase(bare, re.sub(r"^(?:/v\d+)+", "", endpoint)):
            return endpoint.replace("*", "NAME")
    return near_miss(path, endpoints)


def _unsuited_body(request: Request, path: str) -> Iterator[Fault]:
    """Chat and text completions are easily swapped."""
    if not path.endswith("/completions"):
        return
    is_chat = path.endswith("/chat/completions")
    backend = request.invocation.role("backend") if request.invocation else None
    wanted, other = ("messages", "prompt") if is_chat else ("prompt", "messages")
    if backend and backend.text in (("openai", "vllm") if is_chat else ("openai-chat",)):
        message = f"the {code(backend.text)} backend cannot use {code(path)}"
        yield Fault(backend.line, message, fix="make the backend and the endpoint agree")
    elif other in request.body and wanted not in request.body and UNKNOWN not in request.body:
        message = f"{code(path)} takes {code(wanted)}, but this sends {code(other)}"
        yield Fault(request.line_of(other), message, request.line, "use the other endpoint")


def _unsuited_task(request: Request, path: str, servers: list[Server]) -> Iterator[Fault]:
    needed, name = _TASK_ENDPOINTS.get(path.rpartition("/")[2]), request.model or ""
    listed = [server.models[name] for server in servers if server.models and name in server.models]
    tasks = [entry.model.task if entry.model else None for entry in listed]
    if needed and tasks and all(task and not task.startswith(needed) for task in tasks):
        message = f"{code(path)} is for {code(needed)}, but this model is for {listing(tasks)}"
        yield Fault(request.line, message, listed[-1].line)
