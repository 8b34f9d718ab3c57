"""Several pages in one session, and one page in several runs."""

import pytest

from runthrough.check.checking import check_page
from runthrough.cli import main
from runthrough.errors import UsageError
from runthrough.pages import read_page
from tests.runthrough.run.support import assert_failed, assert_passed, bash, block, on, shown


def front(settings):
    return f"---\nrunthrough: {{{settings}}}\n---\n\n"


def test_pages_run_in_order_and_the_clean_up_even_after_a_failure(run, write):
    write(bash("said=set-up"), name="setup.md")
    write(bash("echo $said"), name="cleanup.md")
    write(front("setup: setup.md, cleanup: cleanup.md"), bash("said+=,one"), name="one.md")
    result = run(front("follows: one.md"), bash("said+=,two\nfalse"))
    assert_failed(result, "command-failed")
    assert result.blocks[-1].output == "set-up,one,two\n"
    pages = [(each.page.rpartition("/")[2], each.status) for each in result.blocks]
    assert pages[:3] == [("setup.md", "passed"), ("one.md", "passed"), ("", "failed")]


def test_a_failure_on_another_page_names_its_place(run, write):
    write(bash("false"), name="one.md")
    assert_failed(run(front("follows: one.md"), bash("true")), "command-failed", "one.md:2:")
    with pytest.raises(UsageError, match="follows itself"):
        run(front("follows: page.md"), bash("true"))


def test_in_order_needs_no_front_matter(write):
    pages = write(bash("a=1"), name="z.md"), write(bash("test $a = 1"), name="a.md")
    assert main(["run", "--in-order", *map(str, pages)]) == 0


@pytest.mark.parametrize(
    ("route", "language", "remember", "recall"),
    [
        on("linux", "bash", "A=kept", "echo $A"),
        on("windows", "bat", "set A=kept", "python -c \"print('%A%')\""),
        on("powershell", "powershell", "$a = 'kept'; function Recall { $a }", "Recall"),
    ],
)
def test_a_kept_run_goes_on_from_a_line(
    run, tmp_path, monkeypatch, route, language, remember, recall
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    first = block(language, f"mkdir once\n{remember}")
    with pytest.raises(UsageError, match="--keep"):
        run(first, from_line=6)
    assert_failed(run(first, block(language, "nosuch"), keep=True), "command-failed")
    mended = block(language, f"cd once\n{recall}")
    result = run(first, mended, shown("kept"), from_line=6)
    assert_passed(result)
    assert result.blocks[0].status == "skipped"


def test_check_knows_what_the_earlier_pages_made(write):
    def errors(*parts):
        findings = check_page(read_page(write(*parts))).findings
        return [(each.line, each.rule) for each in findings if each.severity == "error"]

    start = "vllm serve acme/chat --port 8100 --max-model-len &"  # a fault of that page alone
    write(bash(f"mkdir data\nNAME=a\necho 1 >data/a.txt\n{start}"), name="one.md")
    second = "cat data/$NAME.txt\ncurl http://localhost:8100/v1/models"
    assert errors(front("follows: one.md"), bash(second)) == []
    assert [
        line for line, _ in errors(front("setup: one.md"), bash(second.replace("81", "82")))
    ] == [7]
    assert errors(front("follows: none.md"), bash("true")) == [(2, "directive")]


def test_a_dry_run_has_the_other_pages_and_the_values(write, capsys, monkeypatch):
    monkeypatch.setenv("MINE", "hush")
    write(bash("echo first <n>"), name="one.md")
    write(bash("echo last <token>"), name="end.md")
    page = write(front("follows: one.md, cleanup: end.md"), bash("echo $A"))
    values = ["--set=<n>=7", "--set=<token>=env:MINE", "--env=A=a b"]
    assert main(["run", str(page), "--dry-run", *values]) == 0
    rows = [row for row in capsys.readouterr().out.splitlines() if row[:1] not in "#"]
    assert rows == ["export A='a b'", "echo first 7", "echo $A", "echo last ***"]
