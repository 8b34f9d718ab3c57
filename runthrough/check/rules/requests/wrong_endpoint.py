"""A request's URL is malformed, or its path is not the server's or does not suit its body.

An unknown path is reported if it is a known path under the wrong prefix, or looks like a typo of
one.

Example:
      ```bash
      vllm serve acme/chat &
    - curl localhost:8000/v3/models
    + curl localhost:8000/v1/models
      ```
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.facts import Request, Server
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.rules.requests.targets import (
    expects_failure,
    expects_not_found,
    request_targets,
)
from runthrough.check.world import World
from runthrough.findings import Edit
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.messages import code
from runthrough.programs.program import Program
from runthrough.spelling import near_miss

_HOST = r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0)"
_MALFORMED = {
    rf"\b(https?)(?://|;//)({_HOST})\b": r"\1://\2",
    rf"(?:https?://)+(https?://{_HOST})\b": r"\1",
    rf"(://{_HOST})(?:\.|::|:/|/:|: )(\d{{4,5}}/)": r"\1:\2",
    rf"(://{_HOST})/(\d{{4,5}}/v\d/)": r"\1:\2",
    rf"(://{_HOST}:\d{{2,5}})(v\d/)": r"\1/\2",
}
_ANY_MALFORMED = re.compile("|".join(_MALFORMED))
# The end of a path maps to the start of the name of the task that serves it.
_TASKS = {
    "/completions": "text_gen",
    "/responses": "text_gen",
    "/embeddings": "embed",
    "/rerank": "rerank",
    "/images/generations": "image",
    "/images/edits": "image",
}


@route_rule(ERROR)
def wrong_endpoint(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    yield from _malformed_urls(analysis)
    yield from refusals(analysis, world, "wrong-endpoint")
    for request, _, servers in request_targets(analysis, world):
        path = (request.path or "").rstrip("/")
        programs = [server.invocation.program for server in servers if server.invocation]
        if not path or not servers or len(programs) < len(servers):
            continue
        if not any(_offers(program, path, may_be_base=request.guessed) for program in programs):
            if not expects_not_found(request.block):
                yield from _unknown_path(request, path, servers[-1], programs[-1])
        elif not expects_failure(request.block):
            yield from _unsuited_body(request, path)
            yield from _unsuited_task(request, path, servers)


@once_per_page
def _malformed_urls(analysis: PageAnalysis) -> list[Fault]:
    faults = []
    for block in analysis.page.blocks:
        for line in block.lines if block.is_commands or block.is_python else ():
            if "http" not in line.text or not _ANY_MALFORMED.search(line.text):
                continue
            for pattern, replacement in _MALFORMED.items():
                if found := re.search(pattern, line.text):
                    edit = Edit(line.part(*found.span()), found.expand(replacement), found[0])
                    message = f"{code(found[0])} does not lead to the server"
                    faults.append(Fault(edit, message, fix=f"write {code(edit.new)}", edit=edit))
    return faults


def _offers(program: Program, path: str, may_be_base: bool) -> bool:
    endpoints = program.server.paths
    if not endpoints or path in endpoints or (may_be_base and path in program.server.prefixes):
        return True
    return any(fnmatchcase(path, endpoint) for endpoint in endpoints if "*" in endpoint)


def _unknown_path(request: Request, path: str, server: Server, program: Program) -> Iterator[Fault]:
    meant = _endpoint_meant(program, path)
    if meant or program.complete or path in program.server.absent_endpoints:
        message = f"{program.name}, started on line {server.line}, does not offer {code(path)}"
        yield Fault(
            request.url.span_of(path), message, server, f"use {code(meant)}" if meant else ""
        )


def _endpoint_meant(program: Program, path: str) -> str | None:
    endpoints = program.server.paths
    unversioned = re.sub(r"^(?:/+v\d+)+", "", path).replace("//", "/")
    if not unversioned:
        return program.server.prefixes[0] if program.server.prefixes else None
    for endpoint in endpoints:
        if fnmatchcase(unversioned, re.sub(r"^(?:/v\d+)+", "", endpoint)):
            return endpoint.replace("*", "NAME")
    return near_miss(path, endpoints)


def _unsuited_body(request: Request, path: str) -> Iterator[Fault]:
    """Chat completions and text completions are easily swapped."""
    if not path.endswith("/completions"):
        return
    is_chat = path.endswith("/chat/completions")
    wanted, other = ("messages", "prompt") if is_chat else ("prompt", "messages")
    if other in request.body and wanted not in request.body and UNKNOWN not in request.body:
        message = f"{code(path)} takes {code(wanted)}, but this sends {code(other)}"
        yield Fault(request.span_of(other), message, request, "use the other endpoint")


def _unsuited_task(request: Request, path: str, servers: list[Server]) -> Iterator[Fault]:
    wanted = next((task for end, task in _TASKS.items() if path.endswith(end)), None)
    listed = [found for each in servers if (found := (each.models or {}).get(request.model or ""))]
    tasks = [(each.model and each.model.task) or "" for each in listed]
    others = tuple(task for task in _TASKS.values() if task != wanted)
    if wanted and tasks and all(task.startswith(others) for task in tasks):
        message = f"a model for {code(tasks[-1])} does not serve {code(path)}"
        yield Fault(request.url.span_of(path), message, listed[-1])
