import json
import subprocess
import sys

import pytest

from tests.runthrough.run.support import bash, block, needs, server_file

pytestmark = needs("linux")


@pytest.fixture
def run_pytest(tmp_path):
    def call(*arguments):
        command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return call


def test_pages_are_collected_only_when_asked(write, run_pytest):
    write(bash("true"), name="good.md")
    write(bash("echo why >&2; false"), name="bad.md")
    write(bash("true", "skip not today"), name="skipped.md")
    write("Only prose.\n", name="prose.md")
    assert run_pytest().returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    out = run_pytest("--runthrough").stdout
    assert "good.md::linux PASSED" in out and "bad.md:2: error [command-failed]" in out
    assert "1 failed, 1 passed, 1 skipped" in out


def test_a_required_route_fails_instead_of_being_skipped(write, run_pytest, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-daemon")
    write("/// tab | Docker\n", bash("true"), "///\n")
    assert "1 skipped" in run_pytest("--runthrough").stdout
    assert "1 failed" in run_pytest("--runthrough", "--runthrough-require=docker").stdout
    assert "choose from" in run_pytest("--runthrough", "--runthrough-require=dokcer").stderr


def test_strictness_is_asked_for(write, run_pytest):
    write(bash("true"), block("yaml", "passed: over"))
    assert "1 passed" in run_pytest("--runthrough").stdout.splitlines()[-1]
    assert "1 failed" in run_pytest("--runthrough", "--runthrough-strict").stdout.splitlines()[-1]


def test_the_fixture_takes_a_path_and_a_routes_name(write, run_pytest):
    write("## Option 1\n", bash("true"), "## Option 2\n", bash("false"))
    write(
        "import pytest\n"
        "@pytest.mark.parametrize('name', ['linux, Option 1', 'linux', 'docker'])\n"
        "def test_it(run_page_route, name):\n"
        "    assert run_page_route('page.md', name).status == 'passed'\n",
        name="test_own.py",
    )
    out = run_pytest().stdout
    assert "test_it[linux, Option 1] PASSED" in out and "test_it[linux] FAILED" in out
    assert "error [command-failed] linux, Option 2" in out
    assert "page.md has no route `docker`. Its routes: linux, Option 1; linux, Option 2" in out


def test_workers_share_a_port_and_one_report(write, run_pytest, port, tmp_path):
    for name in "ab":
        write(server_file(), bash(f"python server.py --port {port}"), name=f"{name}.md")
    done = run_pytest("--runthrough", "-n2", "--runthrough-report=routes.json")
    assert done.returncode == 0 and "[gw1]" in done.stdout, done.stdout
    routes = json.loads((tmp_path / "routes.json").read_text())["routes"]
    assert [(r["path"], r["status"]) for r in routes] == [("a.md", "passed"), ("b.md", "passed")]
