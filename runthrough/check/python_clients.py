"""Python blocks, read by their syntax tree: the requests they send and the files they write."""

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from runthrough.check.facts import Request, Server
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
_PRINTED_OBJECT = re.compile(r"[A-Z]\w*\(|[\[{]")
_IMPORT = re.compile(r"^(?:from [\w.]+ )?import ", re.MULTILINE)
_SKETCH = re.compile(r"^ *(?:>>>|(?:!|%%?)\w)|\.\.\.|\u2026|<[A-Za-z][\w -]*>", re.MULTILINE)
_STARTS_PROGRAM = re.compile(r"""subprocess(?:"\))?\.(?:run|Popen|call)|os\.system\(""")
_COMMENT_FOR_BODY = re.compile(r":\n[ \t]+#")


class Client(NamedTuple):
    base_url: Text


def read_python(world: World, block: Block, lines: Sequence[Line]) -> None:
    if not lines:
        return
    source = "\n".join(line.text for line in lines)
    if _STARTS_PROGRAM.search(source):  # which may listen on any port
        world.servers.append(Server(block.opening.span, block))
    code = textwrap.dedent(source) if source[:1] in " \t" else source
    tree, margin = _parse(code), len(source.partition("\n")[0]) - len(code.partition("\n")[0])
    if isinstance(tree, ast.Module):
        if len(tree.body) == 1 and _PRINTED_OBJECT.match(source):
            return
        try:
            _Reader(world, block, lines, margin).run(tree)
            return
        except RecursionError:
            pass
    world.not_understood.add(block)
    world.python_names["*"] = UNKNOWN
    is_program = bool(world.page.settings) or _IMPORT.search(source)
    if isinstance(tree, SyntaxError) and is_program and not _SKETCH.search(source):
        if tree.msg.startswith("expected an indented") and _COMMENT_FOR_BODY.search(source):
            return
        row = min(max((tree.lineno or 1) - 1, 0), len(lines) - 1)
        world.python_errors.append(
            Line.at(lines[row].stripped().span, re.sub(r" [(o][^(]*line \d+\)?", "", tree.msg))
        )


@lru_cache(maxsize=256)
def _parse(source: str) -> ast.Module | SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return None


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
            self._note_side_effects(node, function, [*arguments, *keywords.values()])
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

    def _send(self, node: ast.Call, url: Any, path: str, body: Any) -> Request | None:
        if not isinstance(url, Text):
            return None
        request = local_request(url + path, url.written, self.block, self.source_of(node).number)
        if request:
            set_body(request, read_json(body).value if isinstance(body, str) else body)
            if isinstance(request.model, Text):
                request.model_span = request.model.written.span_of(request.model)
            self.world.add_request(request)
        return request

    def _note_side_effects(self, node: ast.Call, function: str, values: list[Any]) -> None:
        """Code may write files or start a server in ways that are not followed."""
        world, folder = self.world, self.world.terminal[0].folder
        if re.search(
            r"save|write|download|export|mkdir|makedirs|system|subprocess|dump$|shutil\.(?:copy|move)",
            function,
        ):
            world.files.mark_unknown(resolve(".", folder, world.windows), self.block.line)
            for value in values:
                is_path = isinstance(value, str) and " " not in value
                if is_path and (path := resolve(value, folder, world.windows)):
                    world.files.make(path, self.source_of(node).span, opaque=True)
        elif function == "open" and len(values) > 1 and values[1] in ("w", "wb", "a", "x"):
            path = resolve(values[0], folder, False) if isinstance(values[0], str) else None
            if path:
                world.files.make(path, self.source_of(node).span, is_file=True, opaque=True)
        if function.endswith(("Popen", "uvicorn.run", "app.run", "serve_forever", ".launch")):
            world.servers.append(Server(self.source_of(node).span, self.block))
