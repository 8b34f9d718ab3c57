import pytest

from tests.runthrough.running.support import (
    assert_failed,
    assert_passed,
    block,
    needs,
    server_file,
    shown,
)

pytestmark = needs("powershell")


def powershell(text, *directives):
    return block("powershell", text, *directives)


def test_blocks_share_one_session(run):
    result = run(
        powershell("$who = '🙂 reader'; $env:KIND = 'kind'\nmkdir sub | Out-Null\ncd sub"),
        powershell('if ($who) {\n  "hello $who"\n}\nelse { "nobody" }\nWrite-Output `\n  more'),
        shown("hello 🙂 reader\nmore"),
        powershell('python -c "exit(2)" || Write-Output handled'),
        shown("handled"),
        block("python", 'import os\n\nprint(os.environ["KIND"], os.getcwd()[-3:])'),
        shown("kind sub"),
    )
    assert_passed(result)


@pytest.mark.parametrize(
    "command", ['python -c "exit(3)"; "on"', "Get-Item nowhere", "no-such-program", "exit 4"]
)
def test_a_failing_command_fails_its_block(run, command):
    result = run(powershell(f"'first'\n{command}\n'last'"))
    assert_failed(result, "command-failed")
    assert result.failure.line == 3


def test_a_block_that_does_not_parse_fails(run):
    assert_failed(run(powershell("if ($true) {")), "command-failed")


def test_a_refused_web_request_can_be_announced(run, port):
    refused = f"Invoke-RestMethod http://127.0.0.1:{port}/status/404"
    result = run(
        server_file(),
        powershell(f"python server.py --port {port}"),
        powershell(refused, "http-error 404"),
        block("json", '{"asked": "/status/404"}'),
        powershell(refused),
    )
    assert_failed(result, "http-error", "HTTP 404")
    assert [block.status for block in result.blocks] == ["passed"] * 4 + ["failed"]


def test_what_the_page_tests_or_stops_is_no_failure(run):
    sound = """
        if (git rev-parse --git-dir 2>$null) { nosuch }
        which nosuch && nosuch
        try { throw 'up' } catch { nosuch || 'handled' }
        $p = Start-Process python '-c exit(3)' -Wait -PassThru
        if ($p.ExitCode -ne 3) { nosuch }
        Stop-Process -Id (Start-Process sleep 100 -PassThru).Id
        Start-ThreadJob { sh -c 'echo log >&2' } | Receive-Job -Wait
    """
    result = run(
        powershell(sound),
        powershell("sh -c 'exit 3'\nif ($LASTEXITCODE) { exit 5 }", "fails 5"),
        powershell("try { sh -c 'exit 3' } catch { 'a reader never gets here' }", "fails 3"),
        powershell("'exit 2' >bad.ps1; ./bad.ps1; 'on'", "fails 2"),
    )
    assert_passed(result)
