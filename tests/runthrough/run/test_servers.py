import socket
import threading

import pytest

from runthrough.pages import read_page
from runthrough.plan.routes import Walkthrough
from runthrough.run.route import run_route
from runthrough.run.servers import ports
from tests.runthrough.run.support import (
    LANGUAGES,
    assert_failed,
    assert_passed,
    bash,
    block,
    line_of,
    needs,
    on,
    server_file,
    shown,
)

HELLO = block("json", '{"hello": "reader"}')
WAIT = "curl -fs --retry 30 --retry-delay 1 --retry-all-errors"


@pytest.mark.parametrize(
    ("route", "remember", "recall"),
    [
        on("linux", "who=reader; hi() { echo hi $who; }", "hi; basename $PWD"),
        on("windows", "set WHO=reader", "echo hi %WHO%\nfor %f in (.) do echo %~nxf"),
        on("powershell", '$who = "reader"; function hi { "hi $who" }', "hi; Split-Path -Leaf $PWD"),
    ],
)
def test_a_foreground_server_gets_its_own_terminal(run, port, route, remember, recall):
    language = LANGUAGES[route]
    serve = f"python ../server.py --port {port} --loading 1"
    ask = f"curl -s http://127.0.0.1:{port}/"
    result = run(
        server_file(),
        block(language, f"mkdir sub\ncd sub\n{remember}\n{serve}\n{ask}"),
        HELLO,
        block(language, recall),
        shown("hi reader\nsub"),
        block(language, ask, "stop-servers", "fails 7"),
        block(language, serve),
        block(language, f"{ask}status/500"),
    )
    assert_failed(result, "http-error", "HTTP 500")
    assert [block.status for block in result.blocks] == ["passed"] * 7 + ["failed"]
    assert any("GET /status/500" in log for log in result.failure.logs.values())
    assert ports.is_free(port)


@pytest.mark.parametrize(
    "start", ["exec python server.py --port PORT", "python server.py --port PORT 2>&1 | tee log"]
)
def test_other_ways_to_hold_the_terminal(run, port, start):
    start = start.replace("PORT", str(port))
    assert_passed(run(server_file(), bash(start), bash(f"curl -s localhost:{port}"), HELLO))


@pytest.mark.parametrize(
    ("lines", "passes"),
    [
        ("started [4711]\n2020-01-02 03:04:05 ready", True),
        ("2020-01-02 03:04:05 ready\nstarted [4711]", False),
        ("stopped [4711]", False),
    ],
)
def test_a_servers_log_is_shown_in_part_and_from_another_run(run, port, lines, passes):
    log = 'echo "started [$$]"; echo loading; date "+%F %T ready"'
    result = run(server_file(), bash(f"{log}; python server.py --port {port}"), shown(lines))
    assert result.status == ("passed" if passes else "failed")


def test_a_server_in_a_python_block_gets_its_own_terminal(run, port):
    serve = (
        "from http.server import HTTPServer, SimpleHTTPRequestHandler\n\n"
        f'HTTPServer(("127.0.0.1", {port}), SimpleHTTPRequestHandler).serve_forever()'
    )
    ask = f'import requests\n\nprint(requests.get("http://127.0.0.1:{port}").status_code)'
    assert_passed(run(block("python", serve), block("python", ask), shown("200")))


@pytest.mark.parametrize(
    ("route", "start"),
    [
        on("linux", "python server.py --port PORT --loading 3 &"),
        on("windows", "start /b python server.py --port PORT --loading 3"),
    ],
)
def test_the_page_waits_for_its_own_background_server(run, port, route, start):
    start = start.replace("PORT", str(port))
    language = LANGUAGES[route]
    wait = block(language, f"{WAIT} http://127.0.0.1:{port}/")
    assert_passed(run(server_file(), block(language, start), wait, HELLO))
    assert ports.is_free(port)


def test_a_background_server_does_not_cut_its_line_short(run, port):
    line = bash(f"python server.py --port {port} & sleep 3; echo done")
    assert_passed(run(server_file(), line, shown("... done")))


def test_not_a_server_waits_for_the_end(run, port):
    line = bash(f"timeout 3 python server.py --port {port} || echo done", "not-a-server")
    assert_passed(run(server_file(), line, shown("... done")))


def test_a_server_that_dies_at_the_start_fails_its_block(run):
    result = run(server_file(), bash("python server.py --port many"))
    assert_failed(result, "command-failed", "invalid int value")


def test_the_log_of_a_background_server_that_died_is_shown(run, port):
    page = server_file() + bash(
        f"(sleep 0.5; python server.py) &\n{WAIT} --retry 2 localhost:{port}"
    )
    result = run(page)
    assert_failed(result, "server-exited", "--port")
    assert result.failure.line == line_of(page, "(sleep")


def test_a_port_in_use_stops_the_route_before_anything_runs(run, stranger, tmp_path):
    port = stranger.server_port
    result = run(
        bash(f"touch {tmp_path}/ran"), bash(f"curl http://localhost:{port}/"), on_host=True
    )
    assert_failed(result, "port-in-use", f"port {port}", "process")
    assert not stranger.asked and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("bash", 'curl -s "http://127.0.0.1:$((HALF + REST))/" || true'),
        ("python", 'import requests\n\nrequests.get(f"http://127.0.0.1:{HALF + REST}/")'),
    ],
)
def test_a_computed_port_is_guarded_too(run, stranger, language, code):
    code = code.replace("HALF", "1000").replace("REST", str(stranger.server_port - 1000))
    assert_failed(run(block(language, code)), "port-in-use")
    assert not stranger.asked


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_port_is_taken_at_either_loopback_address(host):
    try:
        holder = socket.create_server((host, 0), family=socket.getaddrinfo(host, 0)[0][0])
    except OSError:
        pytest.skip(f"this machine has no {host}")
    with holder:
        assert not ports.is_free(taken := holder.getsockname()[1])
    assert ports.is_free(taken)


def test_a_server_may_answer_400_while_it_loads(run, port):
    start = bash(f"python server.py --port {port} --loading 2.5 --loading-status 400")
    assert_passed(run(server_file(), start, bash(f"curl localhost:{port}"), HELLO))


def test_a_server_may_open_another_port_first(run, port):
    start = bash(f"sh -c 'python server.py --port 0 & sleep 3; python server.py --port {port}'")
    assert_passed(run(server_file(), start, bash(f"curl localhost:{port}"), HELLO))


@pytest.mark.parametrize("what", ["http://127.0.0.1:PORT/", "PORT", '"listening on"'])
@pytest.mark.parametrize("redirection", ["", ">log"])
def test_wait_for(run, port, what, redirection):
    loading = 1 if "http" in what else 0
    start = f"(sleep 0.5; python server.py --port {port} --loading {loading}) {redirection} &"
    ask = bash(f"curl localhost:{port}", f"wait-for {what.replace('PORT', str(port))}")
    assert_passed(run(server_file(), bash(start), ask, HELLO))


def test_wait_for_finds_a_line_that_the_other_stream_cuts_into(run):
    start = "(printf 'ready to '; sleep 0.2; echo noise >&2; sleep 0.2; echo serve; sleep 60) &"
    assert_passed(run(bash(start), bash("kill %1", 'wait-for "ready to serve"', "timeout 20")))


def test_a_wait_ends_at_its_timeout_or_when_the_server_dies(run, port, stranger):
    waiting = bash("true", f"wait-for {port}", "timeout 0.5")
    assert_failed(run(bash("sleep 60 &"), waiting), "wait-for", f"port {port}", "0.5 s")
    assert_failed(
        run(bash("sh -c 'sleep 0.3; exit 3' &"), bash(":", f"wait-for {port}")), "server-exited"
    )
    assert_failed(
        run(bash("true", f"wait-for http://localhost:{stranger.server_port}")), "port-in-use"
    )
    assert not stranger.asked


def test_ctrl_c_in_a_transcript_stops_the_command(run, port):
    serve = f"$ python server.py --port {port}\nlistening on {port}\n^C\n"
    follow = "$ echo a >log; tail -f log\na\n^C\n$ echo after\nafter"
    assert_passed(run(server_file(), block("console", serve + serve + follow)))


def test_a_shared_port_may_be_asked(run, stranger):
    port = stranger.server_port
    assert_passed(run(bash(f"curl -s localhost:{port}/db"), shared_ports=[port]))
    assert stranger.asked == ["/db"]


@needs("linux")
def test_routes_that_need_one_port_take_turns(write, port):
    page = read_page(write(server_file(), bash(f"python server.py --port {port}")))
    results = []
    threads = [
        threading.Thread(
            target=lambda: results.append(run_route(page, Walkthrough(page).systems[0]))
        )
        for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [result.status for result in results] == ["passed", "passed"]


def test_a_page_can_run_a_page_that_needs_the_same_port(run, port):
    inner = f"<!-- runthrough: file inner.md -->\n````\n{bash(f'echo localhost:{port}')}````\n\n"
    assert_passed(run(inner, bash("runthrough run inner.md", "timeout 60")))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("serve --rest_port 8001", {8001}),
        ("export PORT=8002", {8002}),
        ("curl http://localhost:8003/v1 http://example.com:8004", {8003}),
        ("docker run -p 127.0.0.1:9000:8000 image serve --port 8000", {9000}),
        ("mkdir -p 2024 && echo support 24", set()),
    ],
)
def test_ports_named(text, named):
    assert ports.ports_named(text) == named


def test_a_background_server_has_until_the_next_block_is_pasted(run, port):
    start, ask = f"(sleep 1; python server.py --port {port}) &", f"curl localhost:{port}"
    assert_passed(run(server_file(), bash(start), bash(ask), HELLO))
    result = run(bash(f"sleep 600 &\n{ask}"))
    assert result.failure.fix == f"<!-- runthrough: wait-for {port} -->"


def test_a_server_is_restarted_once_the_page_is_done_with_it(run, port):
    start = bash(f"python server.py --port {port}")
    result = run(server_file(), start, server_file(), start, start)
    assert [each.status for each in result.blocks] == ["passed"] * 4 + ["failed"]
    assert [each.rule for each in result.warnings] == ["port-in-use"]
    assert result.failure.fix == "<!-- runthrough: stop-servers -->"


def test_only_a_strict_run_minds_a_variant_on_the_same_port(run, port):
    start = f"python server.py --port {port}"
    page = server_file() + bash(start) + bash(f"{start} --loading 0")
    assert_passed(run(page))
    assert_failed(run(page, strict=True), "command-failed", "in use")
