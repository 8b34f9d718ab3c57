import pytest

from tests.runthrough.run.support import (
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
    "command",
    [
        *('python -c "exit(3)"; "on"', "Get-Item nowhere", "no-such-program", "exit 4"),
        "no-such-program; if ($LASTEXITCODE -ne 0) { exit 1 }",
    ],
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
        if (python -c 'exit(1)' 2>$null) { nosuch }
        python -c 'exit(1)' 2>$null && nosuch
        try { throw 'up' } catch { nosuch || 'handled' }
        nosuch; if ($?) { nosuch }
        $p = Start-Process python '-c exit(3)' -Wait -PassThru
        if ($p.ExitCode -ne 3) { nosuch }
        Stop-Process -Id (Start-Process python "-c __import__('time').sleep(100)" -PassThru).Id
        Start-ThreadJob { python -c "import os; os.write(2, b'log')" } | Receive-Job -Wait
    """
    result = run(
        powershell(sound),
        powershell("python -c 'exit(3)'\nif ($LASTEXITCODE) { exit 5 }", "fails 5"),
        powershell("try { python -c 'exit(3)' } catch { 'a reader never gets here' }", "fails 3"),
        powershell("'exit 2' >bad.ps1; ./bad.ps1; 'on'", "fails 2"),
    )
    assert_passed(result)


def test_a_process_in_a_variable_can_be_ended_from_the_next_terminal(run, port):
    result = run(
        server_file(),
        powershell("$idle = Start-Process python \"-c __import__('time').sleep(100)\" -PassThru"),
        powershell(f"python server.py --port {port}"),
        powershell("$idle.HasExited; Stop-Process $idle; $idle.WaitForExit(30000)"),
        shown("False\nTrue"),
    )
    assert_passed(result)
