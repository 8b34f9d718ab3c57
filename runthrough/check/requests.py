"""Requests to this machine."""

import re
from typing import Any

from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Request
from runthrough.pages.model import Block, Line
from runthrough.programs.arguments import UNKNOWN, read_json, to_integer
from runthrough.programs.downloads import LOCAL_URL
from runthrough.programs.effects import Send
from runthrough.syntax.syntax import Word

_MODEL_IN_PATH = re.compile(r"/v[13]/models/([^:]+)|/v2/models/([^/]+)(?:/ready|/infer)?")


def local_request(url: str, written: Word | Line, block: Block, start_line: int) -> Request | None:
    """A request to `url`, if that is on this machine."""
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


def send(context: CommandContext, effect: Send, call: Call | None) -> None:
    url, body, container = effect.url, effect.body, context.container
    request = local_request(
        url.text + (effect.path or ""), url.word, context.block, context.command.line
    )
    if request is None:
        if "://" in url.text:
            context.look_up(url)
        context.world.fetched.setdefault(url.text.partition("?")[0].rpartition("/")[2], url)
        return
    request.path = None if effect.path is None else request.path
    request.invocation, request.guessed = call, effect.guessed
    request.posts, request.says_json = effect.posts, effect.says_json
    request.container = container if container and not container.start.shares_network else None
    # Past the block that starts its server, a published port tells that the reader is outside.
    is_published = container and request.port in (each.host for each in container.start.published)
    if is_published and all(s.block is not context.block for s in context.world.servers[-1:]):
        request.container = None
    request.body_word = body.word if body and body.word.raw[:1] != "$" else None
    set_body(request, effect.form or (body and read_json(body.text).value))
    if effect.model and effect.model.known:
        request.model, request.model_span = effect.model.text, effect.model.span
    context.world.add_request(request)
