"""`run --jobs`: several routes at a time, each in a network of its own."""

import json
import shutil
import signal
import subprocess
import sys
import uuid

import pytest

from runthrough.cli import main
from runthrough.run.polling import ticks
from tests.runthrough.run.support import (
    IMAGE,
    bash,
    block,
    needs,
    needs_sandbox,
    processes_with,
    server_file,
)

RUN = [sys.executable, "-m", "runthrough", "run", "--jobs", "2", "--format", "json"]
GREETING = block("json", '{"hello": "reader"}')

pytestmark = [needs("linux"), needs_sandbox]
needs_relay = pytest.mark.skipif(not shutil.which("slirp4netns"), reason="slirp4netns is missing")


def run_together(*arguments):
    done = subprocess.run([*RUN, *map(str, arguments)], capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout)["routes"], done.stderr


def statuses(routes):
    return [(route["status"], route["reason"]) for route in routes]


def serving(port, language="bash"):
    serve, ask = f"python server.py --port {port}", f"curl -s 127.0.0.1:{port}"
    return server_file() + block(language, serve) + block(language, ask) + GREETING


@needs_relay
def test_routes_serve_on_a_port_that_the_machine_has_in_use(write, stranger):
    pages = [write(serving(stranger.server_port), name=f"{name}.md") for name in "abc"]
    status, routes, _ = run_together(*pages)
    assert (status, statuses(routes)) == (0, [("passed", "")] * 3)
    assert stranger.asked == []


@needs_relay
@needs("windows")
@needs("powershell")
def test_the_windows_shells_get_a_network_too(write, stranger):
    port = stranger.server_port
    pages = [write(serving(port, shell), name=f"{shell}.md") for shell in ("bat", "powershell")]
    assert statuses(run_together(*pages)[1]) == [("passed", "")] * 2


@needs_relay
def test_a_pages_second_route_lets_other_pages_go_first(write, home):
    """Started together, both of the first page's routes would miss the cache."""
    fetch = "test -e ~/.cache/model && echo reused || { sleep 2; touch ~/.cache/model; }"
    first = "".join(f"/// tab | Option {n}\n{bash(f'{fetch} # {n}')}///\n\n" for n in (1, 2))
    pages = write(first, name="a.md"), write(bash("sleep 6"), name="b.md")
    routes = run_together(*pages)[1]
    assert [route["blocks"][0]["output"] for route in routes[:2]] == ["", "reused\n"]


def test_results_keep_the_pages_order_and_each_is_shown_whole(write):
    slow = write(bash("sleep 1"), bash("echo oops; exit 3"), bash("echo unreached"), name="a.md")
    quick = write(bash("echo one"), bash("echo two"), name="b.md")
    status, routes, shown = run_together(slow, quick)
    assert status == 1
    assert [(r["path"], r["status"]) for r in routes] == [
        (str(slow), "failed"),
        (str(quick), "passed"),
    ]
    about_quick = shown.partition(f"{quick} [linux]\n")[2].splitlines()
    assert "echo one" in about_quick[0] and "echo two" in about_quick[1]
    assert "| oops" in shown and "unreached" not in shown


@pytest.mark.parametrize(
    "option", ["--share-port={port}", "--env=HF_ENDPOINT=http://localhost:{port}"]
)
def test_a_route_that_needs_the_machines_loopback_gets_it(write, stranger, option):
    port = stranger.server_port
    pages = [write(bash(f"curl -s 127.0.0.1:{port}/{name}"), name=f"{name}.md") for name in "ab"]
    assert run_together(*pages, option.format(port=port))[0] == 0
    assert sorted(stranger.asked) == ["/a", "/b"]


@needs("docker")
@pytest.mark.parametrize("suffix", ["", " &"])
def test_scripts_that_call_docker_take_turns_and_reach_their_containers(write, port, suffix):
    start = (
        f'docker run -p 127.0.0.1:{port}:8000 -v "$PWD:/app:ro" --entrypoint python {IMAGE} '
        "/app/server.py --bind 0.0.0.0 --port 8000"
    )
    files = server_file() + block("text", start, "file up.sh")
    ask = block("bash", f"curl -s 127.0.0.1:{port}", f"wait-for {port}")
    page = files + bash(f"sh up.sh{suffix}") + ask + GREETING
    routes = run_together(*(write(page, name=f"{name}.md") for name in "ab"))[1]
    assert statuses(routes) == [("passed", "")] * 2


def test_routes_take_turns_where_they_get_no_network(write, port, tmp_path, monkeypatch):
    (broken := tmp_path / "bin" / "slirp4netns").parent.mkdir()
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(broken.parent), prepend=":")
    _, routes, shown = run_together(*(write(serving(port), name=f"{name}.md") for name in "ab"))
    assert statuses(routes) == [("passed", "")] * 2
    assert shown.count("routes that name the same port take turns: slirp4netns did not") == 1


@pytest.mark.parametrize("request_to_stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_the_run_ends_every_route(write, request_to_stop):
    mark = uuid.uuid4().hex
    pages = [write(bash(f"MARK={mark} sleep 600"), name=f"{name}.md") for name in "abc"]
    with subprocess.Popen([*RUN, *pages], stderr=subprocess.PIPE, text=True) as run:
        assert any(len(processes_with("MARK", mark)) == 2 for _ in ticks(60, 0.2))
        run.send_signal(request_to_stop)
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert processes_with("MARK", mark) == []


def test_a_route_whose_process_is_killed_fails_and_the_others_are_reported(write):
    mark = uuid.uuid4().hex
    pages = write(bash(f"MARK={mark} sleep 30"), name="a.md"), write(bash("true"), name="b.md")
    with subprocess.Popen([*RUN, *pages], stdout=subprocess.PIPE, text=True) as run:
        (sleeper,) = next(filter(None, (processes_with("MARK", mark) for _ in ticks(60, 0.2))))
        next(each for each in sleeper.parents() if each.ppid() == run.pid).kill()
        routes = json.loads(run.communicate(timeout=60)[0])["routes"]
    assert (run.returncode, [route["status"] for route in routes]) == (1, ["failed", "passed"])
    assert "ended with no result" in json.dumps(routes[0])


def test_jobs_are_refused_where_routes_depend_on_their_order(write, capsys):
    assert main(["run", str(write(bash("true"))), "--jobs", "2", "--update"]) == 2
    assert "leave out --jobs" in capsys.readouterr().err
