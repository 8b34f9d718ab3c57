"""Requests and downloads: curl, wget, PowerShell's cmdlets, git and load generators."""

import re
from itertools import pairwise
from typing import Any

from runthrough.pages.model import Block
from runthrough.programs.arguments import UNKNOWN, Argument, read_json, to_integer
from runthrough.programs.invocation import Invocation
from runthrough.simulation.facts import Purpose, Request
from runthrough.simulation.files import Model
from runthrough.simulation.world import CommandContext

LOCAL_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0", "[::1]")
LOCAL_URL = re.compile(
    rf"(?:(?:https?|wss?)://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::([\d{UNKNOWN}]+))?"
    r"(?![\w.:-])([^\s?#,]*)"
)
_BODY_FLAGS = ("--data", "--data-raw", "--data-binary", "--json")
_MODEL_IN_PATH = re.compile(r"/v[13]/models/([^:]+)|/v2/models/([^/]+)(?:/ready|/infer)?")


def local_request(url: str, line: int, block: Block, start_line: int) -> Request | None:
    """A request to `url`, if that is on this machine."""
    match = LOCAL_URL.match(url)
    if match is None:
        return None
    port = to_integer(match[1]) if match[1] else None if UNKNOWN in match[2][:1] else 80
    path = None if UNKNOWN in match[2] else match[2] or "/"
    request = Request(line, block, start_line, port, path, encrypted=url.startswith("https:"))
    if path and (named := _MODEL_IN_PATH.fullmatch(path)) and "/versions/" not in path:
        name = (named[1] or named[2]).replace("%2F", "/").removesuffix("/metadata")
        request.model, request.model_line = name.rstrip("/"), line
    return request


def set_body(request: Request, body: Any) -> None:
    if isinstance(body, dict):
        request.body = body
        model = body.get("model")
        if isinstance(model, str) and UNKNOWN not in model and "<" not in model:
            request.model, request.model_line = model, request.line_of("model")


def _send(context: CommandContext, url: Argument, body: Argument | None) -> Request | None:
    request = local_request(url.text, url.line, context.block, context.command.line)
    if request is None:
        context.world.fetched.setdefault(url.text.partition("?")[0].rpartition("/")[2], url)
    value = context.read_json(body, "the server").value if body else None
    if request:
        request.body_word = body.word if body and body.word.raw[0] != "$" else None
        set_body(request, value)
        if context.container and not context.container.shares_network:
            request.port = None
        context.world.add_request(request)
    return request


def _download(
    context: CommandContext, url: Argument, folder: Argument | None, file: Argument | None
) -> None:
    if file and file.text in ("-", "/dev/null", "nul", "NUL"):
        return
    name = file.text if file else url.text.partition("?")[0].rstrip("/").rpartition("/")[2]
    path = f"{folder.text}/{name}" if folder else name
    context.make((file or url).with_text(path), is_file=True, opaque=True)


def curl(context: CommandContext, invocation: Invocation) -> None:
    bodies = [value for flag in _BODY_FLAGS for value in invocation.values(flag)]
    body = bodies[0] if len(bodies) == 1 else None
    if body and body.text.startswith("@"):
        body = _body_from_file(context, body)
    says_json = any("json" in h.text or not h.known for h in invocation.values("--header"))
    if body and not says_json and not body.text.lstrip(" \n'").startswith("{"):
        body = None
    fields = {}
    for form in invocation.values("--form"):
        key, _, value = form.text.partition("=")
        fields[key] = value.strip('"')
        if value.startswith("@"):
            context.use(form.with_text(value[1:].partition(";")[0].strip('"')), Purpose.READ)
    urls = [*invocation.values("--url"), *invocation.positionals]
    outputs, folder = invocation.values("--output"), invocation.value("--output-dir")
    for index, url in enumerate(urls):
        if index == 0 or "://" in url.text or LOCAL_URL.match(url.text):
            request = _send(context, url, body if index == 0 else None)
            if request:
                request.invocation = invocation
                if not invocation.open_ended and not fields and all(u.known for u in urls):
                    request.posts = bool(bodies) or "--data-urlencode" in invocation.given
                    request.says_json = says_json or "--json" in invocation.given
                if fields:
                    set_body(request, fields)
        if index < len(outputs):
            _check_folder_exists(context, invocation, outputs[index])
            _download(context, url, folder, outputs[index])
        elif "--remote-name" in invocation.given or "--remote-name-all" in invocation.given:
            _download(context, url, folder, None)


def _check_folder_exists(context: CommandContext, invocation: Invocation, output: Argument) -> None:
    folder = output.text.replace("\\", "/").rpartition("/")[0]
    makes_own = "--create-dirs" in invocation.given or "--output-dir" in invocation.given
    if folder and not folder.startswith(("/dev", "/tmp")) and not makes_own:
        written = output.word._replace(raw=output.written.replace("\\", "/").rpartition("/")[0])
        context.use(Argument(folder, written), Purpose.WRITE_INTO)


def _body_from_file(context: CommandContext, argument: Argument) -> Argument | None:
    if argument.text == "@-":
        command = context.command
        lines = command.here_text
        if lines and command.expands_here_text and any("$" in line.text for line in lines):
            return None
    else:
        use = context.use(argument.with_text(argument.text[1:]), Purpose.READ)
        lines = use.entry.text if use and use.entry else None
    return Argument.of(lines) if lines else None


def wget(context: CommandContext, invocation: Invocation) -> None:
    file = invocation.value("--output-document")
    folder = None if file else invocation.value("--directory-prefix")
    if file:
        _check_folder_exists(context, invocation, file)
    if any(flag in invocation.given for flag in ("-r", "--recursive", "-i", "-x")):
        context.mark_unknown_near(f"{folder.text}/" if folder else "")
    for url in invocation.positionals:
        _send(context, url, None)
        _download(context, url, folder, file)


def git_clone(context: CommandContext, invocation: Invocation) -> None:
    if url := invocation.value("URL"):
        name = url.text.rstrip("/").rpartition("/")[2].removesuffix(".git")
        entry = context.make(invocation.value("FOLDER") or url.with_text(name), opaque=True)
        if entry and "huggingface.co/" in url.text:
            entry.model = Model(url.text.partition("huggingface.co/")[2].rstrip("/"), url.line)


def web_cmdlet(context: CommandContext, arguments: list[Argument]) -> None:
    """Invoke-WebRequest and Invoke-RestMethod."""
    following = pairwise(arguments)
    named = {flag.text.lower(): value for flag, value in following if flag.text.startswith("-")}
    url = named.get("-uri") or next((a for a in arguments if "://" in a.text), None)
    if url is None:
        return
    if (request := _send(context, url, named.get("-body"))) and "@" not in context.command.words[
        -1
    ].raw[:1]:
        request.posts = "-method" in named and ("-body" in named or "-infile" in named)
        request.says_json = "-contenttype" in named or "-headers" in named
    if file := named.get("-outfile"):
        _download(context, url, None, file)


def load_generator(context: CommandContext, invocation: Invocation) -> None:
    """A described program that sends requests."""
    host, port, endpoint = map(invocation.role_or_default, ("host", "port", "endpoint"))
    given = invocation.role("url")
    url = given or (port and port.with_text(f"{host.text if host else 'localhost'}:{port.text}"))
    url = url or invocation.role_or_default("url")
    if url is None or invocation.elided:
        return
    path = endpoint.text if endpoint else invocation.description.endpoint
    request = local_request(url.text.rstrip("/") + path, url.line, context.block, invocation.line)
    if request is None:
        return
    request.invocation = invocation
    if not path:
        request.path = None
    if context.container and not context.container.shares_network:
        request.port = None
    if body := invocation.role("body"):
        request.body_word = body.word
        set_body(request, read_json(body.text).value)
    if (name := invocation.role("name")) and name.known:
        request.model, request.model_line = name.text, name.line
    context.world.add_request(request)
