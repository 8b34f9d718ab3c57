"""The HTTP side of a stand-in for a server: which requests it takes, by its description."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from runthrough.programs.bodies import draft_faults, missing_field, task_fault, value_faults
from runthrough.programs.description import Description
from runthrough.standins.notes import Kind, note
from runthrough.standins.programs import answers

DRAFTER_PATH = "/.stand-in/drafter"

_ONE_MODEL = re.compile(r"/models/(.+?)(?:/versions/\d+)?(?:/(?:ready|metadata))?$")
_FORM_MODEL = re.compile(rb'name="model"\r\n(?:[^\r]+\r\n)*\r\n([^\r]*)')


class Served(NamedTuple):
    method: str | None  # of speculation
    task: str | None


class Rejection(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class Api:
    description: Description
    models: Callable[[], dict[str, Served]]
    keys: list[str]
    loads_any: bool = False  # it is started with no model, and is given them while it runs

    def answer(self, verb: str, path: str, headers: Message, content: bytes) -> object:
        """JSON, or text, or a tuple of events to stream."""
        traits, models = self.description.server, self.models()
        if path == DRAFTER_PATH:
            return next((model.method for model in models.values() if model.method), "none")
        # A description that lists no endpoints says nothing against any.
        if traits.paths and not any(fnmatchcase(path, known) for known in traits.paths):
            raise Rejection(self.description.stand_in.unknown_path_status, f"no endpoint {path}")
        endpoint = next((name for name in answers.ENDPOINTS if path.endswith(f"/{name}")), None)
        is_guarded = self.keys and (endpoint or path.endswith("/models"))
        if is_guarded and headers.get("Authorization", "").removeprefix("Bearer ") not in self.keys:
            raise Rejection(401, "the API key is missing or wrong")
        if endpoint is None:
            return self._status(path, models)
        if verb != "POST":
            raise Rejection(405, f"{path} takes POST, not {verb}")
        body = self._body(headers, content)
        name = body.get("model") or next(iter(models), "")
        if self.loads_any:
            models = {name: Served(None, None)} | models
        method, task = self._model(name, models)
        missing = missing_field(path, body)
        faults = [task_fault(path, task), missing and f"`{missing}` is missing"]
        faults += (
            fault.message for fault in (*value_faults(body), *draft_faults(body, traits, method))
        )
        if fault := next(filter(None, faults), None):
            raise Rejection(400, fault)
        note(Kind.MADE_UP, "a real model's answer")
        return answers.answer(endpoint, name, body, drafts=models[name].method is not None)

    def _status(self, path: str, models: dict[str, Served]) -> object:
        if one := _ONE_MODEL.search(path):
            self._model(one[1], models)
            return answers.model_card(one[1])
        if path.endswith("/models"):
            return {"object": "list", "data": list(map(answers.model_card, models))}
        if path.removesuffix("/reload").endswith("/config"):
            return dict.fromkeys(models, answers.AVAILABLE)
        if path.endswith("/metrics"):
            note(Kind.MADE_UP, "a real server's metrics")
            return "# A stand-in measures nothing.\n"
        return {}

    def _body(self, headers: Message, content: bytes) -> dict[str, Any]:
        status = self.description.stand_in.bad_body_status
        kind = headers.get_content_type()
        if kind == "multipart/form-data":
            named = _FORM_MODEL.search(content)
            body = {"model": named[1].decode(errors="replace")} if named else {}
            body["prompt"] = ""
        elif self.description.server.needs_json_header and not kind.endswith("json"):
            raise Rejection(400, "the Content-Type must be application/json")
        else:
            try:
                body = json.loads(content)
            except (ValueError, RecursionError) as error:
                raise Rejection(status, f"the body is not JSON: {error}") from error
        if not isinstance(body, dict):
            raise Rejection(status, "the body is not a JSON object")
        name = body.get("model")
        if not isinstance(name, str) and (name is not None or self.description.server.needs_model):
            raise Rejection(status, "`model` must name a model")
        return body

    @staticmethod
    def _model(name: str, models: dict[str, Served]) -> Served:
        if name not in models:
            served = ", ".join(f"`{other}`" for other in models) or "none"
            raise Rejection(404, f"no model is named `{name}`; this server has {served}")
        return models[name]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, api: Api | None, *arguments: Any) -> None:
        """With no `api`, the port is one for another protocol."""
        self._api = api
        super().__init__(*arguments)

    def do_GET(self) -> None:
        path, content = unquote(urlsplit(self.path).path), self._content()
        try:
            if self._api is None:
                raise Rejection(400, "this port does not speak HTTP")
            status, answer = 200, self._api.answer(self.command, path, self.headers, content)
        except Rejection as rejection:
            status, answer = rejection.status, {"error": str(rejection)}
        if path != DRAFTER_PATH:
            note(Kind.ANSWERED)
        kind, text = _encode(answer)
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text.encode())

    do_POST = do_HEAD = do_PUT = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        if self.path != DRAFTER_PATH:
            super().log_message(format, *args)

    def _content(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length") or 0))
        content = b""
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            content += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return content


def _encode(answer: object) -> tuple[str, str]:
    if isinstance(answer, str):
        return "text/plain", answer
    if isinstance(answer, tuple):
        events = "".join(f"data: {json.dumps(event)}\n\n" for event in answer)
        return "text/event-stream", events + "data: [DONE]\n\n"
    return "application/json", json.dumps(answer)
