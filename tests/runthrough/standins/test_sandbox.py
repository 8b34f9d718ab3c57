import json
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from runthrough.cli import main
from runthrough.running.values import Values, read_values
from runthrough.standins import limits, sandbox
from tests.runthrough.running.support import assert_failed, assert_passed, bash, processes_with


def test_the_host_is_out_of_reach(run, tmp_path, monkeypatch):
    mark = uuid.uuid4().hex
    values = Values(variables={"TEST_MARK": mark})
    (tmp_path / "private").write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as unix:
        monkeypatch.chdir(tmp_path)
        unix.bind("socket")
        server.setblocking(False)
        result = run(
            bash(f"""
            test ! -e {tmp_path}/private -a ! -e {tmp_path}/socket
            echo changed > {tmp_path}/private
            test ! -w {sys.prefix} -a ! -w {sandbox.PACKAGE} -a ! -w /usr -a ! -w /etc
            test ! -w /proc/sys/kernel/core_pattern
            test ! -O /dev/null || grep -q ' /dev/null ro' /proc/self/mountinfo
            echo discarded > /dev/null
            grep -q '^CapEff:.0*$' /proc/self/status
            test "$(grep -c '^....' /proc/net/route)" = 1
            if curl -s 127.0.0.1:$(({server.getsockname()[1]})); then false; fi
            env -u RUNTHROUGH_ROUTE setsid tail -f /dev/null &
            """),
            values=values,
        )
        with pytest.raises(BlockingIOError):
            server.accept()
    assert_passed(result)
    assert (tmp_path / "private").read_text() == "kept"
    assert not processes_with("TEST_MARK", mark)


def test_with_no_sandbox_nothing_runs(page, tmp_path, monkeypatch, capsys):
    page.write_text(bash(f"touch {tmp_path}/ran"))
    monkeypatch.setattr(sandbox, "find_program", lambda name: None)
    monkeypatch.setattr(sandbox, "why_unavailable", sandbox.why_unavailable.__wrapped__)
    assert main(["run", str(page), "--stand-ins"]) == 2
    monkeypatch.setenv("RUNTHROUGH_STAND_INS", "true")
    assert main(["run", str(page)]) == 2
    assert main(["doctor"]) == 0
    out, err = capsys.readouterr()
    assert "only in a sandbox" in err and "stand-ins   cannot run" in out
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("option", [["--update"], ["--share-port", "80"]])
def test_options_that_cannot_work_are_refused(needs_sandbox, page, option, capsys):
    page.write_text(bash("true"))
    assert main(["run", str(page), "--stand-ins", *option]) == 2
    assert option[0] in capsys.readouterr().err


def test_reports_say_that_stand_ins_were_used(needs_sandbox, page, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    page.write_bytes(bash("pip install vllm\ntouch left").replace("\n", "\r\n").encode("utf-16"))
    reports = [f"--report={tmp_path / name}" for name in ("r.json", "r.xml")]
    assert main(["run", str(page), "--stand-ins", "--keep", *reports]) == 0
    out = capsys.readouterr().out
    assert "Routes: 1 passed with stand-ins, 0 failed" in out
    [route] = json.loads((tmp_path / "r.json").read_text())["routes"]
    assert (route["status"], route["stand_ins"]) == ("passed", ["pip"])
    assert "passed with stand-ins: pip" in (tmp_path / "r.xml").read_text()
    assert Path(out.partition("is kept: ")[2].split()[0], "left").exists()


def test_copies_and_secrets_get_in_and_secrets_are_masked(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "not-for-reports")
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "greeting").write_text("hello")
    values = read_values([], ["HUB_TOKEN"])
    result = run(bash('echo "$(cat greeting) $HUB_TOKEN"; false', "copy app"), values=values)
    assert_failed(result, "command-failed", "hello ***")


def test_a_page_that_ends_the_runner_has_failed(run):
    assert_failed(run(bash("kill -9 $PPID")), "runner", "ended before the route did")


def test_pytest_runs_pages_in_the_sandbox(needs_sandbox, page, tmp_path):
    page.write_text(bash("vllm --version"))
    command = [sys.executable, "-m", "pytest", "--runthrough", "--runthrough-stand-ins"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "1 passed with stand-ins" in done.stdout


def test_only_the_variables_named_come_in(run, monkeypatch):
    monkeypatch.setenv("PRIVATE", "kept")
    values = Values(variables={"NAMED": "given"})
    assert_passed(run(bash('test "$PRIVATE$NAMED" = given'), values=values))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("for n in $(seq 60); do /bin/sleep 60 & done", "50 processes"),
        ("head -c 200M /dev/zero >big", "200 MB"),
    ],
)
def test_memory_and_processes_are_capped(run, monkeypatch, command, words):
    monkeypatch.setattr(limits, "MAX_PROCESSES", 50)
    monkeypatch.setattr(limits, "MAX_MEMORY_BYTES", 200 << 20)
    assert_failed(run(bash(f"{command}\n/bin/sleep 60")), "runner", words)
