"""Reads a Python block's syntax tree for the requests that it sends and the files it writes."""

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import Any

from msgspec import Struct

from runthrough.check.facts import Request, Server
from runthrough.check.files import resolve
from runthrough.check.python_values import Evaluator, PythonCall, Text
from runthrough.check.requests import local_request, set_body
from runthrough.check.world import World
from runthrough.pages.model import Block, Line
from runthrough.pages.spans import Span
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


class _Written(Struct, frozen=True):
    path: str
    span: Span
    is_file: bool


def read_python(world: World, block: Block, lines: Sequence[Line]) -> None:
    """A block sees the names that the earlier blocks have assigned."""
    _record(world, _Reader(block, lines, world.python_names))


def read_script(world: World, block: Block, lines: Sequence[Line]) -> None:
    """A script runs in a Python of its own."""
    _record(world, _read_alone(block, tuple(lines)))


@lru_cache(maxsize=64)
def _read_alone(block: Block, lines: tuple[Line, ...]) -> "_Reader":
    """Each route that runs a script would otherwise read it again."""
    known = [Line.at(line.span, line.text.replace(UNKNOWN, "<unknown>")) for line in lines]
    return _Reader(block, known, {})


def _record(world: World, reader: "_Reader") -> None:
    block = reader.block
    if reader.starts_program:
        world.servers.append(Server(block.opening.span, block))
    if not reader.is_understood:
        world.not_understood.add(block)
    for request in reader.requests:
        world.add_request(copy(request))
    for written in reader.written:
        if path := resolve(written.path, world.terminal[0].folder, world.windows):
            world.files.make(path, written.span, written.is_file, opaque=True)
    if not reader.requests:  # Such code may have written anything in the working folder.
        world.files.mark_unknown(resolve(".", world.shell.folder, world.windows), block.line)


@lru_cache(maxsize=256)
def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


class _Reader(Evaluator):
    """Creating one reads the code, and adds to `names` those that it assigns."""

    def __init__(self, block: Block, lines: Sequence[Line], names: dict[str, object]) -> None:
        source = "\n".join(line.text for line in lines)
        code = textwrap.dedent(source) if source[:1] in " \t" else source
        margin = len(source.partition("\n")[0]) - len(code.partition("\n")[0])
        super().__init__(lines, margin, names)
        self.block = block
        self.requests: list[Request] = []
        self.written: list[_Written] = []
        self.starts_program = _STARTS_PROGRAM.search(source) is not None
        self.is_understood = True
        try:
            self.visit_all(_parse(code).body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.is_understood = False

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
            self.requests.append(request)

    def _note_files(self, node: ast.Call, function: str, values: list[Any]) -> None:
        is_open = function == "open" and values[1:2] in (["w"], ["wb"], ["a"], ["x"])
        paths = values[:1] if is_open else values if _MAY_WRITE.search(function) else []
        for text in paths:
            if isinstance(text, str) and " " not in text:
                self.written.append(_Written(text, self.source_of(node).span, is_open))
