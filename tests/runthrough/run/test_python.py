import os

from tests.runthrough.run.support import (
    assert_failed,
    assert_passed,
    bash,
    block,
    posix_only,
    shown,
)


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


def test_an_exception_gives_its_page_line(run):
    result = run("# Title\n\n", python("x = 1\nprint(x)\nx / 0"))
    assert_failed(result, "command-failed", "ZeroDivisionError")
    assert result.failure.line == 6


def test_exit_is_a_failure_only_with_a_status(run):
    assert_passed(run(python("raise SystemExit")))
    assert_failed(run(python("raise SystemExit(4)")), "command-failed", "status 4")


def test_style_is_not_mentioned(run):
    result = run(python('import os\nprint( f"a" )'), python("import os", "file a.py"))
    assert_passed(result)
    assert not result.warnings


def test_a_syntax_error_fails_at_its_line(run):
    for directives, rule in (((), "command-failed"), (("file a.py",), "python-lint")):
        result = run(python("x = 1\nreturn x", *directives), bash("true"))
        assert_failed(result, rule, "'return' outside function")
        assert result.failure.line == 3 + len(directives)


def test_an_undefined_name_in_a_saved_file_is_a_warning_unless_the_run_is_strict(run):
    page = python("def f():\n    return jsonify()", "file a.py") + bash("true")
    assert [each.message for each in run(page).warnings] == ["undefined name 'jsonify'"]
    assert_failed(run(page, strict=True), "python-lint", "jsonify")


def test_a_spawned_process_finds_the_pages_functions(run):
    pool = """
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(square, [2, 3]))
    """
    earlier = python("import multiprocessing\nprint('once')\nP = 2\ndef square(n): return n**P")
    assert_passed(run(earlier, python(pool), shown("[4, 9]")))


def test_examples_run_as_doctests_in_the_same_session(run):
    examples = """
        >>> for n in range(limit):
        ...     print(n, end="\\n\\n")
        0
        <BLANKLINE>
        1
        >>> {}["a"]
        Traceback (most recent call last):
          File "<stdin>", line 1, in <module>
        KeyError: 'a'
        >>> 1 / 0  # doctest: +SKIP
        1
        >>> limit + 1
        4
        >>> _ + 1
        5
    """
    result = run(python("limit = 2"), block("pycon", examples))
    assert [each.line for each in result.failures] == [18, 20]
    assert_failed(result, "output", '"4"', '"3"')


def test_an_exception_that_an_example_does_not_show_fails(run):
    assert_failed(run(block("pycon", ">>> 1 / 0\n1")), "command-failed", "ZeroDivisionError")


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


@posix_only("pseudo-terminals")
def test_examples_are_typed_at_a_prompt_that_the_page_opens(run):
    result = run(
        python("import code\ncode.interact(local={'app': 7})", "file shell.py"),
        bash("python shell.py"),
        block("pycon", ">>> app + 1\n8"),
        bash("python -i -c 'app = 1'"),
        block("pycon", ">>> app\n7"),
    )
    assert [each.status for each in result.blocks] == ["passed"] * 4 + ["failed"]
    assert_failed(result, "output", 'printed "1"')


@posix_only("pseudo-terminals")
def test_a_transcript_may_hold_a_python_session(run):
    transcript = "$ python\n>>> for n in (1, 2):\n...     print(n)\n1\n2\n>>> exit()\n$ echo a\na"
    assert_passed(run(block("console", transcript)))
    assert_failed(run(block("console", "$ python\n>>> 1 + 1\n3")), "output", 'shows "3"')


def test_a_program_is_saved_under_the_name_that_the_next_command_runs(run):
    program = 'if __name__ == "__main__":\n    print({})'
    versions = [
        python(program.format(n)) + block("console", f"$ python my-demo.py\n{n}") for n in (1, 2)
    ]
    assert_passed(run(*versions))


def test_an_example_may_await_but_a_script_may_not(run):
    examples = block("pycon", ">>> import asyncio\n>>> await asyncio.sleep(0, 5)\n5")
    result = run(examples, python("await asyncio.sleep(0)"))
    assert [each.status for each in result.blocks] == ["passed", "failed"]
