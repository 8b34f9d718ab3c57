import subprocess
import uuid

import docker
import pytest

from runthrough.run.servers import ports
from tests.runthrough.run.support import (
    IMAGE,
    assert_failed,
    assert_passed,
    bash,
    block,
    line_of,
    needs,
    server_file,
)

pytestmark = needs("docker")


def exists(name):
    return bool(subprocess.check_output(["docker", "ps", "-aq", "--filter", f"name={name}"]))


@pytest.fixture
def name():
    return f"runthrough-test-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def serve(name, port):
    def command(options, mount="$PWD"):
        return (
            f"docker run {options} --name {name} -p 127.0.0.1:{port}:80{port % 100:02} "
            f'-v "{mount}:/app:ro" --entrypoint python {IMAGE} '
            f"/app/server.py --bind 0.0.0.0 --port 80{port % 100:02}"
        )

    return command


@pytest.mark.parametrize("options", ["--rm", "--rm -it"])
def test_a_container_in_the_foreground_is_a_server(run, serve, name, port, options):
    ask = bash(f"curl -s 127.0.0.1:{port}") + block("json", '{"hello": "reader"}')
    again = bash(serve(options), "stop-servers")
    assert_passed(run(server_file(), bash(serve(options)), ask, again, ask))
    assert not exists(name) and ports.is_free(port)


def test_a_container_on_the_hosts_network_is_a_server(run, port):
    start = f"docker run --network host -v $PWD:/app --entrypoint python {IMAGE} /app/server.py"
    ask = bash(f"curl -s 127.0.0.1:{port}") + block("json", '{"hello": "reader"}')
    assert_passed(run(server_file(), bash(f"{start} --port {port}"), ask))
    assert ports.is_free(port)


def test_a_container_on_the_hosts_network_may_have_no_process(run, monkeypatch):
    asked = []

    def top(api, container):
        asked.append(container)
        return {"Titles": ["PID"], "Processes": None}  # the answer for one that has just ended

    monkeypatch.setattr(docker.APIClient, "top", top)
    assert_passed(run(bash(f"docker run --rm --network host --entrypoint sleep {IMAGE} 2")))
    assert asked


def test_a_failure_shows_the_containers_log_and_removes_it(run, serve, name, port):
    wait = f"curl -fs --retry 30 --retry-delay 1 --retry-all-errors 127.0.0.1:{port}"
    page = server_file() + bash(f"{serve('-d')}\n{wait}\ncurl -s 127.0.0.1:{port}/status/500")
    result = run(page)
    assert_failed(result, "http-error")
    log = result.failure.logs[f"the container of line {line_of(page, 'docker run')}"]
    assert "listening on" in log
    assert not exists(name) and ports.is_free(port)


def test_a_container_that_dies_fails_the_route_with_its_last_words(run, serve):
    page = server_file() + bash(serve("-d --rm", mount="$HOME/app")) + bash("sleep 80")
    result = run(page)
    assert_failed(result, "server-exited", "can't open file", "/app is mounted from", "empty")
    assert result.failure.line == line_of(page, "docker run")


def test_a_container_that_the_page_stops_has_not_crashed(run, serve, name):
    assert_passed(run(server_file(), bash(f"{serve('-d')}\ndocker rm -f {name}\nsleep 1")))


def test_a_container_that_the_page_leaves_is_removed(run, name):
    assert_passed(run(bash(f"docker create --name {name} {IMAGE}")))
    assert not exists(name)
