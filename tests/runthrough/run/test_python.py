import os

from tests.runthrough.run.support import assert_failed, assert_passed, bash, block, shown


def python(text, *directives):
    return block("python", text, *directives)


def test_blocks_share_names_and_follow_the_shell(run):
    result = run(
        python("import os\n\ncount = 41"),
        bash("mkdir sub; cd sub; export WHO=reader; echo 'VALUE = 7' >local.py"),
        python('import local\n\nprint(count + 1, os.environ["WHO"], local.VALUE, __name__)'),
        shown("42 reader 7 __main__"),
    )
    assert_passed(result)
    assert not result.warnings


def test_blocks_go_through_pytest_examples(run):
    code = 'import traceback\n\nprint("pytest_examples" in "".join(traceback.format_stack()))'
    assert_passed(run(python(code), shown("True")))


def test_an_exception_gives_its_page_line(run):
    result = run("# Title\n\n", python("x = 1\nprint(x)\nx / 0"))
    assert_failed(result, "command-failed", "ZeroDivisionError")
    assert result.failure.line == 6


def test_exit_is_a_failure_only_with_a_status(run):
    assert_passed(run(python("raise SystemExit")))
    assert_failed(run(python("raise SystemExit(4)")), "command-failed", "status 4")


def test_mistakes_fail_and_layout_warns(run):
    assert_failed(run(python("import os\n\nprint(1)")), "python-lint", "F401")
    assert_failed(run(python("print(1")), "python-lint")
    result = run(python("print( 1 )"))
    assert_passed(result)
    assert [warning.rule for warning in result.warnings] == ["python-layout"]


def test_a_pages_own_environment_lacks_the_runners_packages(run):
    activate = bash("python -m venv --without-pip env\nsource env/bin/activate")
    where = python('import sys\n\nprint(sys.prefix.endswith("walkthrough/env"))')
    result = run(activate, where, shown("True"), python("import rich\n\nprint(rich)"))
    assert_failed(result, "command-failed", "No module named 'rich'")


def test_separate_blocks_share_no_names(run):
    separate = "---\nrunthrough: {python: separate}\n---\n"
    blocks = [python("import os\n\nprint(os.name)"), python("print(os.name)"), shown(os.name)]
    assert_passed(run(*blocks))
    assert_failed(run(separate, *blocks), "command-failed", "'os' is not defined")
    assert_passed(run(separate, blocks[0], blocks[0], shown(os.name)))
