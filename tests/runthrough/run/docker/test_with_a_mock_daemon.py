"""What reaches the daemon. These calls would destroy real data if the filter let them through."""

import base64
import json
import os
import shutil
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import docker
import pytest

from runthrough.run.docker import listener
from runthrough.run.isolation.workspace import ROUTE_VARIABLE
from tests.runthrough.run.support import posix_only

pytestmark = posix_only("Unix sockets")
needs_client = pytest.mark.skipif(not shutil.which("docker"), reason="docker is not installed")

LOGIN = {"auths": {"registry.invalid": {"auth": base64.b64encode(b"me:decoy").decode()}}}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        daemon, url = self.server, urlsplit(self.path)
        path, query = url.path.removeprefix("/v1.41"), parse_qs(url.query)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command not in ("GET", "HEAD"):
            call = {"path": path, "query": query, "headers": self.headers, "body": body}
            daemon.changes.append(SimpleNamespace(method=self.command, **call))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Api-Version", "1.41")
        self.end_headers()
        if path == "/events":
            self.rfile.read()
            daemon.stream_ended.set()
        elif self.command != "HEAD":
            self.wfile.write(json.dumps(self.document(path, query)).encode())

    def document(self, path, query):
        tags = self.server.tags
        if path.endswith("/tag"):
            source = path.split("/")[2]
            tags[f"{query['repo'][0]}:{query['tag'][0]}"] = tags.get(source, source)
        if path == "/images/create":
            tags[f"{query['fromImage'][0]}:{query['tag'][0]}"] = f"pulled{len(self.server.changes)}"
            tags |= self.server.moved_meanwhile
        images = {i: [t for t in tags if tags[t] == i] for i in ["dangling", *tags.values()]}
        if path == "/images/json":
            return [{"Id": image, "RepoTags": names} for image, names in images.items()]
        if path.startswith("/images/") and path.endswith("/json"):
            image = tags.get(name := path.split("/")[2], name)
            return {"Id": image, "RepoTags": images[image], "Config": {}}
        lists = {"/containers/json": [], "/networks": [], "/volumes": {"Volumes": []}}
        return lists.get(path, {"ApiVersion": "1.41", "OperatingSystem": "Docker Desktop"})

    do_GET = do_HEAD = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def daemon(monkeypatch, tmp_path):
    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/mock", Handler) as server,
    ):
        server.changes, server.stream_ended = [], threading.Event()
        server.tags, server.moved_meanwhile = {"users:1": "old"}, {}
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/mock")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        (tmp_path / "config.json").write_text(json.dumps(LOGIN))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def route(daemon, start_route):
    yield (route := start_route())
    route.close()


@pytest.fixture
def api(route, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_CONFIG", route.workspace.environment["DOCKER_CONFIG"])
        client = docker.APIClient(route.address, version="1.41")
    with client:
        yield client


@needs_client
def test_every_prune_is_for_the_routes_label_only(daemon, route):
    route.sh("docker system prune -af --volumes; docker image prune -af; docker builder prune -af")
    route.sh("docker container prune -f --filter label=a=b")
    kinds = ["containers", "networks", "volumes", "containers"]
    assert [call.path for call in daemon.changes] == [f"/{kind}/prune" for kind in kinds]
    for call in daemon.changes:
        labels = json.loads(call.query["filters"][0])["label"]
        assert labels[f"runthrough.route.{route.workspace.id}=true"]
    assert "a=b" in labels


@pytest.mark.parametrize("image", ["users:1", "old", "dangling"])
def test_the_users_image_only_seems_to_be_removed(daemon, api, image):
    api.remove_image(image, force=True)
    assert daemon.changes == []
    assert any(each["RepoTags"] for each in api.images()) == (image == "dangling")


def test_only_a_tag_that_the_page_added_is_removed(daemon, api):
    api.pull("new:1")
    api.tag("users:1", "second", "1")
    api.tag("dangling", "last", "1")
    api.pull("users:1")
    for tag in ["new:1", "second:1", "last:1", "users:1"]:
        api.remove_image(tag)
    # By then, `second:1` is the last tag of the user's image.
    removals = [call for call in daemon.changes if call.method == "DELETE"]
    assert [(call.path, call.query["noprune"]) for call in removals] == [
        ("/images/new:1", ["True"])
    ]


def test_a_moved_tag_is_put_back_but_not_one_that_the_user_moved(daemon, route, api):
    daemon.tags["other:1"], daemon.moved_meanwhile = "a", {"other:1": "b"}
    for image in ["users:1", "users:1", "new:1"]:
        api.pull(image)
    assert daemon.tags["users:1"] == "pulled2"
    route.close()
    assert daemon.tags == {"users:1": "old", "other:1": "b", "new:1": "pulled3"}


@pytest.mark.parametrize("order", [1, -1])
def test_two_routes_that_move_one_tag_give_the_users_image_back(daemon, start_route, order):
    routes = [start_route(), start_route()]
    for route in routes:
        with docker.APIClient(route.address, version="1.41") as api:
            api.pull("users:1")
    for route in routes[::order]:
        route.close()
    assert daemon.tags == {"users:1": "old"}


@pytest.mark.parametrize(
    "path", ["/swarm/leave", "/plugins/pull", "/services/create", "/containers/x/new-call"]
)
def test_any_other_call_is_refused(daemon, api, path):
    answer = api.post(f"{api.base_url}/v1.41{path}", data=b"x" * 500_000)
    assert answer.status_code == 403 and f"POST /v1.41{path}" in answer.json()["message"]
    assert daemon.changes == []


@pytest.mark.parametrize("body", ["{", "[1]", '{"HostConfig": {"Binds": 3}}'])
def test_a_faulty_body_is_refused(daemon, api, body):
    answer = api.post(f"{api.base_url}/containers/create", data=body)
    assert answer.status_code == 400 and daemon.changes == []


def test_a_daemon_that_cannot_overlay_mounts_the_users_folder_read_only(daemon, api, tmp_path):
    host = {"binds": [f"{tmp_path}:/data:z"], "pidmode": "host", "Privileged": True}
    api.create_container_from_config({"image": "users:1", "hostconfig": host})
    sent = json.loads(daemon.changes[0].body)["HostConfig"]
    assert sent["Binds"] == [f"{tmp_path.resolve()}:/data:ro"]
    assert (sent["PidMode"], sent["Privileged"]) == ("", True)


@needs_client
def test_a_pull_gets_the_users_login_and_the_page_does_not(daemon, route, tmp_path):
    # The client takes these two programs for a keychain.
    for name in ("pass", "docker-credential-pass", "docker-credential-osxkeychain"):
        (tmp_path / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
        (tmp_path / name).chmod(0o755)
    shown = route.sh(f"""
        PATH={tmp_path}:$PATH
        docker logout registry.invalid
        docker pull registry.invalid/private:1
        docker push registry.invalid/private:1
        cat "$DOCKER_CONFIG/config.json"
    """)
    pull, push = (base64.urlsafe_b64decode(c.headers["X-Registry-Auth"]) for c in daemon.changes)
    assert b"decoy" in pull and b"decoy" not in push
    assert LOGIN["auths"]["registry.invalid"]["auth"] not in shown
    assert json.loads((tmp_path / "config.json").read_text()) == LOGIN
    assert not (tmp_path / "asked").exists()


@needs_client
def test_the_users_context_plugins_and_proxies_apply(daemon, start_route, tmp_path, monkeypatch):
    address = os.environ["DOCKER_HOST"]
    docker.ContextAPI.create_context("mine", host=address)
    monkeypatch.delenv("DOCKER_HOST")
    proxies = {"default": {"noProxy": "inside.invalid"}}
    (tmp_path / "config.json").write_text(
        json.dumps({"currentContext": "mine", "proxies": proxies})
    )
    (plugin := tmp_path / "cli-plugins/docker-hello").parent.mkdir()
    plugin.write_text("""#!/bin/sh\necho '{"SchemaVersion": "0.1.0", "Vendor": "me"}'\n""")
    plugin.chmod(0o755)
    route = start_route()
    assert "Docker Desktop" in route.sh("docker info --format {{.OperatingSystem}}")
    assert "Vendor" in route.sh("docker hello; docker create users:1")
    assert "NO_PROXY=inside.invalid" in json.loads(daemon.changes[0].body)["Env"]


def test_a_stream_holds_up_no_other_call_and_ends_with_its_client(daemon, api):
    events = api.events()
    assert api.containers() == []
    events.close()
    assert daemon.stream_ended.wait(10)


def test_a_route_that_makes_no_call_never_reaches_the_daemon(daemon, start_route):
    reached = []
    daemon.verify_request = lambda *request: reached.append(request)
    start_route().close()
    assert reached == []


def test_a_long_temporary_folder_still_gives_a_socket(daemon, start_route, tmp_path, monkeypatch):
    (folder := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    route = start_route()
    with docker.APIClient(route.address, version="1.41") as api:
        assert api.containers() == []
    route.close()
    assert not os.path.lexists(Path(route.address.removeprefix("unix://")).parent)


@needs_client
def test_without_unix_sockets_a_port_serves_the_route_only(daemon, start_route, monkeypatch):
    monkeypatch.setattr(listener, "HAS_UNIX_SOCKETS", False)
    monkeypatch.setattr("runthrough.run.docker.daemon.socket_of", lambda api: None)
    route = start_route()
    assert route.address.startswith("tcp://127.0.0.1:")
    assert route.attempt("docker volume prune -f").returncode and daemon.changes == []
    route.sh(f"{ROUTE_VARIABLE}={route.workspace.id} docker volume prune -f")
    assert [call.path for call in daemon.changes] == ["/volumes/prune"]
