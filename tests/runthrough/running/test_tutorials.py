"""Several pages in one session, and one page in several runs."""

import pytest

from runthrough.cli import main
from runthrough.errors import UsageError
from tests.runthrough.running.support import assert_failed, assert_passed, bash, block, on, shown


def front(settings):
    return f"---\nrunthrough: {{{settings}}}\n---\n\n"


def test_pages_run_in_order_and_the_clean_up_even_after_a_failure(run, write, tmp_path):
    write(bash("said=set-up"), name="setup.md")
    write(bash(f"echo $said >{tmp_path}/said"), name="cleanup.md")
    write(front("setup: setup.md, cleanup: cleanup.md"), bash("said+=,one"), name="one.md")
    result = run(front("follows: one.md"), bash("said+=,two\nfalse"))
    assert_failed(result, "command-failed")
    assert (tmp_path / "said").read_text() == "set-up,one,two\n"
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
