import json
import os
from pathlib import Path

import pytest

from runthrough.pages import read_page
from runthrough.plan.routes import Walkthrough
from runthrough.run.cmd.terminal import as_if_typed
from runthrough.run.cmd.wine.detection import surrounding_wine
from runthrough.run.cmd.wine.paths import Drives
from runthrough.run.route import run_route
from tests.runthrough.run.support import (
    assert_failed,
    assert_passed,
    block,
    needs,
    posix_only,
    shown,
)

ARGUMENTS = 'python -c "import json, sys; print(json.dumps(sys.argv[1:]))"'


def bat(text, *directives):
    return block("bat", text, *directives)


def arguments(*words):
    return block("json", json.dumps(words))


@needs("windows")
def test_cmd_itself_reads_the_commands(run):
    last = "e" if surrounding_wine() else "é"  # Wine's cmd ignores chcp; only the bridge mends that
    rest = f"'two words' ${{HOME}} %UNSET% a%20b {last}"
    result = run(
        bat("set WHO=a reader"),
        bat(f'{ARGUMENTS} "%WHO%" ^\n  "{{\\"n\\": 1}}" {rest}'),
        arguments("a reader", '{"n": 1}', "'two", "words'", "${HOME}", "%UNSET%", "a%20b", last),
        bat("for %n in (1 2) do (\n  echo number %n\n)"),
        shown("number 1\nnumber 2"),
        bat("mkdir -p made"),
        shown(".\n├── -p\n└── made"),
    )
    assert_passed(result)
    if os.name != "nt" or surrounding_wine():
        programs = "Windows builds" if os.name == "nt" else "Linux programs"
        assert "Wine" in result.ran_with and programs in result.ran_with


@needs("windows")
@needs("powershell")
@posix_only("Wine")
def test_a_powershell_route_says_when_a_step_ran_under_wine(write):
    page = read_page(write(block("powershell", "echo one"), "## Next\n\n", bat("echo two")))
    (route,) = (route for route in Walkthrough(page).systems if route.name == "powershell")
    result = run_route(page, route)
    assert_passed(result)
    assert result.ran_with.startswith("pwsh, not on Windows; and Wine's cmd")


@needs("windows")
@posix_only("bridge to Linux")
def test_programs_get_the_folder_variables_paths_and_input(run):
    echo = "import os; print(input().strip(), os.environ['GREETING'])"
    result = run(
        bat("mkdir c:\\models\\Sub\ncd c:\\models\nset GREETING=hi\necho inside> Sub\\note.txt"),
        bat('python -c "import sys; print(open(sys.argv[1]).read())" C:\\MODELS\\sub\\note.txt'),
        shown("inside"),
        bat(f'echo piped| python -c "{echo}" > out'),
        bat("type out"),
        shown("piped hi"),
        block("python", 'import os\n\nprint(os.environ["GREETING"], os.listdir("Sub"))'),
        shown("hi ['note.txt']"),
        "The tree:\n\n",
        shown("c:\\models\n├───Sub\n│       note.txt\n└───out"),
    )
    assert_passed(result)


@needs("windows")
@posix_only("bridge to Linux")
def test_each_route_has_a_fresh_drive(run):
    page = bat("if exist c:\\mine exit 9\nmkdir c:\\mine\ncd\necho %USERPROFILE%")
    for _ in range(2):
        assert_passed(run(page, shown("C:\\work\\walkthrough\nC:\\users\\reader")))


@needs("windows")
@pytest.mark.parametrize(
    "command",
    ['python -c "exit(3)"', 'python -c "exit(3)" && echo on', "ls", "cd nowhere", "export A=1"],
)
def test_a_failing_command_fails_its_block(run, command):
    result = run(bat(f"echo first\n{command}\necho last"))
    assert_failed(result, "command-failed")
    assert result.failure.line == 3


@needs("windows")
@pytest.mark.parametrize("user", ["A reader (x86)", "R&D"])
def test_the_temporary_folder_may_hold_any_users_name(run, tmp_path, monkeypatch, user):
    (tmp_path / user).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / user))
    assert_passed(run(bat('set A=1\npython -c "print(%A%)" && echo two'), shown("1\ntwo")))


@needs("windows")
def test_a_backslash_does_not_continue_a_line(run):
    result = run(bat("python --version \\\n  --more"))
    assert_failed(result, "command-failed", "--more")


@pytest.mark.parametrize(
    ("typed", "in_batch"),
    [
        ("echo %A% %B%", "echo %A% %%B%%"),
        ("curl a%20b%20c", "curl a%%20b%%20c"),
        ("for %i in (1) do echo %i %a%", "for %%i in (1) do echo %%i %a%"),
        ("echo %A:x=y% 100%", "echo %A:x=y% 100%%"),
    ],
)
def test_percent_signs_mean_what_they_do_at_the_prompt(typed, in_batch):
    assert as_if_typed(typed, {"A"}) == in_batch


@pytest.mark.parametrize(
    ("argument", "mapped"),
    [
        (r"c:\models\x", "/drive/models/x"),
        ("C:/models", "/drive/models"),
        (r"--path=c:\models", "--path=/drive/models"),
        (r"c:\models:/models:ro", "/drive/models:/models:ro"),
        (r"type=bind,source=c:\m,target=/m", "type=bind,source=/drive/m,target=/m"),
        (r"models\org\name", "models/org/name"),
        (r".\models:/models", "./models:/models"),
        (r"@data\body.json", "@data/body.json"),
        (r"..\up", "../up"),
        (r"d:\models", r"d:\models"),
        (r'{"text": "a\nb"}', r'{"text": "a\nb"}'),
        (r"print('a\nb')", r"print('a\nb')"),
        ("http://127.0.0.1:8000/v1", "http://127.0.0.1:8000/v1"),
    ],
)
@posix_only("bridge to Linux")
def test_only_paths_are_mapped(argument, mapped):
    assert Drives({"c:": Path("/drive")}).map_argument(argument, Path("/drive/work")) == mapped


@needs("windows")
@posix_only("bridge to Linux")
def test_what_wine_lacks_works_as_on_windows(run):
    result = run(
        bat("where curl\nwhere /q nosuch || echo none"),
        shown("r:\\bin\\curl.exe\nnone"),
        bat('(echo One two& echo three)>a.txt\nfindstr /i /n "one nine" a.txt'),
        shown("1:One two"),
        bat('type a.txt | findstr /v /c:"e t"'),
        shown("three"),
        bat("(\nfor %n in (1 2) do @echo %n\necho 3| findstr 3\n) >> a.txt 2>&1\ntype a.txt"),
        shown("One two\nthree\n1\n2\n3"),
        bat("findstr nine a.txt", "fails 1"),
        bat("for /f %n in ('python nofile.py') do echo %n", "fails 2"),
    )
    assert_passed(result)


@needs("windows")
def test_the_report_says_which_block_could_not_be_probed(run):
    result = run(bat("echo a"), bat("(for %n in (1 2) do @echo %n) | findstr 2"))
    assert result.blocks[0].not_probed == ""
    assert "a pipe runs its group in another cmd" in result.blocks[1].not_probed
