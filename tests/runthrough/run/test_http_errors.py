import pytest

from tests.runthrough.run.support import (
    assert_failed,
    assert_passed,
    bash,
    block,
    line_of,
    server_file,
)


@pytest.fixture
def ask(run, port):
    """Runs blocks beside a server, whose address stands for URL in them."""

    def run_beside_server(*blocks, loading=0):
        start = f"python server.py --port {port} --loading {loading} &"
        wait = "until curl -sf -o /dev/null URL || [ $? = 22 ]; do sleep 0.1; done"
        page = server_file() + bash(f"{start}\n{wait}") + "".join(blocks)
        run_beside_server.page = page
        return run(page.replace("URL", f"http://127.0.0.1:{port}"))

    return run_beside_server


@pytest.mark.parametrize(
    "command",
    [
        "curl URL/status/404",
        "curl -s URL/status/404 2>/dev/null | cat",
        "curl -s URL/status/404; curl -s URL",
        "curl -s URL/status/404 URL",
        "curl -sf URL/status/404",
        "curl -s -d bad URL; curl -s -d good URL",
    ],
)
def test_an_unannounced_error_fails(ask, command):
    result = ask(bash(f"{command} # here"))
    assert_failed(result, "http-error", "answered HTTP 40")
    assert result.failure.line == line_of(ask.page, "# here")


@pytest.mark.parametrize(
    "code",
    [
        'import requests\n\nrequests.post("URL", data="bad")',
        'import httpx\n\nhttpx.post("URL", content="bad")',
    ],
)
def test_python_clients_that_do_not_raise_are_caught(ask, code):
    assert_failed(ask(block("python", code)), "http-error", "HTTP 400")


def test_an_announced_error_passes_with_any_client(ask):
    raising = 'import requests\n\nrequests.get("URL/status/400").raise_for_status()'
    result = ask(
        bash("curl -s URL/status/400", "http-error 400"),
        block("json", '{"asked": "/status/400"}'),
        bash("curl -sf URL/status/400", "http-error 400"),
        block("python", raising, "http-error 400"),
    )
    assert_passed(result)


def test_an_announced_error_must_happen(ask):
    assert_failed(ask(bash("curl -s URL", "http-error 400")), "announced-error", "got HTTP 200")


def test_another_error_than_the_one_announced_fails(ask):
    result = ask(bash("curl -s URL/status/404", "http-error 400"))
    assert_failed(result, "http-error", "HTTP 404", "announces HTTP 400")


def test_errors_while_waiting_do_not_count(ask):
    assert_passed(ask(bash("until curl -s URL | grep hello; do sleep 0.2; done"), loading=1.5))
