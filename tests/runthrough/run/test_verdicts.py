"""What a careful reader would call a failure, and what not, beyond a command's own status."""

import json
import subprocess
import sys

import pytest

from runthrough.cli import main
from runthrough.pages import parse_page
from runthrough.plan.routes import Walkthrough
from runthrough.run import background
from runthrough.run.inner_shells import opens_shell
from runthrough.run.outputs.matching import difference
from tests.runthrough.run.support import (
    IMAGE,
    LANGUAGES,
    assert_failed,
    assert_passed,
    bash,
    block,
    needs,
    on,
    posix_only,
    server_file,
    shown,
)


def test_the_pages_own_options_do_not_upset_the_driver(run):
    function = "f() { cat <<EOF\nkept\nEOF\n}"
    first = bash(f"set -eu\nIFS=,\n[ -d nodir ] && echo no\n{function}\nexit 0")
    assert_passed(run(first, bash('f; echo "$_$IFS"'), shown("kept f,")))


def test_a_here_document_that_never_closes_fails(run):
    assert_failed(run(bash("cat <<END\na\n END")), "command-failed", "never closes", "`END`")


@pytest.mark.parametrize(
    ("route", "start"),
    [
        on("linux", "python late.py &"),
        on("linux", "python late.py & disown; wait"),
        pytest.param(
            "windows",
            "start /b python late.py",
            marks=[needs("windows"), posix_only("bridge to tell the status")],
        ),
        on("powershell", "Start-Job { python late.py; 'more' }"),
        on("powershell", "python late.py &"),
        on("powershell", "$job = Start-Process python late.py -PassThru"),
    ],
)
def test_a_job_that_fails_after_the_last_command_fails_the_route(run, route, start, monkeypatch):
    if route != "linux":  # On a busy machine, these shells take seconds to start a job.
        monkeypatch.setattr(background, "GRACE_SECONDS", 60)
    late = block("text", "import time; time.sleep(0.5); exit(4)", "file late.py")
    assert_failed(run(late, block(LANGUAGES[route], start)), "server-exited", "status 4")


def test_a_job_that_keeps_running_is_watched_for_the_grace_time_and_no_longer(run):
    late = f"sleep {background.GRACE_SECONDS / 2}; exit 4"
    assert_failed(run(bash(f"sh -c '{late}' &")), "server-exited", "status 4")
    assert_passed(run(bash("sh -c 'sleep 600; exit 4' &")))


@pytest.mark.parametrize(
    ("commands", "output", "passes"),
    [
        ("diff a b", "1c1\n< a\n---\n> b", True),
        ("cmp a b", "a b differ: ...", True),
        ("grep -c x a", "0", True),
        ("cat c", "cat: c: No such file or directory", True),
        ("git diff --no-index --name-only a b", "b", True),
        ("sh -c 'echo give a name >&2; exit 2'", "give a name", True),
        ("sh -c 'echo 1 failed; exit 1'", "1 failed", True),
        ("diff a b\necho same", "same", False),
        ("diff a b", "...", False),
        ("grep x a\necho done", "done", False),
        ("cat a c", "a\n...", False),
        ("sh -c 'echo fine; exit 1'", "fine", False),
    ],
)
def test_a_status_is_no_failure_if_the_page_shows_what_it_stands_for(run, commands, output, passes):
    result = run(bash("echo a >a; echo b >b"), bash(commands), "Output:\n\n", shown(output))
    assert [each.rule for each in result.failures] == ([] if passes else ["command-failed"])


def test_http_errors_count_unless_the_page_handles_them(run, port):
    url = f"http://127.0.0.1:{port}/status/404"
    asks = f"import http.client as h; c = h.HTTPConnection('127.0.0.1', {port}); " + (
        "c.request('GET', '/status/404'); r = c.getresponse()"
    )
    result = run(
        server_file(),
        bash(f"python server.py --port {port}"),
        bash(f"code=$(curl -so /dev/null -w '%{{http_code}}' {url})\ntest $code = 404"),
        bash(f'python -c "{asks}; assert r.status == 404"'),
        bash(f"PATH=/usr/bin:$PATH\ncurl -sD - {url}", "http-error 404"),
        bash(f"sh -c '/usr/bin/curl -s {url}'", "http-error 404"),
        bash(f"python - <<EOF\n{asks}\nEOF"),
    )
    assert_failed(result, "http-error", "HTTP 404")
    assert [each.status for each in result.blocks] == ["passed"] * 6 + ["failed"]


@pytest.mark.parametrize(
    ("words", "language", "summary"),
    [
        ("You should get:", "text", "(the output shown)"),
        ("### Expected output", "yaml", "(the output shown)"),
        ("Output:", "console", "(the output shown)"),
        ("To see the output, run:", "console", "b"),
        ("Put this in `a.json`, as shown:", "json", "(save a.json)"),
        ("Add this to your settings, as shown:", "json", "(json)"),
        ("Your `a.json` should look like this:", "json", "(json)"),
        ("Next:", "sh-session", "b"),
    ],
)
def test_what_is_done_with_a_block(words, language, summary):
    page = parse_page(bash("a") + f"{words}\n\n" + block(language, "b"))
    assert Walkthrough(page).systems[0].all_steps[-1].summary == summary


@pytest.mark.parametrize(
    ("words", "language", "text", "kind"),
    [
        ("If all is well, you should see output like this", "bash", "tip: go\n== 3 ==", "OUTPUT"),
        ("The log may hold this warning:", "shell", "(Worker pid=4) WARNING slow", "TEXT"),
        ("If you see this error:", "bash", "Error: no such file", "TEXT"),
        ("If you see this error:", "console", "Error: no such file", "TEXT"),
        ("If you get this response (from v1.2):", "json", '{"ok": false}', "TEXT"),
        ("You might see:", "text", "busy", "TEXT"),
        ("If you get no error, you should see:", "text", "done", "OUTPUT"),
        ("You may see a bar. The output is:", "text", "done", "OUTPUT"),
        ("If you see an error, run:", "bash", "acme repair", "COMMANDS"),
        ("To read the log:", "bash", "Then type\ncat log", "COMMANDS"),
        ("Next:", "bash", "Error: no such file", "TEXT"),
        ("", "bash", "NAME   AGE\nweb    3d", "OUTPUT"),
        ("", "sh", "JOB ID   AGE\n4f2a     3d", "OUTPUT"),
        ("", "bash", "Hello, world!", "OUTPUT"),
        ("Expect to see this message:", "sh", "Status: up", "OUTPUT"),
        ("Add this to your settings:", "bash", "kind: Pod\nspec:\n  - name x", "TEXT"),
        ("You may see:", "console", "Permission denied", "TEXT"),
        ("This may result in an error:", "bash", "Load failed: 5", "TEXT"),
        ("If you hit the endpoint you will get:", "text", "done", "OUTPUT"),
        ("If you get no error you should see:", "text", "done", "OUTPUT"),
        ("It is ready when you see:", "text", "done", "OUTPUT"),
    ],
)
def test_printed_text_is_not_run_and_is_compared_only_if_promised(words, language, text, kind):
    page = parse_page(bash("a") + f"{words}\n\n" + block(language, text))
    step = Walkthrough(page).systems[0].all_steps[-1]
    assert step.kind.name == kind
    assert bool(step.why_passed_over) == (kind == "TEXT")


@pytest.mark.parametrize("words", ["", "Check the output:", "If you see an error, run:"])
@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("bash", "[ -f out.txt ]"),
        ("shell", '[ "$a" = b ]'),
        ("bash", "[ 1 -eq 2 ]"),
        ("bash", "R CMD check ."),
        ("bash", "2to3 app.py"),
        ("bash", "Acme logs web"),
        ("bash", "...\nacme logs  # the last hour"),
        ("bash", "Step 1:\n./check.sh"),
        ("bash", "\uff04 acme logs"),
        ("bash", "\u200bacme logs"),
        ("bat", "Findstr error log.txt"),
        ("bat", "D:"),
        ("bat", "Step 1:\nC:\\tools\\acme.exe"),
        ("powershell", "[Console]::WriteLine('a')"),
    ],
)
def test_a_fence_that_may_hold_a_command_is_run(words, language, text):
    page = parse_page(block(language, "echo a") + f"{words}\n\n" + block(language, text))
    assert Walkthrough(page).systems[-1].steps[-1].script == text + "\n"


@pytest.mark.parametrize(
    ("text", "commands", "output"),
    [
        ("acme up\nAll is well\nacme down\nDone.", "acme up\nacme down", "All is well\nDone."),
        ("pip list\nName   Version\nuv     0.5", "pip list", "Name   Version\nuv     0.5"),
        ("acme up\n[ -d a ]\nAll is well", "acme up\n[ -d a ]", "All is well"),
        ("% acme up\nok", "acme up", "ok"),
        ("\u276f acme up\nok", "acme up", "ok"),
        ("acme up\n100%|##| 3/3", "acme up", "100%|##| 3/3"),
    ],
)
def test_commands_are_told_from_the_output_among_them(text, commands, output):
    (step,) = Walkthrough(parse_page(block("console", text))).systems[0].steps
    assert step.script == commands + "\n"
    assert "\n".join(line.text for each in step.exchanges for line in each.output) == output


def test_output_below_a_command_in_a_console_fence_is_compared(run):
    json = """python -c "import json; print(json.dumps(dict(a=1, b=2)))"\n\n{\n  "a": 1\n}"""
    result = run(
        block("console", json),
        block("console", "echo All is well\nAll is well\necho NAME AGE\nNAME   AGE"),
        block("console", "echo All is well\nAll is lost"),
    )
    assert_failed(result, "output", "All is lost")
    assert [each.status for each in result.blocks] == ["passed", "passed", "failed"]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("bash", "echo a\nAll is well"),
        ("console", "All is well\necho a"),
        ("console", "echo a\nR CMD build ."),
        ("console", "echo a\n2to3 app.py"),
        ("console", "echo a\n[ -f a ] || touch a"),
        ("console", 'echo a\n[ "$a" = b ] || touch a'),
        ("console", "cat <<END\nAll is well\nEND"),
        ("console", "case $a in\n1) echo a;;\nesac"),
        ("console", "echo a\nAll is well\ntest -f a"),
        ("console", "echo a\n...\n./check.sh"),
        ("console", "if true; then\n  echo a\n  Acme up\n  echo b\nfi"),
        ("console", "% Total    % Received\ncurl x"),
        ("console", "ports=(\n80 443\n)"),
    ],
)
def test_what_may_be_a_command_is_run_as_written(language, text):
    (linux,) = Walkthrough(parse_page(block(language, text) + bash("true"))).systems
    assert linux.steps[0].script == text + "\n"


@needs("linux")
@pytest.mark.parametrize(("printed", "status"), [("Status: up", 0), ("touch made", 1)])
def test_an_update_does_not_turn_shown_output_into_a_command(printed, status, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(bash(f"echo {printed}") + bash("Status: down"))
    assert main(["run", str(page), "--route", "linux", "--update"]) == status
    assert page.read_text().endswith(bash("Status: down" if status else printed))


def test_every_fence_is_in_the_report(run):
    result = run(block("", "$ echo a\na"), "Settings:\n\n", block("yaml", "a: 1"))
    assert [each.status for each in result.blocks] == ["passed", "skipped"]
    assert "`yaml` is not run" in result.blocks[1].reason


@pytest.mark.parametrize(
    ("text", "is_problem"),
    [
        ("<!-- runthrough skip why -->", True),
        ("<!-- runtrough: skip why -->", True),
        ("Text <!-- runthrough: skip why -->", True),
        ("---\nRunThrough: {method: mtp}\n---", True),
        ("<!-- runthrough tests this page -->", False),
        ("Write `<!-- runthrough: skip why -->` above it", False),
    ],
)
def test_an_instruction_that_misses_is_a_problem(text, is_problem):
    assert bool(parse_page(f"{text}\n" + bash("true")).problems) is is_problem


def test_a_bare_ellipsis_in_json():
    real = '{"a": 1, "b": [1, 2, 3], "c": {"d": 4}}'
    assert difference('{... "b": [1, ..., 3], "c": {...}, "a": ...}', real) is None
    assert "`b[2]`" in difference('{"b": [..., 2],\n...}', real)


def test_a_run_of_nothing_fails_if_required(write, capsys):
    page = str(write(block("yaml", "a: 1")))
    options = ([], ["--require=all"], ["--require=all", "--shard=1/2"])
    assert [main(["run", page, *each]) for each in options] == [0, 1, 0]
    assert capsys.readouterr().out.count("Nothing was run") == 3


def test_values_come_from_settings_and_options_and_stay_secret(write, capsys, monkeypatch):
    monkeypatch.setenv("MINE", "hush")
    write('set = ["<who>=env:MINE"]\nenv = ["A=1", "B=1"]', name="runthrough.toml")
    page = write(bash("echo <n> $A $B"), shown("<n> 1 2"), bash("ls <who>"))
    assert main(["run", str(page), "--set=<n>=7", "--env=B=2", "--format=json"]) == 1
    out, err = capsys.readouterr()
    assert json.loads(out)["routes"][0]["failure"]["command"] == "ls ***"
    assert "hush" not in out + err


def test_text_beyond_the_systems_code_page_does_not_crash(write, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    page = write(block("python", 'raise SystemExit("猫")'))
    command = [sys.executable, "-m", "runthrough", "run", page, "--format=github"]
    assert "猫".encode() in subprocess.run(command, capture_output=True).stdout


@pytest.mark.parametrize(
    ("command", "opens"),
    [
        ("docker run --rm -it \\\n  -v $(pwd):/w image /bin/bash", True),
        ("docker exec -i name sh", True),
        ("docker run -it --entrypoint bash image", True),
        ("docker run -it image bash -c 'ls'", False),
        ("docker run -d -it image bash", False),
        ("echo ls | docker exec -i name sh", False),
    ],
)
def test_which_commands_open_a_shell(command, opens):
    assert opens_shell(command) is opens


@pytest.mark.parametrize("directives", [(), ("skip no image",)])
def test_commands_for_a_container_never_run_on_the_host(run, tmp_path, directives):
    result = run(
        bash("docker exec -it name bash", *directives), bash(f"touch {tmp_path}/ran"), on_host=True
    )
    assert result.status == "not-run" and not (tmp_path / "ran").exists()


@needs("docker")
def test_a_container_with_its_own_proxy_settings_is_watched(run):
    start = f"docker run -d -e NO_PROXY=a -e no_proxy=a --entrypoint sh {IMAGE} -c 'exit 5'"
    assert_failed(run(bash(start)), "server-exited", "status 5")


@posix_only("bubblewrap")
@pytest.mark.parametrize(("status", "verdict"), [(0, "passed"), (1, "skipped")])
def test_needs_bwrap_asks_whether_it_may_make_a_sandbox(
    run, tmp_path, monkeypatch, status, verdict
):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\nexit {status}\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert run(bash("true", "needs bwrap"), bash("true"), on_host=True).blocks[0].status == verdict


@pytest.mark.parametrize(
    ("route", "transcript"),
    [
        on("windows", 'C:\\> python -c "exit(3)"\nC:\\> echo %errorlevel%\n3'),
        on("powershell", 'PS> python -c "exit(3)"\nPS> $LASTEXITCODE\n3'),
        on("powershell", "PS> Get-Item nofile\nGet-Item: Cannot find path ..."),
    ],
)
def test_a_windows_transcript_may_show_a_failure(run, route, transcript):
    assert_passed(run(block("console", transcript)))


@needs("powershell")
def test_powershell_blames_the_line_within_a_loop(run):
    loop = "foreach ($n in 1) {\n  $n\n  Get-Item nofile\n}"
    assert run(block("powershell", loop)).failure.line == 4
