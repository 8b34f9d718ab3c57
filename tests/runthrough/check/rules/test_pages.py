"""Each rule has a folder of pages under `pages/`, which is also those pages' repository.

A page named `wrong*` has its report beside it, and a page named `right*` has no finding at all.
`UPDATE_SNAPSHOTS=1 pytest tests/runthrough/check/rules` writes the reports anew.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from runthrough.asking.programs.asker import ProgramAsker
from runthrough.check.checking import check_page
from runthrough.check.rules import RULES
from runthrough.pages import read_page
from runthrough.reports.terminal import render_finding
from runthrough.run.sandbox.start import why_unavailable
from website.reference.example_hub import ExampleHub

PAGES = Path(__file__).with_name("pages")
# With these, a commit has the same hash on every machine.
GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "a", "EMAIL": "a@example.com", "DATE": "2020-01-01T00:00Z"}.items()
}


def each_page(pattern):
    pages = sorted(PAGES.glob(f"*/{pattern}.md"))
    return pytest.mark.parametrize("path", pages, ids=lambda p: f"{p.parent.name}/{p.stem}")


def commit_and_delete(removed):
    """Gives the working folder a history, in which the files under `removed` once existed."""

    def git(*arguments):
        subprocess.run(["git", *arguments], env=os.environ | GIT_SETTINGS, check=True)

    git("init", "-q")
    git(f"--work-tree={removed}", "add", "--all")
    git("commit", "-qm", "Add")
    git("read-tree", "--empty")
    git("commit", "-qm", "Delete")


@pytest.fixture
def checked(path, tmp_path, monkeypatch):
    folder, needs = tmp_path / "kit", RULES[path.parent.name].needs
    shutil.copytree(path.parent, folder, ignore=shutil.ignore_patterns("removed"))
    monkeypatch.chdir(folder)
    if (removed := path.with_name("removed")).exists():
        commit_and_delete(removed)
    page = read_page(Path(path.name))
    if needs != "--ask-programs":
        return check_page(page, hub=ExampleHub() if needs else None)
    if reason := why_unavailable():
        pytest.skip(reason)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    asker = ProgramAsker(on_host=False)
    try:
        return check_page(page, ask_programs=asker.ask)
    finally:
        asker.close()


def report_of(checked):
    return "\n".join(f"{render_finding(each, checked.page)}\n" for each in checked.findings)


def test_every_rule_has_a_wrong_page_and_a_right_one():
    for pattern in ("wrong*.md", "right*.md"):
        assert {path.parent.name for path in PAGES.glob(f"*/{pattern}")} == set(RULES)


@each_page("wrong*")
def test_a_wrong_page_gets_the_report_beside_it(path, checked):
    snapshot = path.with_suffix(".txt")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(report_of(checked), "utf-8")
    assert report_of(checked) == snapshot.read_text("utf-8")
    assert {finding.rule for finding in checked.findings} == {path.parent.name}


@each_page("right*")
def test_a_right_page_has_no_finding(checked):
    assert report_of(checked) == ""
