"""`--fix` applies only what is sure."""

import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runthrough.check.checking import check_page
from runthrough.check.fixing import fix
from runthrough.check.rules import RULES
from runthrough.cli import main
from runthrough.findings import new_findings
from runthrough.pages import parse_page
from tests.runthrough.checked import block

DASH = "\u2013"
SOUND = [rule.page(right=True) for rule in RULES.values()]
TYPOS = [
    *[(" \\\n", new) for new in ("\n", " ^\n", " \\ \n")],
    *[(" --", new) for new in ("--", f" {DASH}")],
    ("\n```\n", " \\\n```\n"),
    ("model", "modle"),
    ("://", ":/"),
    ("```bash", "```text"),
]


def check(text):
    return check_page(parse_page(text))


@pytest.mark.parametrize(
    ("written", "fixed"),
    [
        (f"python {DASH}m venv env", "python -m venv env"),
        (f"vllm serve a/b {DASH}port 1", "vllm serve a/b --port 1"),
        (f"vllm serve a/b {DASH}tp 2", "vllm serve a/b -tp 2"),
        (f"tool {DASH}dry-run", "tool --dry-run"),
        ("tool --a ^\n  --b", "tool --a \\\n  --b"),
        (f"ls {DASH}la", None),
        (f"find . {DASH}name a", None),
        ("grep -c ^", None),
        ("cat a | grep -c ^\nwc -l b", None),
        ("--seed 1 \\\n--port 2 \\", None),
        ('docker run acme/app bash -c "vllm serve $MODEL --prot 9000"', None),
        ('ARG=--prot; eval vllm serve a/b "$ARG" 1', None),
        ("vllm serve a/b --post 9000", None),
        ("tool [options]\n  --port PORT", None),
        ("vllm serve a/b ... --seed 1 \\", None),
        ("docker run \\\n  -p 80:80 \\ \n  acme/app", "docker run \\\n  -p 80:80 \\\n  acme/app"),
        ("curl http//localhost:8000", "curl http://localhost:8000"),
        ("cargo binstall ripgrep", None),
        ("vllm serve a/b --prot 9000", None),
        ("vllm serve a/b --dtype bflaot16", None),
        ("vllm serve a/b --seed2", None),
        ("vllm serve https://huggingface.co/a/b", None),
        ("grep -e ---end notes.txt", None),
        ("curl http://localhost/2024/report", None),
        ("cut -f1 notes.txt -d\\ \nls", None),
        ("mkdir -p \\\n  python docs tests", None),
    ],
)
def test_only_a_sure_repair_is_made(written, fixed):
    assert fix(block(written), check)[0] == block(fixed or written)


@pytest.mark.parametrize(
    "page",
    [
        "<!-- runthrough: fails -->\n" + block("curl http//localhost:8000"),
        "```text\nvllm serve a/b &\n```\n" + block("curl localhost:8000/v1/models"),
    ],
    ids=["a fault that is shown", "a fence that would then be run"],
)
def test_what_may_be_meant_is_reported_and_left(page):
    text, checked = fix(page, check)
    assert checked.findings and text == page


def test_the_start_of_a_command_keeps_its_continuation():
    page = block("docker run --rm \\") + "and then:\n" + block("-p 80:80 acme/app")
    assert fix(page, check)[0] == page


def test_a_repair_that_brings_a_finding_is_not_made():
    page = block(f"vllm serve a/b {DASH}port=9000 \\ \n --seed 1 &\ncurl localhost:8000/v1/models")
    text, checked = fix(page, check)
    assert text == page.replace("\\ ", "\\")
    assert not any(finding.edits for finding in checked.findings)


@settings(max_examples=250, derandomize=True, deadline=None)
@given(
    st.sampled_from(SOUND),
    st.lists(st.tuples(st.sampled_from(TYPOS), st.integers(0, 9)), max_size=3),
)
def test_a_fix_removes_its_finding_and_brings_no_new_one(page, typos):
    for (old, new), which in typos:
        pieces = page.split(old)
        at = which % len(pieces) + 1
        page = old.join(pieces[:at]) + new + old.join(pieces[at:]) if pieces[at:] else page
    before = check(page).findings
    text, _ = fix(page, check)
    after = check(text).findings
    assert new_findings(before, after) == []
    assert (len(after) < len(before)) == (text != page)


@pytest.mark.skipif(not shutil.which("git"), reason="git applies the patch")
def test_diff_changes_nothing_and_gives_a_patch(tmp_path, monkeypatch, capfdbinary):
    monkeypatch.chdir(tmp_path)
    page = b"```bash\r\ncurl http//localhost:1\r\n```"
    Path("page.md").write_bytes(page)
    assert main(["check", "page.md", "--diff"]) == 1
    assert Path("page.md").read_bytes() == page
    subprocess.run(["git", "apply", "-p0"], input=capfdbinary.readouterr().out, check=True)
    assert Path("page.md").read_bytes() == page.replace(b"//", b"://")
    assert main(["check", "page.md", "--diff"]) == 0
