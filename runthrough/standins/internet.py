"""A stand-in for the internet, on loopback: `/HOST/PATH` is a placeholder for that address."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from runthrough.standins.notes import Kind, note
from runthrough.standins.placeholders import placeholder_for


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        note(Kind.USED, "downloads")
        note(Kind.MADE_UP, "the real content of a download")
        self.send_response(200)
        self.send_header("Content-Length", str(len(self._content())))
        self.end_headers()

    def do_GET(self) -> None:
        self.do_HEAD()
        self.wfile.write(self._content())

    def do_POST(self) -> None:
        note(Kind.CANNOT_RUN, f"there is no stand-in for the service at {self.path.split('/')[1]}")
        self.send_error(501)

    do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _content(self) -> bytes:
        return placeholder_for(unquote(urlsplit(self.path).path))


@contextmanager
def internet() -> Iterator[int]:
    """Yields its port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
