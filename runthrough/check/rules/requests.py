"""Rules about where a request goes: its port, endpoint and model name."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.facts import Request, Server
from runthrough.check.rules.evidence import odd_models, odd_ports
from runthrough.check.rules.registry import Fault, refusals, route_rule
from runthrough.check.rules.targets import (
    expects_failure,
    expects_not_found,
    request_targets,
)
from runthrough.check.world import World
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.bodies import task_fault
from runthrough.programs.description import Description
from runthrough.programs.messages import code, listing
from runthrough.spelling import near_miss

_LENGTHS = ("input_length", "output_length")
_API_PATH = re.compile(r"/v\d(?:/|$)|/(?:health|metrics|tokenize|chat/|completions)")


@route_rule("requests")
def model_name(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request names a model that no running server serves.

    If a server in another section serves that name, this is only a warning.

    Example:
          ```bash
          vllm serve acme/chat --served-model-name helpdesk &
        - curl localhost:8000/v1/completions --json '{"model": "acme/chat", "prompt": "Hi"}'
        + curl localhost:8000/v1/completions --json '{"model": "helpdesk", "prompt": "Hi"}'
          ```
    """
    yield from odd_models(analysis, world)
    for request, running, servers in request_targets(analysis, world):
        name = None if expects_not_found(request.block) else request.model
        if not name or not servers or not servers[-1].models or _serves(servers, name):
            continue
        if _serves(running, name):
            continue  # it is the port that is wrong
        if _is_loaded_by_request(world, request):
            continue
        server, offered = servers[-1], servers[-1].models
        unsure = _may_mean_another(analysis, world, request, server) or not all(
            s.models for s in servers
        )
        close = near_miss(name, offered) or next((n for n in offered if _same_leaf(n, name)), None)
        meant = close or next(iter(offered))
        yield Fault.at(
            request.model_span,
            f"this asks for {code(name)}, but the server on line {server.line} has "
            f"{listing([close] if close else offered)}",
            offered[meant],
            f"ask for {code(meant)}, or serve the model under this name",
            certain=not unsure and (not request.guessed or bool(close)),
            cause=(server.span, name) if close or analysis.is_walkthrough else None,
        )


def _is_loaded_by_request(world: World, request: Request) -> bool:
    """An adapter, say, that an earlier request gave its name."""
    earlier = (each for each in world.requests[:200] if each.line < request.line)
    loads = (each.body for each in earlier if each.body and "load" in (each.path or ""))
    return any(request.model in body.values() for body in loads)


def _may_mean_another(
    analysis: PageAnalysis, world: World, request: Request, server: Server
) -> bool:
    """Whether some other server has the name, and this is not plainly the request's own."""
    alike = (each for each in analysis.worlds if each.windows == world.windows)
    earlier = [s for each in alike for s in each.servers[-200:] if s.line < request.line]
    section = next(each for each in request.block.section.lineage() if each.line < server.line)
    rivals = {s.line for s in earlier if s.line > section.line}
    is_own = server.block.section is request.block.section or len(rivals) == 1
    return _serves(earlier, request.model or "") and not (is_own or analysis.is_walkthrough)


def _serves(servers: list[Server], name: str) -> bool:
    return any(name in server.models for server in servers if server.models)


def _same_leaf(first: str, second: str) -> bool:
    return first.rpartition("/")[2] == second.rpartition("/")[2]


@route_rule("requests")
def wrong_port(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request goes to a port on which no running server can be reached.

    If the server has no description, this is only a warning. `check` then gives it for a likely
    typo of the page's usual port, for a container's internal port, and for a request that does not
    use the port that its server was just given.

    Example:
          ```bash
          docker run -d -p 9000:8000 vllm/vllm-openai --model acme/chat
        - curl localhost:8000/v1/models
        + curl localhost:9000/v1/models
          ```
    """
    yield from odd_ports(analysis, world)
    for request, running, addressed in request_targets(analysis, world):
        described = [server for server in running if server.invocation]
        serving = [server for server in described if _serves([server], request.model or "")]
        is_answered = any(s.models is None or s in serving or not serving for s in addressed)
        if (
            is_answered
            or not described
            or not (request.model or _API_PATH.match(request.path or ""))
        ):
            continue
        server, asked = (serving or described)[-1], request.url.span_of(str(request.port))
        place, port = server.port_span, server.ports[0] if server.ports else None
        how = (
            "is published on"
            if server.container and server.container.start.published
            else "listens on"
        )
        if request.container and server.container is request.container and server.serve.port:
            place, port, how = server.serve.port.span, server.serve.port.integer, "listens on"
        goes = f"this goes to port {request.port}, but the server on line {place.page_line}"
        message, fix = f"{goes} {how} {port}", f"send it to port {port}"
        if port is None:
            message, fix = f"{goes} has no HTTP port", "give the server a port"
        is_sure = not _may_be_proxied(analysis, request) and bool(serving or not request.guessed)
        yield Fault.at(asked, message, place, fix, certain=is_sure, cause=(place, request.port))


def _may_be_proxied(analysis: PageAnalysis, request: Request) -> bool:
    unknown = (s for s in request.servers if not s.invocation and not s.container and not s.ports)
    return any(unknown) or request.port in _ports_of_proxies(analysis)


@once_per_page
def _ports_of_proxies(analysis: PageAnalysis) -> set[int]:
    mentions = re.findall(r"(?i)(?:proxy|router|forward)[^.]{0,200}", analysis.prose_text)
    return {int(number) for number in re.findall(r"\b\d{2,5}\b", " ".join(mentions))}


@route_rule("requests")
def no_server(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request is sent after its server was stopped, or before it is started.

    On a page with `runthrough` front matter this is an error, since such a page is run from top to
    bottom.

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
            yield Fault.at(request, message, max(stops), "start it again", certain=in_order)
        elif in_order and not stops:
            later = world.servers[0].line if world.servers else None
            yield Fault.at(request, "no step has started a server yet", later)
        else:
            continue
        return


@route_rule("requests")
def context_too_short(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A benchmark's requests are longer than the context that the server was given.

    Example:
          ```bash
        - vllm serve acme/chat --max-model-len 4096 &
        + vllm serve acme/chat --max-model-len 16384 &
          vllm bench serve --model acme/chat --random-input-len 8000 --random-output-len 1000
          ```
    """
    for request, _, servers in request_targets(analysis, world):
        client, server = request.invocation, servers[-1].invocation if servers else None
        if not (client and server and len(servers) == 1) or expects_failure(request.block):
            continue
        limit, prompt, reply = server.role("context_length"), *map(client.role, _LENGTHS)
        if not (limit and limit.integer and prompt and prompt.integer):
            continue
        total = prompt.integer + ((reply and reply.integer) or 0)
        if total > limit.integer:
            message = (
                f"each request takes {total} tokens, but line {limit.line} allows {limit.text}"
            )
            fix = "raise the server's limit, or shorten the requests"
            yield Fault.at(prompt, message, limit, fix, certain=prompt.integer > limit.integer)


@route_rule("requests")
def wrong_endpoint(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request goes to a path that the server does not have, or that does not suit its body.

    An unknown path is an error if it is a known path under the wrong prefix, or looks like a typo
    of one.

    Example:
          ```bash
          vllm serve acme/chat &
        - curl localhost:8000/v3/models
        + curl localhost:8000/v1/models
          ```
    """
    yield from refusals(world, "wrong-endpoint")
    for request, _, servers in request_targets(analysis, world):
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
            yield Fault.at(
                request.url.span_of(path),
                f"{description.name}, started on line {server.line}, does not offer {code(path)}",
                server,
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
    wanted, other = ("messages", "prompt") if is_chat else ("prompt", "messages")
    if other in request.body and wanted not in request.body and UNKNOWN not in request.body:
        message = f"{code(path)} takes {code(wanted)}, but this sends {code(other)}"
        yield Fault.at(request.span_of(other), message, request, "use the other endpoint")


def _unsuited_task(request: Request, path: str, servers: list[Server]) -> Iterator[Fault]:
    name = request.model or ""
    listed = [server.models[name] for server in servers if server.models and name in server.models]
    faults = [task_fault(path, entry.model.task if entry.model else None) for entry in listed]
    if faults and all(faults):
        yield Fault.at(request.url.span_of(path), str(faults[-1]), listed[-1])
