"""Requests to this machine."""

import re
from typing import Any

from runthrough.check.context import CommandContext
from runthrough.check.facts import Request
from runthrough.pages.model import Block, Line
from runthrough.programs.arguments import UNKNOWN, Argument, read_json, to_integer
from runthrough.syntax.syntax import Word

LOCAL_URL = re.compile(
    rf"(?:(?:https?|wss?)://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::([\d{UNKNOWN}]+))?"
    r"(?![\w.:-])([^\s?#,]*)"
)
_MODEL_IN_PATH = re.compile(r"/v[13]/models/([^:]+)|/v2/models/([^/]+)(?:/ready|/infer)?")


def local_request(url: str, written: Word | Line, block: Block, start_line: int) -> Request | None:
    """Returns a request to `url`, if that is on this machine."""
    match = LOCAL_URL.match(url)
    if match is None:
        return None
    port = to_integer(match[1]) if match[1] else None if UNKNOWN in match[2][:1] else 80
    path = None if UNKNOWN in match[2] else match[2] or "/"
    request = Request(written, block, start_line, port, path, encrypted=url.startswith("https:"))
    if path and (named := _MODEL_IN_PATH.fullmatch(path)) and "/versions/" not in path:
        name = (named[1] or named[2]).replace("%2F", "/").removesuffix("/metadata").rstrip("/")
        request.model, request.model_span = name, written.span_of(name)
    return request


def set_body(request: Request, body: Any) -> None:
    if isinstance(body, dict):
        request.body = body
        model = body.get("model")
        if isinstance(model, str) and UNKNOWN not in model and "<" not in model:
            request.model, request.model_span = model, request.span_of("model", model)


def send(
    context: CommandContext,
    url: Argument,
    body: Argument | None = None,
    model: Argument | None = None,
) -> Request | None:
    """Records a command's request, and returns it if it goes to this machine."""
    world = context.world
    request = local_request(url.text, url.word, context.block, context.command.line)
    if request is None:
        context.look_up_address(url)
        world.fetched.setdefault(url.text.partition("?")[0].rpartition("/")[2], url)
        return None
    request.container = context.container if _is_on_own_network(context) else None
    if body:
        request.body_word = None if body.word.raw.startswith("$") else body.word
        set_body(request, read_json(body.text).value)
    if model and model.known:
        request.model, request.model_span = model.text, model.span
    world.add_request(request)
    return request


def _is_on_own_network(context: CommandContext) -> bool:
    """In a later block than its server's, the reader may have opened a terminal on the host."""
    container = context.container
    if container is None or container.shares_network:
        return False
    is_typed_inside = context.state is context.world.shell
    return not is_typed_inside or any(s.block is context.block for s in context.world.servers[-1:])
