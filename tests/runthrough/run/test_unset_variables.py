"""A block that needs a skipped block's variable is skipped. The pages here only print."""

import json

import pytest

from runthrough.cli import main
from runthrough.pages.model import Line, Shell
from runthrough.run.unset_variables.blocks import mentions_in
from runthrough.run.values import read_values
from tests.runthrough.run.support import LANGUAGES, assert_passed, bash, block, on

SKIP = "skip not here"
BASH, CMD, POWERSHELL, PYTHON = Shell.BASH, Shell.CMD, Shell.POWERSHELL, None


def statuses(result):
    return " ".join(each.status for each in result.blocks)


@pytest.mark.parametrize(
    ("shell", "text", "reads", "sets"),
    [
        (BASH, 'ls "$A/"* ${B%/} ${#C} $(ls $D) >$E', "A B C D E", ""),
        (BASH, "ls ${A:-x} ${B-$C} ${D:+y} ${E:=z} ${F:-}/; ls $E", "C F", "E"),
        (BASH, "A=$A/x; export B=1 C; ls $A $B # $D", "A", "A B"),
        (BASH, "A=1 make; ls $A", "A", ""),
        (BASH, "for a in 1; do read -r b; ls $a $b; done; ls $((c + 1))", "c", "a b"),
        (BASH, "echo '$A' \\$B; bash -c 'ls $C'; echo 'ls $D' | sh", "C D", ""),
        (BASH, "cat <<'END'\n$A\nEND\ncat <<END\n$B\nEND", "B", ""),
        (BASH, "ls $(for a in 1\ndo echo $a; done)", "", ""),
        (BASH, "source .env; . venv/bin/activate", "", "* VIRTUAL_ENV CONDA_PREFIX"),
        (POWERSHELL, "ls -OutVariable a", "", "a"),
        (CMD, 'set "a=1"\nset /p B=?\ndir %A% %b% %C:x=y% !D!\nrem %E%', "C D", "a B"),
        (POWERSHELL, '$a = 1; ls $A "$env:a" ${b} $c.Path', "a b c", "a"),
        (
            POWERSHELL,
            "$env:A = 'x'; [int]$b = 1; foreach ($c in $d) { ls $env:A $b $c }",
            "d",
            "A b c",
        ),
        (
            PYTHON,
            "import os\na = a + b\nprint([c for c in d], os.environ['E'])",
            "a b d E",
            "os a c",
        ),
        (PYTHON, "def f(a):\n    return a + b + c\nb = 1", "c", "f b"),
        (PYTHON, "import os\nos.getenv('A'), os.getenv('B', 1), os.system('ls $C')", "A C", "os"),
        (POWERSHELL, 'echo "$a = 1" "$b in use"; ls $a', "a b", ""),
        (PYTHON, "a += 1\nos.environ['B'] = os.environ['B'] * 2", "a os B", "a B"),
        (PYTHON, "a = <yours>\nos.environ['B'] = <yours>", "", "a B"),
    ],
)
def test_what_a_block_reads_and_sets(shell, text, reads, sets):
    found = mentions_in([Line(*each) for each in enumerate(text.splitlines(), 1)], shell)
    assert {each.name for each in found if not each.sets} == set(reads.split())
    assert {each.name for each in found if each.sets} == set(sets.split())


@pytest.mark.parametrize(
    ("route", "sets", "reads"),
    [
        on("linux", "{}=x{}", "${}"),
        on("windows", "set {}=x{}", "%{}%"),
        on("powershell", '${} = "x{}"', "${}"),
        on("powershell", '$env:{} = "x{}"', "$env:{}"),
    ],
)
def test_the_skip_passes_on_and_spares_what_is_really_set(run, route, sets, reads):
    def step(text, *directives):
        return block(LANGUAGES[route], text, *directives)

    result = run(
        step(sets.format("KEPT", "")),
        step(sets.format("OUT", "") + "\n" + sets.format("KEPT", ""), SKIP),
        step(sets.format("SUB", reads.format("OUT"))),
        step("echo " + reads.format("SUB")),
        step("echo " + reads.format("KEPT")),
        step(sets.format("OUT", "") + "\necho " + reads.format("OUT")),
        step("echo " + reads.format("OUT")),
    )
    assert statuses(result) == "passed skipped skipped skipped passed passed passed"
    reason = "line 12 uses `OUT`, which line 7 sets, in a block that was not run"
    assert result.blocks[2].reason == reason


def test_python_needs_its_own_names_and_the_environment(run):
    result = run(
        bash("export OUT=x", SKIP),
        block("python", 'import os\n\nfolder = os.environ["OUT"]'),
        block("python", "print(folder)"),
        block("python", 'import os\n\nos.environ["OUT"] = folder = "y"'),
        block("python", 'print(folder, os.environ["OUT"])'),
    )
    assert statuses(result) == "skipped skipped skipped passed passed"


@pytest.mark.parametrize(
    "setter",
    [
        bash("OUT=x", "needs no-such-program"),
        "For example:\n\n" + block("text", "export OUT=x"),
        bash("source settings.sh", SKIP),
    ],
)
def test_any_reason_for_the_first_skip_counts(run, setter):
    result = run(bash("true"), setter, bash("echo $OUT"), bash("echo $HOME $RANDOM ${OUT:-y}"))
    assert statuses(result) == "passed skipped skipped passed"


def test_a_saved_script_needs_its_variables_when_it_is_run(run):
    result = run(bash("export OUT=x", SKIP), bash("echo $OUT", "file a.sh"), bash("bash a.sh"))
    assert statuses(result) == "skipped passed skipped"


def test_so_does_a_script_that_is_copied_or_started_by_another(run, write):
    write("echo $OUT", name="app/copied.sh")
    saved = (
        bash("bash copied.sh", "file a.sh"),
        block("make", "all:\n\tls $(OUT)/", "file Makefile"),
    )
    uses = bash("bash ./copied.sh"), bash("bash a.sh"), bash("make"), bash("ls")
    result = run(bash("true", "copy app"), bash("export OUT=x", SKIP), *saved, *uses)
    assert statuses(result).endswith(" skipped skipped skipped passed")


def test_a_failure_after_such_a_skip_is_not_known_to_be_the_pages(run):
    result = run(bash("OUT=x", SKIP), bash("greet() { echo $OUT; }"), bash("greet"))
    assert result.is_prevented and statuses(result) == "skipped skipped not-run"
    assert "not found" in result.reason and "uses `OUT`" in result.reason


def test_the_users_own_variable_counts_only_if_it_is_given(run, monkeypatch):
    monkeypatch.setenv("OUT", "the-users-folder")
    page = bash("OUT=x; PATH=x", SKIP), bash("echo $OUT"), bash("echo $PATH")
    assert statuses(run(*page)) == "skipped skipped passed"
    assert statuses(run(*page, values=read_values([], ["OUT"]))) == "skipped passed passed"


def test_the_live_shell_decides(run):
    sets = bash("eval REAL=x; EMPTY=; if false; then NEVER=x; fi")
    reads = (bash(f"echo ${name}") for name in ("REAL", "EMPTY", "NEVER"))
    result = run(sets, bash("REAL=y EMPTY=y NEVER=y", SKIP), *reads)
    assert_passed(result)
    assert statuses(result) == "passed skipped passed passed skipped"


@pytest.mark.parametrize(
    ("page", "options"),
    [
        (bash("FIRST=x; false") + bash("OUT=x"), {}),
        (bash("FIRST=x\nfalse\nOUT=x"), {}),
        (bash("FIRST=x\nOUT=$(false)"), {}),
        (bash("FIRST=x") + bash("OUT=x"), {"until_line": 5}),
    ],
)
def test_a_clean_up_needs_what_the_page_did_not_reach(run, write, page, options):
    write(bash("echo $FIRST"), bash("echo $OUT"), name="clean.md")
    result = run("---\nrunthrough: {cleanup: clean.md}\n---\n", page, **options)
    assert statuses(result).endswith(" passed skipped")
    assert "`OUT`" in result.blocks[-1].reason and "page.md sets" in result.blocks[-1].reason


def test_resuming_has_what_the_kept_run_set(write, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    page = str(write(bash("FIRST=x"), bash("OUT=x"), bash("echo $FIRST"), bash("echo $OUT")))
    assert main(["run", page, "--keep", "--until=1"]) == 0
    capsys.readouterr()
    assert main(["run", page, "--from=9", "--format=json"]) == 0
    blocks = json.loads(capsys.readouterr().out)["routes"][0]["blocks"]
    assert [each["status"] for each in blocks[2:]] == ["passed", "skipped"]


def test_a_dry_run_leaves_the_block_out(write, capsys):
    main(["run", str(write(bash("OUT=x", SKIP), bash("echo $OUT"), bash("ls"))), "--dry-run"])
    script = capsys.readouterr().out
    assert "uses `OUT`" in script and "echo" not in script and "\nls\n" in script
