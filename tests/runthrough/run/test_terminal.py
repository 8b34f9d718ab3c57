"""A page's commands have a terminal, as a reader's do."""

import pytest

from runthrough.configuration import Configuration
from runthrough.run.logs import rendered
from runthrough.run.options import Options
from tests.runthrough.run.support import (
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

pytestmark = posix_only("pseudo-terminals")

ALTERNATE = "import os; [os.write(1 + n % 2, b'%d ' % n) for n in range(40)]"


@pytest.mark.parametrize("on_host", [False, True])
def test_all_streams_are_terminals(run, on_host):
    page = bash("test -t 0 -a -t 1 -a -t 2\ntty >/dev/null\necho a >/dev/tty; echo b >/dev/stderr")
    assert_passed(run(page, shown("a\nb"), on_host=on_host))


@pytest.mark.parametrize(
    ("route", "language", "code"),
    [
        on("linux", "bash", f'python -c "{ALTERNATE}"'),
        on("linux", "python", ALTERNATE),
        on("powershell", "powershell", f'python -c "{ALTERNATE}"'),
    ],
)
def test_the_streams_keep_their_order(run, route, language, code):
    assert run(block(language, code)).blocks[0].output.split() == list(map(str, range(40)))


@pytest.mark.parametrize(
    ("output", "status"),
    [("a b c", "passed"), ("a c", "passed"), ("a c b", "failed"), ("b", "failed")],
)
def test_a_page_may_leave_out_stderr_but_not_stdout(run, output, status):
    assert run(bash("echo a; echo b >&2; echo c"), shown(output)).status == status


def test_a_background_jobs_output_stays_apart(run):
    chatter = bash("while :; do echo noise; sleep 0.01; done &")
    assert_passed(run(chatter, bash("sleep 0.1; echo mine; kill %1"), shown("mine")))


def test_curl_shows_no_meter(run, port):
    result = run(server_file(), bash(f"python server.py --port {port}\ncurl localhost:{port}"))
    assert "hello" in result.blocks[1].output and "% Total" not in result.blocks[1].output


def test_what_bash_does_at_a_prompt(run):
    result = run(
        bash("source ~/.bashrc\nclear\ntput bold\nmkdir demo\ncd $_"),
        bash("echo one two >/dev/null"),
        bash("""echo 'a!b' "Hi!" ${PWD##*/}\necho !$\ncat <<EOF\nx!y\nEOF"""),
        shown("a!b Hi! demo\ndemo\nx!y"),
        bash('echo "Hello!world"', "fails"),
        shown("bash: event not found..."),
        bash('set +H\necho "Hello!world"'),
    )
    assert_passed(result)


def test_no_pager_waits(run):
    pagers = "git init -q; seq 3000 >a; git add a; git diff --cached\npython -m pydoc os"
    assert_passed(run(bash(pagers, "timeout 30")))


@pytest.mark.parametrize(
    ("printed", "seen"),
    [
        ("\x1b[1;31mred\x1b[0m\r\n", "red\n"),
        ("10%\r50%\r100%\ndone", "100%\ndone"),
        ("working\r\x1b[K\nab\bc", "\nac"),
        ("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n", "top\na 2\nb 2\n"),
        ("\x1b]0;title\x07\x1b(Btext\x1b[1Gover", "over"),
    ],
)
def test_output_is_read_as_the_screen_shows_it(printed, seen):
    assert rendered(printed) == seen


@pytest.mark.parametrize(
    ("route", "code"),
    [
        on("linux", 'read -p "Name: " name || true'),
        on("linux", 'python -c "import getpass; getpass.getpass()"'),
        on("linux", "python -c \"import readline; input('Name? ')\""),
        on("linux", "cat >notes.txt"),
        on("powershell", '$name = Read-Host "Name"'),
        on("windows", "set /p NAME=Name: "),
    ],
)
def test_a_prompt_with_no_input_fails_and_names_the_directive(run, route, code):
    result = run(block(LANGUAGES[route], code))
    assert_failed(result, "prompt")
    assert result.failure.fix == '<!-- runthrough: input "ANSWER" -->'


@pytest.mark.parametrize(
    ("route", "language", "code"),
    [
        on("linux", "bash", 'read -p "First: " a\nread -sp "Second: " b\necho "$b and $a"'),
        on("linux", "python", 'a, b = input("First: "), input("Second: ")\nprint(b, "and", a)'),
        on("powershell", "powershell", '$a = Read-Host "First"\n$b = Read-Host x\n"$b and $a"'),
        on("windows", "bat", "set /p A=First: \nset /p B=Second: \necho %B% and %A%"),
    ],
)
def test_input_answers_each_prompt_in_turn(run, route, language, code):
    result = run(block(language, code, 'input "one 1"', 'input "two"'), shown("... two and one 1"))
    assert_passed(result)
    assert not result.warnings


@needs("linux")
def test_a_transcript_shows_what_is_typed(run):
    transcript = '$ read -p "Name: " a; echo "Hi $a"\nName: Ada\nHi Ada'
    assert_passed(run(block("console", transcript, 'input "Ada"')))
    assert_passed(run(block("console", transcript)))


def test_a_transcript_gives_no_password(run):
    assert_failed(run(block("console", '$ read -sp "Password: " a\nPassword: ****')), "prompt")


def test_a_pause_needs_no_input_and_an_unused_input_is_a_warning(run):
    result = run(bash('read -p "Press Enter to continue: "\npython'), bash("true", 'input "y"'))
    assert_passed(result)
    assert [each.rule for each in result.warnings] == ["input"]


@needs("powershell")
def test_powershell_is_told_where_its_cursor_is(run):
    assert_passed(run(block("powershell", "Start-Job { 1 }\nClear-Host")))


def test_a_secret_that_is_typed_stays_out_of_the_report(run, monkeypatch):
    monkeypatch.setenv("MINE", "open-sesame")
    options = Options().with_settings(Configuration(), ["<key>=env:MINE"])
    page = bash('read -p "Key: " key; test ${#key} = 11 # <key>', 'input "<key>"')
    result = run(page, values=options.values, secrets=options.secrets)
    assert_passed(result)
    assert result.blocks[0].output == "Key: ***\n" and result.blocks[0].ran.endswith("# ***\n")


def test_a_slow_command_that_has_printed_a_colon_is_not_at_a_prompt(run):
    assert_passed(run(bash("printf 'Loading: '; sleep 1; echo done")))
