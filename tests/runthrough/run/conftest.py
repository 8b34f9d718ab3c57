import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from runthrough.pages import read_page
from runthrough.plan.routes import Walkthrough
from runthrough.run.options import Options
from runthrough.run.route import run_route


@pytest.fixture
def write(tmp_path):
    def write_page(*parts, name="page.md"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(parts), encoding="utf-8")
        return path

    return write_page


@pytest.fixture
def run(write):
    """Runs the first route of the page made of `parts`."""

    def run_page(*parts, **options):
        page = read_page(write(*parts))
        return run_route(page, Walkthrough(page).systems[0], Options(**{"timeout": 90, **options}))

    return run_page


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def stranger():
    """A server that no route started. It lists what it is asked."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A decoy for the user's home, with their caches in it."""
    (folder := tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    return folder
