import io
import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from runthrough.check.rules import RULES
from runthrough.cli import main

FAULTY = "# Serve\n\n```bash\nvllm serve a/b --port 9000\ncurl localhost:8000/v1/models\n```\n"
WARNED = "```bash\npip install vllm\nvllm serve a/b --num-scheduler-steps 8\n```\n"
HOSTILE = '```bash\nvllm serve a/b --seed "]]></b>&%0A\x1b[2J\n::error::x"\n```\n'


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("page.md").write_text(FAULTY)

    def run(*arguments):
        status = main(["check", *arguments])
        return status, *capsys.readouterr()

    return run


def test_the_terminal_shows_both_lines_then_the_fix(check):
    assert check("page.md")[:2] == (
        1,
        "page.md:5: error[wrong-port] "
        "this goes to port 8000, but the server on line 4 listens on 9000\n"
        "  4 | vllm serve a/b --port 9000\n"
        "    |                       ----\n"
        "  5 | curl localhost:8000/v1/models\n"
        "    |                ^^^^\n"
        "    = fix: send it to port 9000\n"
        "    = routes: linux\n\n"
        "1 page: 1 error, 0 warnings. Blocks: 1 understood, 0 not understood, 0 skipped.\n",
    )


def test_colour_changes_no_word(check, monkeypatch):
    plain = check("page.md")[1]
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = check("page.md")[1]
    assert "\x1b[1;31merror" in coloured and re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert check("page.md")[1] == plain


def test_warnings_fail_only_when_strict(check):
    Path("page.md").write_text(WARNED)
    assert (check("page.md")[0], check("page.md", "--strict")[0]) == (0, 1)


def test_json(check):
    Path("page.md").write_text(FAULTY + "```bash\nfrobnicate\n```\n```yaml\na: 1\n```\n")
    report = json.loads(check("page.md", "--format", "json")[1])
    assert report["format_version"] == 1
    (finding,) = report["findings"]
    expected = {"path": "page.md", "line": 5, "related_lines": [4], "severity": "error"}
    assert finding.items() >= expected.items()
    kinds = ("understood", "not_understood", "skipped")
    assert [report["summary"][f"blocks_{kind}"] for kind in kinds] == [1, 1, 1]


def test_sarif(check):
    (run,) = json.loads(check("page.md", "--format", "sarif")[1])["runs"]
    (result,) = run["results"]
    assert result["ruleId"] in {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    places = [*result["locations"], *result["relatedLocations"]]
    assert [place["physicalLocation"]["region"] for place in places] == [
        {"startLine": 5, "startColumn": 16, "endLine": 5, "endColumn": 20},
        {"startLine": 4, "startColumn": 23, "endLine": 4, "endColumn": 27},
    ]


def test_sarif_has_no_placeholders(check):
    Path("page.md").write_text("```bash\nvllm serve a/b --seed 'a{0}'\n```\n")
    (run,) = json.loads(check("page.md", "--format", "sarif")[1])["runs"]
    assert "{{0}}" in run["results"][0]["message"]["text"]
    for rule in run["tool"]["driver"]["rules"]:
        text = rule["shortDescription"]["text"] + rule["fullDescription"]["text"]
        assert not {"{", "}"} & set(text.replace("{{", "").replace("}}", "")), rule["id"]


def test_a_pages_text_stays_text_in_every_format(check):
    Path("a,b.md").write_text(HOSTILE)
    suite = ElementTree.fromstring(check("a,b.md", "--format", "junit")[1])[0]
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert "]]></b>&" in suite.find("testcase/failure").text
    annotation, _summary = check("a,b.md", "--format", "github")[1].splitlines()
    assert annotation.startswith("::error file=a%2Cb.md,line=2,title=wrong-value::")
    assert "%250A" in annotation and "\x1b" not in annotation
    assert "\x1b" not in check("a,b.md")[1]


@pytest.mark.parametrize(
    ("name", "settings", "status"),
    [
        ("runthrough.toml", 'ignore = ["wrong-port"]', 0),
        ("runthrough.toml", 'select = ["shell", "page"]', 0),
        ("runthrough.toml", 'select = ["requests"]', 1),
        ("runthrough.toml", 'exclude = ["docs/old"]', 0),
        ("runthrough.toml", 'per-file-ignores = {"**/page.md" = ["requests"]}', 0),
        ("runthrough.toml", 'per-file-ignores = {"other.md" = ["requests"]}', 1),
        ("pyproject.toml", '[tool.runthrough]\nignore = ["wrong-port"]', 0),
        ("pyproject.toml", '[tool.other]\nignore = ["wrong-port"]', 1),
    ],
)
def test_settings_are_found_above_the_page(check, name, settings, status):
    Path("docs/old").mkdir(parents=True)
    Path("page.md").rename("docs/old/page.md")
    Path(name).write_text(settings)
    assert check("docs")[0] == status


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ("", ["absent.md"], "absent.md: no such file"),
        ("", ["page.md", "--ignore", "wrong-prot"], "did you mean `wrong-port`"),
        ("", ["page.md", "--baseline", "page.md"], "not a baseline"),
        ("ignroe = []", ["page.md"], "did you mean `ignore`"),
        (
            'ignore = "page"',
            ["page.md"],
            "toml: Expected `array`, got `str` - at `$.ignore`",
        ),
        ('programs = ["absent.toml"]', ["page.md"], "absent.toml"),
        ("ignore = [", ["page.md"], "runthrough.toml"),
    ],
)
def test_misuse_exits_with_2_and_names_the_cause(check, settings, arguments, cause):
    Path("runthrough.toml").write_text(settings)
    status, _, error = check(*arguments)
    assert status == 2 and cause in error


def test_with_no_path_the_current_folder_is_checked(check):
    assert check() == check(".")
    assert "wrong-port" in check()[1]


def test_an_unreadable_page_does_not_hide_the_others(check):
    Path("binary.md").write_bytes(bytes(range(256)))
    status, output, error = check(".")
    assert status == 2 and "wrong-port" in output and "binary.md: a binary file" in error


def test_a_baseline_excuses_old_findings_wherever_they_move(check):
    assert check("page.md", "--write-baseline")[0] == 0
    with_baseline = ("page.md", "--baseline", "runthrough-baseline.json")
    Path("page.md").write_text("More text.\n\n" + FAULTY)
    status, output, _ = check(*with_baseline)
    assert status == 0 and "1 in the baseline" in output
    Path("page.md").write_text(FAULTY + FAULTY)
    assert check(*with_baseline)[0] == 1


def test_writing_a_baseline_for_one_page_keeps_the_others(check):
    Path("other.md").write_text(FAULTY)
    Path("runthrough.toml").write_text('baseline = "known.json"')
    check(".", "--write-baseline")
    check("page.md", "--write-baseline")
    assert check(".")[0] == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_is_saved_as_it_was(check, encoding):
    path = Path("runthrough-baseline.json")
    path.write_text('{"why": "old pages",\n"findings": []}', encoding, newline="\r\n")
    check("page.md", "--write-baseline")
    saved = json.loads(path.read_bytes())
    assert saved["why"] == "old pages" and saved["findings"]
    expected = json.dumps(saved, indent=2) + "\n"
    assert path.read_bytes() == expected.replace("\n", "\r\n").encode(encoding)


@pytest.mark.parametrize("content", ['{"name": "app"}', '{"findings": [], "routes": []}', "notes"])
def test_a_baseline_replaces_no_other_file(check, content):
    Path("other.json").write_text(content)
    assert check("page.md", "--write-baseline", "--baseline", "other.json")[0] == 2
    assert Path("other.json").read_text() == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_fix_changes_nothing_but_the_faults(check, encoding):
    page = "caf\xe9  \r\n```bat\r\nvllm serve a/b {}\r\n  {}port 1{}\r\n  --seed 2{}\r\n```"
    Path("page.md").write_bytes(page.format("\\", "\u2013", "", " ^").encode(encoding))
    status, output, _ = check("page.md", "--fix")
    assert status == 0 and "4 fixed" in output
    assert Path("page.md").read_bytes() == page.format("^", "--", " ^", "").encode(encoding)


def test_every_automatic_fix_mends_its_example(check):
    fixed = 0
    for rule in RULES.values():
        Path("page.md").write_text(rule.page(right=False), "utf-8")
        if "--fix does this" in check("page.md")[1]:
            assert check("page.md", "--fix", "--strict")[0] == 0, rule.name
            fixed += 1
    assert fixed >= 3


def test_rules_can_be_listed_and_explained(check):
    assert len(check("--list-rules")[1].splitlines()) == len(RULES)
    assert "Example:" in check("--explain", "wrong-mount")[1]


def test_a_deleted_rule_is_not_passed_over_in_silence(check):
    status, _, error = check("page.md", "--select", "too-few-gpus")
    assert status == 0 and "no rule is selected" in error
    assert "was deleted" in check("--explain", "too-few-gpus")[1]


def test_a_clean_check_imports_no_large_library_and_not_the_runner(check):
    Path("page.md").write_text(FAULTY.replace("9000", "8000"))
    code = "import sys; from runthrough.cli import main; main(['check', '.']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "runthrough.check.rules" in printed.split()
    heavy = {"torch", "specserve", "runthrough.run", "docker", "requests", "socket"}
    heavy |= {"rich", "junitparser"}
    assert not heavy & set(printed.split())


def test_statistics_count_each_rule(check):
    Path("other.md").write_text(FAULTY + WARNED.replace("a/b", "c/d --prot 1"))
    rows = [
        row.split()
        for row in check(".", "--statistics", "--select", "wrong-port,misspelt-flag")[
            1
        ].splitlines()
    ]
    assert rows[1:3] == [["wrong-port", "2", "0", "0"], ["misspelt-flag", "1", "0", "0"]]
    counted = json.loads(check("page.md", "--statistics", "--format", "json")[1])["statistics"]
    assert counted == [{"rule": "wrong-port", "errors": 1, "warnings": 0, "fixable": 0}]


def test_standard_input_takes_the_format_and_settings_of_its_name(check, monkeypatch):
    def piped(text, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return check(*arguments)

    page = ".. code:: bash\r\n\r\n   curl http//localhost:1\r\n"
    assert piped(FAULTY, "-")[1].startswith("stdin.md:5: error")
    assert piped(page, "--stdin-filename", "new/a.rst")[1].startswith("new/a.rst:3: error")
    status, output, report = piped(page, "-", "--stdin-filename", "a.rst", "--fix")
    assert (status, output) == (0, page.replace("//", "://")) and "1 fixed" in report
    Path("runthrough.toml").write_text('exclude = ["a.rst"]')
    assert piped(page, "--stdin-filename", "a.rst", "--fix")[:2] == (0, page)
    assert not Path("a.rst").exists()
    assert piped(page, "--stdin-filename", "a.adoc")[0] == piped(page, "-", "page.md")[0] == 2


def test_an_ignore_that_ignores_nothing_is_a_warning(check):
    Path("page.md").write_text(
        "<!-- runthrough: ignore-page wrong-port,wrong-mount old -->\n" + FAULTY
    )
    status, output, _ = check("page.md")
    assert status == 0 and "1: warning[unused-ignore] there is no `wrong-mount`" in output
    assert "1 warning" in output
    for rule in ("wrong-mount", "unused-ignore"):
        assert check("page.md", "--strict", "--ignore", rule)[0] == 0


def test_watch_reports_once_though_the_page_leads_it_to_other_folders(check):
    Path("parts").mkdir()
    Path("docs").mkdir()
    Path("runthrough.toml").touch()
    Path("parts/run.sh").write_text("ls")
    Path("docs/a.md").write_text('```bash\n--8<-- "parts/run.sh"\n```\n')
    command = [sys.executable, "-m", "runthrough", "check", "docs", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        deadline = threading.Timer(120, process.kill)
        deadline.start()
        try:
            assert process.stdout.readline().startswith("1 page: 0 errors")
            time.sleep(1)  # A second watch would have begun by now.
            Path("parts/run.sh").write_text("vllm serve a/b --prot 1")
            assert "misspelt-flag" in process.stdout.readline()
        finally:
            deadline.cancel()
            process.terminate()


def test_a_merged_rule_selects_its_successor(check):
    Path("page.md").write_text("```bash\nvllm serve a/b --prot 1\n```\n")
    status, output, errors = check("page.md", "--select", "extra-dashes,stale-output")
    assert (status, "error[misspelt-flag]" in output) == (1, True)
    assert "`extra-dashes` is now part of `misspelt-flag`" in errors
    assert "`stale-output` was deleted" in errors


def test_watch_follows_pages_new_folders_and_included_files(check):
    Path("parts").mkdir()
    Path("docs").mkdir()
    Path("runthrough.toml").touch()
    command = [sys.executable, "-m", "runthrough", "check", "docs", "--watch"]
    Path("docs/a.md").write_text(FAULTY)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        deadline = threading.Timer(120, process.kill)
        deadline.start()

        def reports(summary):
            return any(line.startswith(summary) for line in process.stdout)

        try:
            assert reports("1 page: 1 error")
            Path("parts/run.sh").write_text("ls")
            Path("docs/a.md").write_text('```bash\n--8<-- "parts/run.sh"\n```\n')
            assert reports("1 page: 0 errors")
            Path("parts/run.sh").write_text("vllm serve a/b --prot 1")
            assert reports("1 page: 1 error")
            Path("docs/new").mkdir()
            Path("docs/new/b.md").write_text(FAULTY)
            assert reports("2 pages: 2 errors")
            Path("runthrough.toml").write_text("ignore = [")
            assert reports("runthrough: ")
        finally:
            deadline.cancel()
            process.terminate()
