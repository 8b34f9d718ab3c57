import pytest

from tests.runthrough.run.support import (
    assert_failed,
    assert_passed,
    bash,
    line_of,
    server_file,
)

TEACHES_MTP = "---\nrunthrough: {method: mtp}\n---\n\n" + server_file()


@pytest.fixture
def deploy(port):
    def deployment(options, *directives, ask=True):
        serve = bash(f"python server.py --port {port} {options}", "stop-servers", *directives)
        return serve + (bash(f"curl -s -d question localhost:{port}") if ask else "")

    return deployment


def test_a_drafter_with_accepted_tokens_passes_beside_its_baseline(run, deploy):
    result = run(TEACHES_MTP, deploy("--drafter mtp"), deploy("--drafter none", "baseline"))
    assert_passed(result)
    assert [(s.method, s.tokens_per_step) for s in result.speculation] == [("mtp", 3.0)]


@pytest.mark.parametrize(
    ("options", "directives", "cause"),
    [
        ("--drafter none", [], "loaded no drafter, but the page teaches mtp"),
        ("--drafter ngram", [], "loaded the ngram drafter"),
        ("--drafter mtp --accepts 0", [], "accepted none of its 3 drafted tokens"),
        ("--drafter mtp", ["baseline"], "marked as the baseline, but it has a drafter"),
    ],
)
def test_a_deployment_that_does_not_speculate_fails(run, deploy, options, directives, cause):
    page = TEACHES_MTP + deploy(options, *directives) + deploy("--accepts 1 --drafter mtp")
    result = run(page)
    assert_failed(result, "speculation", cause)
    assert result.failure.line == line_of(page, "python server.py")
    assert result.failure.related_lines == (2,)
    assert result.blocks[1].status == "failed"


def test_a_server_that_was_never_asked_fails(run, deploy):
    result = run(TEACHES_MTP, deploy("--drafter mtp", ask=False))
    assert_failed(result, "speculation", "never drafted")


def test_a_server_that_the_page_kills_is_asked_first(run, port):
    script = f"""
        python server.py --port {port} --drafter mtp --accepts 0 &
        curl -s --retry 20 --retry-delay 1 --retry-connrefused -d question localhost:{port}
        kill $!
    """
    assert_failed(run(TEACHES_MTP, bash(script)), "speculation", "accepted none")


def test_a_page_whose_servers_do_not_say_fails(run, deploy):
    assert_failed(run(TEACHES_MTP, deploy("")), "speculation", "no server that it started")


def test_a_page_with_no_method_is_not_asked(run, deploy):
    assert_passed(run(server_file(), deploy("--drafter none")))
