import json
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path
from xml.etree import ElementTree

import pytest

from runthrough.cli import main
from runthrough.run import availability
from runthrough.run.servers import ports
from tests.runthrough.run.support import bash, block, needs, posix_only, server_file, shown

TWO_ROUTES = bash("echo on linux") + block("bat", "echo on windows")


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def no_wine(monkeypatch):
    find = availability.find_program
    monkeypatch.setattr(availability, "find_program", lambda n: None if n == "wine" else find(n))


def test_json_has_the_documented_shape(cli, write):
    page = write(bash("true"), bash("echo oops >&2; exit 3"), bash("true"))
    status, out, err = cli("run", page, "--format", "json")
    report = json.loads(out)
    assert status == 1 and "FAIL" in err
    (finding,), (route,) = report["findings"], report["routes"]
    assert finding.keys() >= {"path", "line", "related_lines", "rule", "severity", "message"}
    assert (finding["line"], finding["severity"]) == (6, "error") and "oops" in finding["message"]
    assert (route["path"], route["route"], route["status"]) == (str(page), "linux", "failed")
    assert route["stand_ins"] == []
    blocks = [(block["line"], block["status"], block["seconds"] > 0) for block in route["blocks"]]
    assert blocks == [(1, "passed", True), (5, "failed", True), (9, "not-run", False)]


def test_a_failure_shows_line_command_output_and_server_log(cli, write, port):
    ask = f"curl -s 127.0.0.1:{port}/status/500"
    page = write(
        bash(ask, "skip not yet"), server_file(), bash(f"python server.py --port {port}\n{ask}")
    )
    status, out, _ = cli("run", page)
    assert status == 1
    assert f"{page}:{len(page.read_text().splitlines()) - 2}: error [http-error]" in out
    for evidence in (f"| {ask}", '| {"asked": "/status/500"}', f"| listening on {port}"):
        assert evidence in out
    assert "Blocks skipped: 1." in out


def test_a_route_not_run_fails_only_if_required(cli, write, no_wine):
    page = write(TWO_ROUTES)
    status, out, _ = cli("run", page)
    assert status == 0 and "1 passed, 0 failed, 1 not run" in out and "apt-get install wine" in out
    assert cli("run", page, "--require", "linux")[0] == 0
    assert cli("run", page, "--require", "all")[0] == 1


@needs("linux")
@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac runs that route")
def test_all_leaves_out_macos_on_another_system(cli, write):
    page = write(
        '=== "Linux"\n    ```bash\n    true\n    ```\n',
        '=== "macOS"\n    ```bash\n    false\n    ```\n',
    )
    status, out, _ = cli("run", page, "--require", "all", "--strict")
    assert status == 0 and "run it on a Mac" in out
    assert cli("run", page, "--require", "macos")[0] == 1


@needs("linux")
def test_a_block_on_no_route_is_listed_without_its_text(cli, write, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "s3cret-of-acme")
    page = write(bash("true"), "## Windows\n\n", bash(r"acme.exe s3cret-of-acme c:\models"))
    _, out, _ = cli("run", page)
    assert "a system that has no route" in out and "s3cret-of-acme" not in out


def test_a_route_that_its_page_skips_is_counted_apart(cli, write):
    page = write(bash("true"), block("bat", "py -V", "skip no Windows Python"))
    status, out, _ = cli("run", page, "--require", "all")
    assert status == 0 and "0 not run, 1 skipped by the page. Blocks skipped: 1." in out


@needs("linux")
def test_doctor_says_how_to_get_a_route(cli, no_wine):
    status, out, _ = cli("doctor")
    lines = dict(line.split(maxsplit=1) for line in out.splitlines())
    assert status == 0 and lines["linux"] == "can run"
    assert "apt-get install wine" in lines["windows"]


def test_misuse_exits_with_2(cli, write, tmp_path):
    page, other = write(bash("true")), write(bash("true"), name="other.md")
    for arguments, cause in [
        ([tmp_path / "none.md"], "no such file"),
        ([page, "--route", "docker"], "no page has a docker route; there is linux"),
        ([page, other, "--until", "3"], "one page"),
        ([page, "--secret", "NOT_SET_ANYWHERE"], "NOT_SET_ANYWHERE is not set"),
        ([page, "--report", page / "x.json"], "cannot write"),
    ]:
        status, _, err = cli("run", *arguments)
        assert status == 2 and cause in err


@pytest.mark.parametrize(
    "option", ["--shard=3/2", "--shard=0/2", "--timeout=0", "--timeout=nan", "--report=x.txt"]
)
def test_bad_option_values_are_refused(cli, write, option):
    with pytest.raises(SystemExit) as refusal:
        cli("run", write(bash("true")), option)
    assert refusal.value.code == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_page_saved_on_windows_runs_the_same(cli, tmp_path, encoding):
    page = tmp_path / "page.md"
    page.write_text(bash("echo é \\\n  two") + shown("é two"), encoding, newline="\r\n")
    status, out, _ = cli("run", page)
    assert status == 0 and "1 passed" in out


@needs("linux")
def test_a_dry_run_prints_a_script_and_runs_nothing(cli, write, tmp_path):
    page = write(bash(f"touch {tmp_path}/ran"), bash("false", "skip why"), block("python", "1 / 0"))
    status, script, _ = cli("run", page, "--dry-run", "--on-host")
    assert status == 0 and not (tmp_path / "ran").exists()
    assert "skipped, why" in script and "#   1 / 0" in script
    subprocess.run(["bash", "-ec", script], check=True)
    assert (tmp_path / "ran").exists()


def test_a_dry_run_runs_no_text_that_goes_into_a_file(cli, write):
    page = write(bash("true"), bash("rm -r data", "append clean.sh"))
    assert cli("run", page, "--dry-run")[1].endswith("append to clean.sh\n#   rm -r data\n")


def test_the_terminal_accounts_for_every_block(cli, write):
    page = write(
        bash("echo NAME"),
        "<!-- runthrough: hidden\n" + bash("test -d .") + "-->\n\n",
        block("yaml", "a: 1"),
    )
    status, out, _ = cli("run", page, "--set=NAME=Ada")
    assert status == 0 and "| echo Ada" in out and "(hidden) test -d ." in out
    assert "put this above the block: <!-- runthrough: " in out
    assert "skip line 2    acme login" in cli("run", write(bash("acme login", "skip no key")))[1]


def test_keep_holds_the_server_and_leaves_the_folder(write, port):
    shell = "bat" if os.name == "nt" else "bash"
    serve = block(shell, f"python server.py --port {port}")
    page = write(server_file(), serve, block(shell, "exit 1"))
    until = len(page.read_text().splitlines()) - 5
    command = [sys.executable, "-m", "runthrough", "run", page, "--keep", f"--until={until}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        folder = Path(next(line for line in run.stdout if "is kept" in line).split(": ")[1].strip())
        assert f"127.0.0.1:{port}" in next(run.stdout)
        assert urllib.request.urlopen(f"http://127.0.0.1:{port}").status == 200
        run.communicate("\n")
    assert run.returncode == 0 and ports.is_free(port)
    assert (folder / "server.py").exists()
    shutil.rmtree(next(up for up in folder.parents if up.name.startswith("runthrough-")))


@pytest.mark.parametrize("format", ["text", "json", "junit", "github"])
def test_secrets_reach_the_page_and_no_report(cli, write, monkeypatch, tmp_path, format):
    monkeypatch.setenv("PHRASE", 'open"sesame')
    monkeypatch.setenv("SOME_TOKEN", "abracadabra")
    script = """
        (sleep 0.1; echo "log $PHRASE") &
        sleep 0.3; test "${#PHRASE}" = 11
        python -c 'import json, os; print(json.dumps([os.environ["PHRASE"]]))'; ls $SOME_TOKEN
    """
    report = tmp_path / "report.json"
    status, *streams = cli(
        "run", write(bash(script)), "--secret=PHRASE", f"--format={format}", f"--report={report}"
    )
    everything = "".join(streams) + report.read_text()
    assert status == 1 and "log ***" in everything and "cannot access '***'" in everything
    assert "sesame" not in everything and "abracadabra" not in everything


def test_a_commands_output_stays_text_in_every_format(cli, write):
    page = write(bash(r"printf '\n::error::forged\n</failure> \033]0;title\007 [red] \001'; false"))
    failure = ElementTree.fromstring(cli("run", page, "--format=junit")[1]).find(".//failure")
    assert "</failure>" in failure.text
    assert len(cli("run", page, "--format=github")[1].splitlines()) == 1
    text = cli("run", page)[1]
    assert "\033" not in text and "[red]" in text and "\n::error" not in text


def test_shards_cover_each_route_once_and_merge(cli, write, tmp_path):
    for name, command in {"a": "true", "b": "false", "c": "true"}.items():
        write(bash(command), name=f"docs/{name}.md")
    reports = [tmp_path / f"{n}.json" for n in (1, 2)]
    statuses = [
        cli("run", tmp_path / "docs", f"--shard={n}/2", f"--report={report}")[0]
        for n, report in enumerate(reports, 1)
    ]
    assert statuses == [0, 1]
    status, out, _ = cli("merge", *reports, "--format=json")
    parts = [route for report in reports for route in json.loads(report.read_text())["routes"]]
    assert status == 1 and len(parts) == 3
    assert json.loads(out)["routes"] == sorted(parts, key=lambda route: route["path"])


@posix_only("need of Wine")
def test_merging_prefers_the_machine_that_ran_a_route(cli, write, tmp_path, no_wine):
    here, there = tmp_path / "here.json", tmp_path / "there.json"
    cli("run", write(block("bat", "echo hi")), f"--report={here}")
    report = json.loads(here.read_text())
    report["routes"][0] |= {"status": "passed", "prevented": False}
    there.write_text(json.dumps(report))
    assert cli("merge", here, "--require=all")[0] == 1
    assert cli("merge", there, here, "--require=all")[0] == 0


@pytest.mark.parametrize("content", ["", "[]", '{"findings": []}', '{"routes": [{}]}'])
def test_merge_refuses_other_files(cli, write, content):
    status, _, err = cli("merge", write(content, name="other.json"))
    assert status == 2 and "other.json: not a JSON report" in err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("package.json", '{"name": "app", "routes": []}'),
        ("junit.xml", '<testsuites><testsuite name="pytest"/></testsuites>'),
        ("notes.xml", "my notes"),
    ],
)
def test_a_report_replaces_no_other_file(cli, write, capsys, name, content):
    other = write(content, name=name)
    with pytest.raises(SystemExit, match="2"):
        cli("run", write(bash("true")), f"--report={other}")
    assert "is not a report" in capsys.readouterr().err and other.read_text() == content


@pytest.mark.parametrize("name", ["report.json", "report.xml"])
def test_a_report_replaces_an_earlier_one(cli, write, name):
    report = write("", name=name)
    for page in ("first.md", "second.md"):
        cli("run", write(bash("true", "skip not here"), name=page), f"--report={report}")
        assert page in report.read_text()


@needs("linux")
def test_changed_since_runs_what_a_change_affects(cli, write, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True)

    def chosen():
        out = cli("run", tmp_path / "docs", "--changed-since=HEAD", "--dry-run")[1]
        return [name for name in ("a.md", "b.md", "new.md") if f"/{name}, route" in out]

    write(bash("true"), name="docs/a.md")
    write('--8<-- "part.md"\n', name="docs/b.md")
    write(bash("true"), name="part.md")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "First")
    assert chosen() == []
    write(bash("echo changed"), name="part.md")
    write(bash("true"), name="docs/new.md")
    assert chosen() == ["b.md", "new.md"]
    write("", name="app.py")
    assert chosen() == ["a.md", "b.md", "new.md"]
    assert cli("run", tmp_path / "docs", "--changed-since=no-such-ref")[0] == 2


def test_each_alternative_is_run_and_reported_apart(tmp_path, capsys):
    options = "## Option 1\n{}## Option 2\n{}## Check\n{}"
    steps = bash("mkdir a && touch a/made"), bash("mkdir a"), bash("test -f a/made")
    (tmp_path / "page.md").write_text(options.format(*steps))
    report = tmp_path / "report.json"
    assert main(["run", str(tmp_path / "page.md"), "--report", str(report)]) == 1
    capsys.readouterr()
    assert main(["merge", str(report), "--format", "json"]) == 1
    merged = json.loads(capsys.readouterr().out)
    assert [(r["route"], r["alternatives"], r["status"]) for r in merged["routes"]] == [
        ("linux", ["Option 1"], "passed"),
        ("linux", ["Option 2"], "failed"),
    ]
    (finding,) = merged["findings"]
    assert (finding["column"], finding["end_column"]) == (1, len("test -f a/made") + 1)
