import os
import subprocess

import pytest

from runthrough.run import availability
from runthrough.run.isolation.copying import copy_checkout
from tests.runthrough.run.support import (
    assert_failed,
    assert_passed,
    bash,
    block,
    needs,
    posix_only,
    shown,
)


def statuses(result):
    return [block.status for block in result.blocks]


def test_a_skip_is_counted_with_its_reason_and_takes_its_output_along(run):
    result = run(bash("false", "skip it would reboot"), shown("never"), bash("true"))
    assert_passed(result)
    assert statuses(result) == ["skipped", "skipped", "passed"]
    assert result.blocks[0].reason == "it would reboot"


def test_a_route_of_skips_has_not_passed(run):
    result = run(bash("true", "skip no reader has this yet"))
    assert (result.status, statuses(result)) == ("not-run", ["skipped"])
    assert not result.failed_or_missing(["all"])


@pytest.mark.parametrize("directive", ["skip", "skpi because", "timeout soon"])
def test_a_malformed_directive_fails_before_anything_runs(run, directive):
    result = run(bash("true"), bash("true", directive))
    assert_failed(result, "directive")
    assert "passed" not in statuses(result)


def test_needs_skips_only_what_is_missing(run, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = run(bash("false", "needs gpu"), bash("false", "needs no-such"), bash(":", "needs sh"))
    assert statuses(result) == ["skipped", "skipped", "passed"]


@needs("windows")
def test_needs_windows_runs_only_where_the_runner_is_a_windows_program(run):
    result = run(block("bat", "echo one", "needs windows"))
    assert statuses(result) == ["passed" if os.name == "nt" else "skipped"]
    assert not result.failed_or_missing(["all"])


def test_fails_demands_that_failure(run):
    assert_passed(run(bash("ls nowhere", "fails"), shown("... No such file ..."), bash("true")))
    assert_failed(run(bash("true", "fails")), "announced-error")
    assert_failed(run(bash("(exit 3)", "fails 4")), "command-failed", "status 3, not 4")


def test_a_block_has_its_own_timeout(run):
    assert_failed(run(bash("sleep 30", "timeout 0.5")), "timeout", "0.5 s")


def test_file_saves_the_block_in_the_current_folder(run):
    saved = block("json", '{"a": 1}', "file conf/app.json")
    assert_passed(
        run(bash("mkdir x; cd x"), saved, bash("cat ../x/conf/app.json"), shown('{"a":1}'))
    )


def test_on_the_host_a_file_stays_inside_the_route(run, tmp_path):
    result = run(bash("true"), shown("text", f"file {tmp_path}/outside"), on_host=True)
    assert_failed(result, "directive", "outside the route's folders")
    assert not (tmp_path / "outside").exists()


@needs("linux")
def test_copy_takes_what_a_clone_would_hold(run, write, tmp_path):
    write("ignored\n", name=".gitignore")
    write("", name="ignored")
    write("", name="src/app.py")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert_passed(
        run(bash("ls . src; rm src/app.py", "copy ."), shown(".: page.md src src: app.py"))
    )
    assert (tmp_path / "src/app.py").exists()


def test_copy_follows_gitignore_without_git(write, tmp_path, monkeypatch):
    write("ignored/\n*.log\n", name="project/.gitignore")
    for name in (".git/HEAD", "ignored/file", "src/app.py", "src/app.log"):
        write("", name=f"project/{name}")
    monkeypatch.setenv("PATH", "")
    copy_checkout(tmp_path / "project", copy := tmp_path / "copy")
    names = {path.relative_to(copy).as_posix() for path in copy.rglob("*")}
    assert names == {".gitignore", "src", "src/app.py"}


def test_copy_names_a_missing_folder(run):
    assert_failed(run(bash("true", "copy nowhere")), "directive", "nowhere", "no such folder")


def test_until_stops_after_the_block_at_that_line(run):
    result = run(bash("true"), bash("true"), bash("false"), until_line=6)
    assert (result.status, statuses(result)) == ("passed", ["passed", "passed", "not-run"])


@posix_only("need of Wine")
def test_a_route_that_cannot_run_says_how_to_install(run, monkeypatch):
    monkeypatch.setattr(availability, "find_program", lambda name: None)
    result = run(block("bat", "echo hi"))
    assert (result.status, statuses(result)) == ("not-run", ["not-run"])
    assert "apt-get install wine" in result.reason
    assert result.failed_or_missing(["windows"]) and not result.failed_or_missing(["linux"])


def test_append_and_patch_edit_a_file_and_keep_its_line_endings(run):
    result = run(
        bash(r"printf 'one\r\ntwo' >a.txt"),
        shown("three", "append a.txt"),
        block("diff", "-one\n+ONE\n two", "patch a.txt"),
        bash("tr '\\r' R <a.txt"),
        shown("ONER\ntwoR\nthreeR"),
        block("diff", "-four\n+FOUR", "patch a.txt"),
    )
    assert_failed(result, "directive", "a.txt")
    assert statuses(result) == ["passed"] * 5 + ["failed"]


def test_a_hidden_block_runs_and_is_reported(run):
    hidden = "<!-- runthrough: hidden\n```bash\ntest $a = 2\n```\n-->\n\n"
    result = run(bash("a=1"), hidden)
    assert_failed(result, "command-failed")
    assert [each.hidden for each in result.blocks] == [False, True]


def test_a_strict_run_fails_on_a_block_that_the_tester_passes_over(run):
    page = bash("true") + "Settings:\n\n" + block("yaml", "a: 1") + bash("false", "skip it fails")
    assert_passed(relaxed := run(page))
    for result in (run(page, strict=True), run("---\nrunthrough: {strict: true}\n---\n", page)):
        (failure,) = result.failures
        assert (failure.rule, failure.fix) == ("strict", relaxed.blocks[1].fix)
        assert failure.fix.startswith("<!-- runthrough: ")


@pytest.mark.parametrize(("command", "remedy"), [("exit 3", "fails 3"), ("nosuch", "needs nosuch")])
def test_a_failure_prints_the_directive_that_settles_it(run, command, remedy):
    assert run(bash(command)).failure.fix == f"<!-- runthrough: {remedy} -->"
    assert_passed(run(bash(command, remedy), bash("true")))


def test_appending_to_a_file_that_is_not_there_is_a_warning(run):
    result = run(block("text", "a", "append typo.txt"), bash("true"))
    assert [each.message for each in result.warnings] == ["`append` had to create typo.txt"]
