"""The part of the hub's HTTP interface with which programs download a model."""

import json
import re
import secrets
import socket
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from runthrough.asking.stand_ins.building import File, StandIn
from runthrough.asking.stand_ins.supply import Supply
from runthrough.models.files import Json, Missing, NotAsked

_NAME = r"(?P<name>\w[\w.-]*(?:/\w[\w.-]*)??)"
_REVISION = r"(?P<revision>[^/]+)"
_REQUESTS = (
    rf"api/models/{_NAME}/(?P<kind>revision|tree|paths-info)/{_REVISION}(?:/(?P<path>.*))?",
    rf"api/models/{_NAME}(?:/(?P<kind>refs|auth-check))?",
    rf"{_NAME}/(?P<kind>resolve|raw)/{_REVISION}/(?P<path>.+)",
)
# A page cannot go on without these. Any other unknown request is a library's own business.
_NOT_A_MODEL = re.compile(r"(?:api/)?(?:datasets|spaces|kernels)/.*|api/repos/.*|.*/info/refs")
# A page may log in, with any token. It is not looked at, and not passed on.
_USER = {
    "name": "reader",
    "orgs": [],
    "auth": {"accessToken": {"displayName": "any", "role": "read"}},
}


class StandInHub:
    """Serves until `stack` closes."""

    def __init__(self, supply: Supply, stack: ExitStack) -> None:
        # It hands out files of the user's gated models, so other users must not find it.
        self.supply, self.secret = supply, secrets.token_hex(8)
        self._stack, self._ports = stack.enter_context(ExitStack()), dict[str, int]()
        self._lock = threading.Lock()

    def url(self, host: str = "127.0.0.1", interface: str = "") -> str:
        """Listens at that address. With an `interface`, no packet from elsewhere reaches it."""
        with self._lock:
            if host not in self._ports:
                server = self._stack.enter_context(_Server(self, host))
                if interface:
                    option = socket.SO_BINDTODEVICE
                    server.socket.setsockopt(socket.SOL_SOCKET, option, interface.encode())
                server.server_bind()
                server.server_activate()
                threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
                self._stack.callback(server.shutdown)
                self._ports[host] = server.server_address[1]
        return f"http://{host}:{self._ports[host]}/{self.secret}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, hub: StandInHub, host: str) -> None:
        super().__init__((host, 0), _Handler, bind_and_activate=False)
        self.hub = hub

    def server_bind(self) -> None:
        """The inherited method would look up the address's name, which can take seconds."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        secret, _, path = urlsplit(self.path).path.removeprefix("/").partition("/")
        supply, path = self.server.hub.supply, path.lstrip("/")
        request = next(filter(None, (re.fullmatch(each, path) for each in _REQUESTS)), None)
        if not secrets.compare_digest(secret.encode(), self.server.hub.secret.encode()):
            self._send(HTTPStatus.NOT_FOUND)
        elif path == "api/whoami-v2":
            self._send_json(_USER)
        elif _NOT_A_MODEL.fullmatch(path):
            self._refuse(f"the stand-in hub serves only files of models, and not /{path}")
        elif not request:
            self._send(HTTPStatus.NOT_FOUND)
        else:
            parts = {key: unquote(text) for key, text in request.groupdict("").items()}
            try:
                stand_in = supply.serve(parts["name"], parts.get("revision", "main"))
            except Missing as error:
                code = "RevisionNotFound" if error.is_revision else "RepoNotFound"
                self._send(HTTPStatus.NOT_FOUND, headers={"X-Error-Code": code})
            except Exception as error:  # A config may hold anything, and the page is not at fault.
                reason = error if isinstance(error, NotAsked) else repr(error)
                self._refuse(f"{parts['name']} has no stand-in: {reason}")
            else:
                self._answer(stand_in, parts["kind"], parts.get("path", ""))

    do_HEAD = do_POST = do_GET

    def _answer(self, stand_in: StandIn, kind: str, path: str) -> None:
        name, files = stand_in.real.name, stand_in.files
        if kind in ("resolve", "raw"):
            self._send_file(stand_in, path)
        elif kind == "tree":
            inside = (each for each in files if each.startswith(f"{path}/" if path else ""))
            self._send_json([_entry(each, files[each]) for each in inside])
        elif kind == "paths-info":
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode())
            found = (each for each in form.get("paths", ()) if each in files)
            self._send_json([_entry(each, files[each]) for each in found])
        elif kind == "refs":
            main = {"name": "main", "ref": "refs/heads/main", "targetCommit": stand_in.commit}
            self._send_json({"branches": [main], "tags": [], "converts": []})
        else:
            siblings = [{"rfilename": each, "size": file.size} for each, file in files.items()]
            about = {"id": name, "modelId": name, "sha": stand_in.commit, "siblings": siblings}
            access = {"private": False, "gated": False, "tags": []}
            self._send_json(about | access | stand_in.real.purpose)

    def _send_file(self, stand_in: StandIn, path: str) -> None:
        headers = {"X-Repo-Commit": stand_in.commit}
        if file := stand_in.files.get(path):
            data = file.content.read_bytes() if isinstance(file.content, Path) else file.content
            status, headers = HTTPStatus.OK, headers | {"ETag": f'"{file.sha256}"'}
            if part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or ""):
                first, last = int(part[1]), min(int(part[2] or file.size), file.size - 1)
                headers["Content-Range"] = f"bytes {first}-{last}/{file.size}"
                status, data = HTTPStatus.PARTIAL_CONTENT, data[first : last + 1]
            self._send(status, data, headers | {"Accept-Ranges": "bytes"})
        elif reason := stand_in.why_absent.get(path):
            self._refuse(f"{path} of {stand_in.real.name} has no stand-in: {reason}")
        else:
            self._send(HTTPStatus.NOT_FOUND, headers=headers | {"X-Error-Code": "EntryNotFound"})

    def _refuse(self, reason: str) -> None:
        self.server.hub.supply.note_lack(reason)
        self._send_json({"error": reason}, HTTPStatus.FORBIDDEN)  # No client retries a 403.

    def _send_json(self, value: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(status, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def _send(
        self, status: HTTPStatus, body: bytes = b"", headers: Mapping[str, str] | None = None
    ) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**(headers or {}), "Content-Length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _entry(path: str, file: File) -> Json:
    large = {"oid": file.sha256, "size": file.size, "pointerSize": 134}
    return {"type": "file", "path": path, "oid": file.sha256[:40], "size": file.size, "lfs": large}
