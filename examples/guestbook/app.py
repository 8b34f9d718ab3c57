"""A guestbook: POST /entries signs it, and GET /entries reads it."""

import json
import sys
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

entries: list[dict[str, object]] = []


class Guestbook(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/entries":
            self.answer(HTTPStatus.OK, entries)
        else:
            self.answer(HTTPStatus.NOT_FOUND, {"error": "no such page"})

    def do_POST(self) -> None:
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        if "name" in form:
            entries.append({"name": form["name"][0], "signed_at": int(time.time())})
            self.answer(HTTPStatus.CREATED, entries[-1])
        else:
            self.answer(HTTPStatus.BAD_REQUEST, {"error": "a name is required"})

    def answer(self, status: HTTPStatus, document: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode() + b"\n")


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Guestbook).serve_forever()
