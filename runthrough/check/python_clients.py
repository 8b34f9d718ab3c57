"""Reads a Python block's syntax tree for the requests that it sends and the files it writes."""

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from runthrough.check.facts import Server
from runthrough.check.files import resolve
from runthrough.check.python_values import Evaluator, PythonCall, Text
from runthrough.check.requests import local_request, set_body
from runthrough.check.world import World
from runthrough.pages.model import Block, Line
from runthrough.programs.arguments import UNKNOWN, read_json

OPENAI_PATHS = {
    "chat.completions": "/chat/completions",
    "completions": "/completions",
    "responses": "/responses",
    "embeddings": "/embeddings",
    "images.generate": "/images/generations",
    "images.edit": "/images/edits",
    "audio.speech": "/audio/speech",
    "audio.transcriptions": "/audio/transcriptions",
    "audio.translations": "/audio/translations",
    "models.list": "/models",
}
_CLIENT_CLASSES = ("OpenAI", "AsyncOpenAI", "openai.OpenAI", "openai.AsyncOpenAI")
_CALL_NOISE = re.compile(r"^beta\.|\.with_\w+_response|\.(?:create|parse|stream)$")
_STARTS_PROGRAM = re.compile(
    r"""subprocess(?:"\))?\.(?:run|Popen|call)|(?:os\.system|uvicorn\.run|app\.run|\.launch)\("""
    r"|serve_forever"
)
_MAY_WRITE = re.compile(r"save|write|download|export|mkdir|makedirs|dump$|shutil\.(?:copy|move)")


class Client(Struct, frozen=True):
    base_url: Text


def read_python(world: World, block: Block, lines: Sequence[Line]) -> None:
    """Code that sends no request may have written anything in the working folder."""
    source, requests = "\n".join(line.text for line in lines), len(world.requests)
    if _STARTS_PROGRAM.search(source):
        world.servers.append(Server(block.opening.span, block))
    code = textwrap.dedent(source) if source[:1] in " \t" else source
    margin = len(source.partition("\n")[0]) - len(code.partition("\n")[0])
    try:
        _Reader(world, block, lines, margin).visit_all(_parse(code).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        world.not_understood.add(block)
    if len(world.requests) == requests:
        world.files.mark_unknown(resolve(".", world.shell.folder, world.windows), block.line)


@lru_cache(maxsize=256)
def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


class _Reader(Evaluator):
    def called(self, call: PythonCall) -> Any:
        node, owner, method, function, arguments, keywords = call
        if function in _CLIENT_CLASSES:
            url = keywords.get("base_url")
            return Client(url) if isinstance(url, Text) else UNKNOWN
        if function in ("json.dumps", "dict") and (arguments or keywords):
            return arguments[0] if arguments else keywords
        if isinstance(owner, Client):
            self._call_openai(node, owner, method, keywords)
        elif method.rpartition(".")[2] in ("post", "get"):
            url = arguments[0] if arguments else keywords.get("url")
            self._send(node, url, "", keywords.get("json", keywords.get("data")))
        elif method in ("update", "setdefault") and isinstance(owner, dict):
            owner[UNKNOWN] = UNKNOWN
        else:
            self._note_files(node, function, [*arguments, *keywords.values()])
        return UNKNOWN

    def _call_openai(
        self, node: ast.Call, client: Client, method: str, body: dict[str, Any]
    ) -> None:
        path = OPENAI_PATHS.get(_CALL_NOISE.sub("", method))
        extra = body.pop("extra_body", {})
        body |= extra if isinstance(extra, dict) else {UNKNOWN: UNKNOWN}
        if path:
            base = self.text(client.base_url.rstrip("/"), client.base_url.written)
            self._send(node, base, path, body)

    def _send(self, node: ast.Call, url: Any, path: str, body: Any) -> None:
        if not isinstance(url, Text):
            return
        request = local_request(url + path, url.written, self.block, self.source_of(node).number)
        if request:
            set_body(request, read_json(body).value if isinstance(body, str) else body)
            if isinstance(request.model, Text):
                request.model_span = request.model.written.span_of(request.model)
            self.world.add_request(request)

    def _note_files(self, node: ast.Call, function: str, values: list[Any]) -> None:
        is_open = function == "open" and values[1:2] in (["w"], ["wb"], ["a"], ["x"])
        paths = values[:1] if is_open else values if _MAY_WRITE.search(function) else []
        world = self.world
        for text in (each for each in paths if isinstance(each, str) and " " not in each):
            if path := resolve(text, world.terminal[0].folder, world.windows):
                world.files.make(path, self.source_of(node).span, is_file=is_open, opaque=True)
