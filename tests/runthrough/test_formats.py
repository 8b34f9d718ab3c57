"""Each command, on a page in each format."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runthrough.check.checking import check_page
from runthrough.cli import main
from runthrough.mutate import mutants_of
from runthrough.pages import PageError, parse_page
from runthrough.reports.cells import in_file
from runthrough.reports.terminal import render_finding
from tests.runthrough.formats import WRITERS, notebook

every_format = pytest.mark.parametrize("name", WRITERS)

SERVE = ("vllm serve a/b --port 9000 &", "")
ASK = ("curl localhost:9000/v1/models", "")
ASK_WRONGLY = ("curl localhost:8000/v1/models", "")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(arguments), *capsys.readouterr())


@every_format
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_fix_changes_nothing_but_the_faults(command, name, encoding, newline):
    def saved(script):
        return WRITERS[name]((script, "")).replace("\n", newline).encode(encoding)

    Path(name).write_bytes(saved("vllm serve a/b\n  --port 1"))
    assert command("check", name, "--fix")[0] == 0
    assert Path(name).read_bytes() == saved("vllm serve a/b \\\n  --port 1")


@every_format
def test_run_fails_on_stale_output_and_update_mends_it(command, name):
    Path(name).write_text(WRITERS[name](("echo one; echo two", "old"), ("echo end", "end")))
    assert command("run", name)[0] == 1
    assert command("run", name, "--update")[0] == 0
    assert Path(name).read_text() == WRITERS[name](
        ("echo one; echo two", "one\ntwo"), ("echo end", "end")
    )


@every_format
def test_mutants_are_pages_of_the_same_format_and_are_caught(command, name):
    Path(name).write_text(WRITERS[name](SERVE, ASK))
    page = parse_page(Path(name).read_text(), name)
    texts = [mutant.text(page) for mutant in mutants_of(page)]
    assert page.text not in texts and all(parse_page(text, name).blocks for text in texts)
    assert "wrong-port" in command("mutate", name, "--static", "--format", "json")[1]


def test_a_notebook_runs_as_it_would_in_jupyter(command):
    cells = [
        "!mkdir -p a/b\n!cd a\n%cd a\n%env WORD=two words",
        "import os\nassert os.listdir() == ['b'] and os.environ['WORD'] == 'two words'",
        "for n in range(2):\n    !touch {n}.txt\nlisted = !ls\ndisplay(listed)",
        "assert listed == ['0.txt', '1.txt', 'b']",
        "%%writefile c.txt\nc",
        "!test -f c.txt\n!false",
    ]
    Path("a.ipynb").write_text(notebook(*cells))
    status, output, _ = command("run", "a.ipynb", "--report", "run.json")
    assert status == 1 and "a.ipynb:cell 6:2: error" in output
    finding = json.loads(command("merge", "run.json", "--format", "json")[1])["findings"][-1]
    assert (finding["cell"], finding["line"]) == (6, 2)
    line = Path("a.ipynb").read_text().partition("!false")[0].count("\n") + 1
    assert f"file=a.ipynb,line={line}," in command("merge", "run.json", "--format", "github")[1]


def test_a_notebooks_finding_names_the_cell_in_every_report(command):
    Path("a.ipynb").write_text(source := WRITERS["page.ipynb"](SERVE, ASK_WRONGLY))
    assert "a.ipynb:cell 2:2: error[wrong-port]" in command("check", ".")[1]
    (finding,) = json.loads(command("check", ".", "--format", "json")[1])["findings"]
    assert (finding["cell"], finding["line"], finding["related"][0]["cell"]) == (2, 2, 1)
    assert "cell 1, line 2" in finding["message"]
    line = source[: source.index(":8000")].count("\n") + 1
    annotation = command("check", ".", "--format", "github")[1]
    assert f"line={line},title=wrong-port::cell 2, line 2: " in annotation
    command("check", ".", "--write-baseline")
    assert command("check", ".", "--baseline", "runthrough-baseline.json")[0] == 0


@pytest.mark.parametrize("subcommand", ["check", "run", "mutate"])
def test_a_named_file_in_another_format_is_refused(command, subcommand):
    Path("page.adoc").write_text("= Serve\n")
    status, _, error = command(subcommand, "page.adoc")
    assert status == 2 and "page.adoc: not in a format that is read" in error


def test_the_summary_counts_what_was_passed_over(command):
    for name in ("a.md", "b.RST", "c.adoc", "d.org", "e.py", "requirements.txt"):
        Path(name).touch()
    assert (
        "2 pages: 0 errors, 0 warnings, 2 files passed over (.adoc, .org)"
        in command("check", ".")[1]
    )


@pytest.mark.parametrize(
    ("formats", "expected"),
    [([], ["page.mdx"]), (["rst"], ["page.mdx", "page.rst"]), (["notebook", "rst"], [*WRITERS])],
)
def test_only_the_settings_make_new_formats_run(command, formats, expected):
    for name, write in WRITERS.items():
        Path(name).write_text(write(("true", "")))
    Path("ignored.md").write_text("```bash\ntrue\n```\n")
    Path(".gitignore").write_text("ignored.md\n")
    Path("runthrough.toml").write_text(f"run-formats = {formats}")
    _, scripts, note = command("run", ".", "--dry-run")
    assert ("passed over" in note) == (len(expected) < len(WRITERS))
    collect = [sys.executable, "-m", "pytest", "--runthrough", "--collect-only", "-q"]
    for listing in (scripts, subprocess.check_output(collect, text=True)):
        assert {name for name in [*WRITERS, "ignored.md"] if name in listing} == set(expected)


def test_check_imports_no_reader_that_it_does_not_need(command):
    Path("page.mdx").write_text(WRITERS["page.mdx"](SERVE))
    code = "import sys; from runthrough.cli import main; main(['check', '.']); print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "runthrough.pages.markdown" in imported
    assert not imported & {"docutils", "nbformat", "pygls", "watchfiles", "pathspec", "markdown_it"}


PIECES = [
    *"\n\n\n \t!%{}\\'\"(<>|`",
    *[
        "::\n\n  ",
        ".. ",
        ".. tab:: a\n",
        ".. code:: bash\n\n  ",
        "- ",
        "====\n",
        "+--+\n| a|\n+--+\n",
    ],
    *[":a: ", ".. list-table::\n\n  * - ", "<Tabs>", "<Tab title='", "</Tab>", "<Step>", "</Step>"],
    *["{/*", "*/}", "```bash\n", "<CodeGroup>\n", "%%bash\n", "%%writefile ", "%env a ", "a = 1\n"],
    *["{a}", "# runthrough: skip a\n", "vllm serve a/b --prot 1", "<<<<<<< a", "TODO", "run this:"],
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_page_crashes_a_reader_or_a_report(source):
    cells = notebook(source, {"cell_type": "markdown", "source": source})
    for name, text in (("a.rst", source), ("a.mdx", source), ("a.ipynb", cells)):
        try:
            page = parse_page(text, name)
        except PageError:
            continue
        for finding in check_page(page).findings:
            assert render_finding(finding, page).startswith(name)
            assert 1 <= in_file(finding, page).line <= text.count("\n") + 1


def test_a_line_that_fix_joins_to_a_notebooks_command_loses_its_mark(command):
    Path("a.ipynb").write_text(notebook("!vllm serve a/b\n! --port 1\n!ls"))
    assert command("check", "a.ipynb", "--fix")[0] == 0
    assert Path("a.ipynb").read_text() == notebook("!vllm serve a/b \\\n  --port 1\n!ls")


def test_update_replaces_a_notebooks_coloured_output(command):
    write = WRITERS["page.ipynb"]
    Path("a.ipynb").write_text(write(("echo one; echo two", "\x1b[31mold\x1b[0m text")))
    assert command("run", "a.ipynb", "--update")[0] == 0
    assert Path("a.ipynb").read_text() == write(("echo one; echo two", "one\ntwo"))


def test_closed_standard_input_is_refused(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    status, _, error = command("check", "-")
    assert status == 2 and "standard input is closed" in error
