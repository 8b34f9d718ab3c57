"""Random scripts, with one failure planted or none, get the verdict that they were built for.

RANDOM_SCRIPTS=5000 sets how many each shell runs, and RANDOM_SCRIPTS_FROM the first seed.
"""

import itertools
import os
import re
import time
from contextlib import ExitStack
from random import Random

import pytest

from runthrough.pages.model import Line
from runthrough.plan.labels import ROUTE_SHELLS
from runthrough.run.complaints import complaint_in
from runthrough.run.isolation.spawning import Spawner
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.options import Options
from runthrough.run.session import Session
from tests.runthrough.run.support import on

# In a form, <run> is a part that is reached and whose status nothing tests, and <leaf> one such
# command. <dead> is never reached, and <bad> fails but is handled. <f> and <v> are new names.
# <no> is a condition that does not hold, and <ask> one about which the shell may complain.
# The "slow" forms start a whole program, and "seldom" is how often one is drawn.
BASH = {
    "good": [
        "true", "echo 'a || b && c; d' >/dev/null", "x=$(echo 1)", "cd .", "n=0; ((n++))",
        "[ -f nofile ] && echo no", "command -v nosuch >/dev/null && echo no", "! true",
        "yes | head -1", "read -r -d '' v <<< text", "cat <<EOF\nfi ) $HOME\nEOF\n:",
        "echo a | grep -q b && echo no", "[[ a == b ]] && echo no",
        "echo ${v:-a} $((4 / 2))", "expr 1 - 1", "echo a | grep -v a | cat", "((n = 0 / 1))",
        "if nosuch 2>/dev/null; then :; fi", "[ a -eq a ] 2>/dev/null || :",
    ],
    "bad": [
        "false", "cd nodir", "cp nofile x", "nosuch", "sh -c 'exit 3'", "echo a >nodir/x",
        "test -f nofile", "cat nofile | cat", "cat nofile | head -1",
        "echo ${{ a }}", "echo $((1 / 0))", "((n = 1 / 0))",
        "bash -c 'nosuch; true'", "sh -c '[ $nothing = a ]; true'",
    ],
    "no": ["false", "cd nodir", "[ a = b ]", "sh -c 'exit 3'", "echo a | grep -q b", "((0 / 1))"],
    "complaints": [
        "nosuch", "[ a = a]", "[ $nothing = a ]", "[a = a ]", "((1 / 0))", "nosuch | grep -q a",
        '[ "$(nosuch)" ]', "./nofile", "[[ 3.1 -gt 3 ]]", "./good.bat",
    ],
    "forms": [
        "<run>; <run>", "<run>\n<run>", "{ <run>; :; } && { <run>; }", "<bad> || { <run>; }",
        "<leaf> && echo a && echo b", "test -d . && <leaf> && echo ok; echo done",
        "true || { <dead>; }", "[ -d nodir ] && { <dead>; echo no; }",
        "<bad> && echo no || { <run>; }",
        "for i in 1 2; do <run>; done", "for i in 1 2; do\n<run>\ndone | cat",
        "echo 1 | while read -r l; do <run>; done", "until true; do <dead>; done",
        "if <no>; then <dead>; else <run>; fi", "if true; then <run>; fi",
        "case a in b) <dead>;; a | c) <run>;; esac", "( <run> )", "echo \"$( <run> )\"",
        "v=$( <run> )", "<f>() { <run>; }; <f>", "<f>() { <run>; echo x; }; <f> && echo ok",
        "<f>() { <no>; }; if <f>; then <dead>; fi", "<bad>; [ $? = 0 ] && echo no",
        "while read -r l; do <run>; done <<< 1", "if <no>; then <dead>; fi >log",
        "while read -r l; do <run>; done < <(echo 1)", "{ <run>; } 2>>log",
        "{ <run>; } & wait", "{ <run>; } & wait $!", "<leaf> & wait",
        "if <ask>; then <dead>; fi", "while <ask>; do <dead>; done", "if ! <ask>; then :; fi",
        "<f>() { <ask>; echo x; }; if <f>; then :; fi", "{ cat <<<\"$( <run> )\"; }",
        "{ cat <<END\n$( <leaf> )\nEND\n}",
        "for i in 1 2; do sh -c \"exit $((2 - i))\" && break; <run>; done",
        "for i in 1 2; do <leaf> && break; :; done",
        "for i in 1 2; do w=$( <no> ); [ $i$w = 2 ] && break; <run>; done",
    ],
}  # fmt: skip
CMD = {
    "good": [
        "echo a", 'echo "a || b && c"', "cd .", "set V=1", "type nul", "rmdir nodir 2>nul",
        "echo a>made", "call good.bat",
    ],
    "bad": [
        "cd nodir", "rmdir nodir", "echo a>nodir\\x", "type nofile", "nosuch", "copy nofile x",
        "move nofile x", "ren nofile x", "call bad.bat", "call late.bat", "set /a V=1/0",
    ],
    "forms": [
        "(<run>) & (<run>)", "((<run>) & echo a) && (<run>)", "(\n<run>\n<run>\n)",
        "<bad> || (<run>)",
        "<leaf> && echo a && echo b", "<leaf> & echo a", "echo a || (<dead>)",
        "<bad> && (<dead>) || (<run>)", "for %<v> in (1 2) do (<run>)",
        "for %<v> in (1) do <leaf> && echo a",
        "if exist nofile (<dead>) else (<run>)", "if not exist nofile (<run>)", "if a==b (<dead>)",
    ],
    "slow": [
        "start /b python -IS -c <status>", 'start "" /b python -IS -c <status> & echo a',
        "start /wait /b python -IS -c <status>", "python -IS -c <status> | python -IS -c 0",
        "where /q nosuch && (<dead>) || (<run>)", "findstr exit good.bat && (<run>)",
    ],
    "seldom": 0.05,
    "statuses": ["1/1", "1/0"],
}  # fmt: skip
POWERSHELL = {
    "good": [
        "Write-Output 'a || b'", "$x = 1", "python -c 0", "Get-Item nofile -ErrorAction Ignore",
        "Write-Output '$? $LASTEXITCODE'", "python -c \"import os; os.write(2, b'a')\"",
    ],
    "bad": [
        "python -c 'exit(3)'", "Get-Item nofile", "nosuch", "python -c 1/0 'a || b'", "cd nodir",
    ],
    "forms": [
        "<run>; <run>", "<run>\n<run>", "<bad> || Write-Output handled", "<bad> || <leaf>",
        "<leaf> && Write-Output a", "Write-Output a && <leaf>", "<bad> && Write-Output a || <leaf>",
        "<leaf> | Out-Null", "foreach ($i in 1, 2) { <run> }", "1, 2 | ForEach-Object { <run> }",
        "if (Test-Path nofile) { <dead> } else { <run> }", "function <f> { <run> }; <f>",
        "python -c 1/0; if ($LASTEXITCODE -ne 0) { <run> }", "<bad>\nif (-not $?) { <run> }",
        "try { Get-Item nofile -ErrorAction Stop } catch { <run> }", "& { <run> }",
        "Start-ThreadJob { <run> } | Wait-Job | Remove-Job",
        "Start-Process python '-c exit(<status>)' -Wait",
        "(Start-Process python '-c exit(<status>)' -PassThru).WaitForExit()",
    ],
    "slow": ["Start-Job { <run> } | Receive-Job -Wait -AutoRemoveJob", "Wait-Job (<leaf> &)"],
    "seldom": 0.004,
    "statuses": ["0", "3"],
}  # fmt: skip

# A failing question before `&&` is a condition. A PowerShell job's own jobs are not watched.
# Some complaints show only on the screen, where a fallback or a redirection excuses them.
NO_KNOWN_VERDICT = re.compile(
    r"test -f nofile[; })]*&&|(?s:^Start-\w*Job .*(?:Start-| &\)))"
    r"|(?s:(?=.*(?:2>>log|\|\||\$\?)).*(?:/ 0\)\)|; true'|3\.1|late\.bat))"
)


def build(grammar, random, fails, depth, names):
    places = ("<run>", "<leaf>", "<status>", "<ask>")
    forms = grammar["slow" if random.random() < grammar.get("seldom", 0) else "forms"]
    forms = [form for form in forms if not fails or any(p in form for p in places)]
    if depth == 0:
        return random.choice(grammar["bad" if fails else "good"])
    form = random.choice(forms).replace("<f>", f"f{next(names)}")
    form = form.replace("<v>", "abcd"[depth])
    planted = random.choice([*re.finditer("|".join(places), form)]).start() if fails else None

    def fill(place):
        here, below = place.start() == planted, random.randrange(depth)
        if place[0] == "<leaf>":  # one plain command
            return random.choice(grammar["bad"] if here else grammar["good"][:1])
        if place[0] == "<status>":  # of a program
            return grammar["statuses"][here]
        if place[0] in ("<no>", "<ask>"):
            return random.choice(grammar["complaints" if here else "no"])
        if place[0] == "<bad>":
            return random.choice(grammar["bad"][:6])
        return build(grammar, random, here or place[0] == "<dead>", below, names)

    for _ in range(20):
        text = re.sub("<(?:run|leaf|bad|dead|status|no|ask)>", fill, form)
        if not NO_KNOWN_VERDICT.search(text):
            break
    return text


def verdict_on(shell, text):
    lines = [Line(number, line) for number, line in enumerate(text.split("\n"), 1)]
    for command in shell.split(lines):
        job, deadline = shell.start(command), time.monotonic() + 120
        while (outcome := shell.poll(job)) is None or shell.left_running(job):
            assert time.monotonic() < deadline, text
            time.sleep(0.002)
        job.page = "page.md"
        complaint = complaint_in(job.printed().stderr, job, "nosuch")
        if outcome.status or complaint or shell.late_failures(job):
            return job.output.text() or "failed"
    return None


@pytest.mark.parametrize(
    ("route", "grammar", "share"),
    [on("linux", BASH, 100), on("windows", CMD, 30), on("powershell", POWERSHELL, 20)],
    ids=["bash", "cmd", "powershell"],
)
def test_the_verdict_is_the_known_one(route, grammar, share):
    first = int(os.environ.get("RANDOM_SCRIPTS_FROM", 0))
    wrong = []
    with ExitStack() as stack:
        workspace = Workspace()
        stack.callback(workspace.close)
        (workspace.folder / "good.bat").write_text("@exit /b 0\n")
        (workspace.folder / "bad.bat").write_text("@exit /b 3\n")
        (workspace.folder / "late.bat").write_text("@nosuch\n@exit /b 0\n")
        session = Session(workspace, Spawner(), [ROUTE_SHELLS[route]], Options(), stack)
        for seed in range(first, first + int(os.environ.get("RANDOM_SCRIPTS", share))):
            fails = seed % 2 == 1
            text = build(grammar, Random(seed), fails, 3, itertools.count())
            if bool(said := verdict_on(session.shell, text)) != fails:
                wrong.append(f"seed {seed}, {said or 'passed'}:\n{text}")
    assert not wrong, f"{len(wrong)} wrong\n" + "\n\n".join(sorted(wrong, key=len)[:8])
