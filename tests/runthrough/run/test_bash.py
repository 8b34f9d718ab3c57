import os
from pathlib import Path

import pytest

from tests.runthrough.run.support import assert_failed, assert_passed, bash, block, shown


def test_blocks_share_one_shell(run):
    result = run(
        bash("mkdir sub && cd sub\nname=reader\ngreet() { echo hello $1; }\nalias hi=greet\nme=$$"),
        bash('hi "$name" && basename "$PWD" && test "$me" = $$'),
        shown("hello reader\nsub"),
    )
    assert_passed(result)


def test_folder_and_home_are_fresh_and_apart_and_then_removed(run):
    result = run(bash('test -z "$(ls -A)$(ls ~)"\necho "$PWD $HOME"'))
    assert_passed(result)
    folder, home = map(Path, result.blocks[0].output.split())
    assert home != Path.home() and not folder.is_relative_to(home)
    assert not folder.exists() and not home.exists()


def test_the_runners_environment_is_on_the_path(run, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    assert_passed(run(bash("runthrough --version"), shown("runthrough ...")))


@pytest.mark.parametrize(
    "command",
    [
        "false",
        "false; true",
        "false | cat",
        "cd nowhere && true",
        "(false; true)",
        "echo $(false)",
        "for n in 1 2; do test $n = 2; done",
        "f() { false; true; }; f",
        "no-such-program",
        "exit 3",
        "if true; then",
        "test -d . && false",
    ],
)
def test_any_failing_command_fails_the_block_and_stops_it(run, command):
    result = run(bash(f"true\n{command}\necho went-on"), bash("true"))
    assert_failed(result, "command-failed")
    assert result.failure.line == 3
    assert [block.status for block in result.blocks] == ["failed", "not-run"]
    assert "went-on" not in result.blocks[0].output


@pytest.mark.parametrize(
    "command",
    [
        "false || true",
        "if false; then :; fi",
        "[ -d nowhere ] && rm -r nowhere",
        "yes | head -1",
        'until [ "$(cat flag 2>/dev/null)" ]; do echo up >flag; done',
        "echo 'false; true' >lib.sh; source lib.sh",
        "set -euo pipefail",
        "exit 0",
        "cat <<EOF\n# not a comment\n\nfi\nEOF",
        "echo one \\\n  two",
        'test "$(cat <<EOF\ntext\nEOF\n)" = text',
        "sleep 30 &\nkill %1",
    ],
)
def test_what_a_reader_would_not_call_a_failure_passes(run, command):
    assert_passed(run(bash("kept=yes"), bash(command), bash("echo $kept"), shown("yes")))


def test_a_failure_gives_the_line_within_a_loop_and_the_pages_name(run):
    result = run("# Title\n\n", bash("for n in 1; do\n  echo before\n  no-such-program\ndone"))
    assert result.failure.line == 6
    assert "page.md: line 6: no-such-program: command not found" in result.failure.message
    assert "before" in result.failure.output


@pytest.mark.parametrize("where", ["", "&\nsleep 30"])
def test_endless_output_is_stopped(run, monkeypatch, where):
    monkeypatch.setattr("runthrough.run.background.MAX_PRINTED_BYTES", 1000)
    result = run(bash(f"while :; do seq 1000; sleep 0.1; done {where}"))
    assert_failed(result, "command-failed", "limit")
    assert result.failure.line == 2


def test_a_page_that_removes_the_runners_files_fails_with_the_cause(run):
    assert_failed(run(bash('rm -r "$RUNTHROUGH_REQUESTS"')), "runner", "No such file")


def test_a_transcript_is_run_without_its_prompts_and_compared(run):
    assert_passed(run(block("console", "$ echo one\none\n$ echo two\ntwo")))
    assert_failed(run(block("console", "$ echo one\nuno")), "output", '"uno"', '"one"')


@pytest.mark.parametrize("prompt", ["(venv) $", "me@box:~/app$", "[me@box app]$", "bash-5.2$"])
def test_an_unlabelled_fence_with_a_dollar_prompt_is_run(run, prompt):
    assert_passed(run(block("", f"{prompt} echo one\none")))
    assert_failed(run(block("", f"{prompt} echo one\nuno")), "output", '"uno"', '"one"')


@pytest.mark.parametrize(
    ("command", "passes"),
    [
        ("echo 'mkdri out; echo ready' >s.sh; bash s.sh", False),
        ("printf 'A = 1\\nB=2\\n' >.env; source .env", False),
        ("sh -c 'mkdri out; true'", False),
        ("bash -c 'if [ $A = yes ]; then :; fi'", False),
        ("v=3.11; if [[ $v -gt 3 ]]; then :; fi", False),
        ("touch s.sh; if ./s.sh; then :; fi", False),
        ("bash -c 'mkdri out 2>/dev/null; true'", True),
        ("bash -c 'type mkdri; true'", True),
        ('p=nv; sh -c "${p}cc --version; true"', True),  # as a Makefile looks for a compiler
    ],
)
def test_a_shells_complaint_fails_wherever_a_reader_sees_it(run, command, passes):
    assert [each.rule for each in run(bash(command)).failures] == ["command-failed"] * (not passes)


def test_a_complaint_may_be_announced_or_shown(run):
    transcript = "$ nosuch\nbash: nosuch: command not found"
    assert_passed(run(bash("bash -c 'nosuch; true'", "fails"), block("console", transcript)))


def test_restarting_the_shell_reads_the_bashrc(run):
    assert_passed(run(bash("echo A=1 >>~/.bashrc\nexec $SHELL"), bash("test $A = 1")))


def test_a_transcript_may_show_a_status_and_a_jobs_number(run):
    transcript = "$ sh -c 'echo no; exit 3'\nno\n$ echo $?\n3\n$ true &\n[1] 4242"
    assert_passed(run(block("console", transcript)))
    assert_failed(run(block("console", transcript.replace("\n3", "\n4"))), "output")


def test_a_transcript_is_run_whatever_colours_its_fence_asks_for(run):
    assert_failed(run(block("pytest", "$ echo 1\n2")), "output", 'shows "2"')


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (bash("echo ERROR >log\n! grep -q ERROR log"), "failed"),
        (bash("echo fine >log\n! grep -q ERROR log\n! rm log"), "passed"),
        (bash("touch log; clean() { ! test -f log; }\nif clean; then false; fi"), "passed"),
        (bash("read -p 'Type your key and press Enter: ' KEY"), "failed"),
        (bash("# install.sh\nmkdri build"), "failed"),
        (block("console", "$ echo '# a'\n# b\n$ true"), "failed"),
        (block("console", "$ echo '# a'\n# a\n$ echo b\nb\n# That is all."), "passed"),
        (block("pycon", ">>> 1 + 1\n2\n\n# Now text\n>>> 'a'\n'a'"), "passed"),
        (bash("true") + "Add these lines to `.gitignore`:\n\n" + bash("*.pyc"), "passed"),
        (bash("true") + "The syntax is:\n\n    python tool.py [options] <file>\n", "passed"),
    ],
)
def test_the_verdict_is_the_readers(run, text, status):
    assert run(text).status == status


def test_output_below_a_later_command_is_wrong(run):
    assert_failed(run(block("console", "$ echo 1\n$ true\n1")), "output", "printed nothing")


def test_a_block_that_waits_for_its_job_shows_all_its_output(run):
    assert_passed(run(bash("(echo a; sleep 0.3; echo b) &\nwait"), shown("a\nb")))


def test_git_knows_the_readers_name(run):
    assert_passed(run(bash("git init -q; git commit --allow-empty -m first")))


def test_the_message_quotes_the_error_and_not_the_hint_below_it(run):
    result = run(bash("sh -c 'echo error: no project; echo hint: run init; exit 1'"))
    assert result.failure.message.endswith(": error: no project")
