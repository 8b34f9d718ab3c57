"""A baseline keeps covering its faults, also after their rules have been merged or split."""

import json
import shutil
from pathlib import Path

import pytest

from runthrough.check.baseline import FORMAT_VERSION, Baseline
from runthrough.check.checking import check_page
from runthrough.errors import UsageError
from runthrough.pages import read_page

FILE = Path("runthrough-baseline.json")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """The release 7fd23c6 wrote this baseline."""
    shutil.copytree(Path(__file__).with_name("stored_baseline"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def checked(name="page.md"):
    return check_page(read_page(Path(name)))


def test_a_released_baseline_covers_the_same_faults_under_their_new_rules():
    old_rules = {entry["rule"] for entry in json.loads(FILE.read_text())["findings"]}
    assert len(checked().findings) == 7
    assert len(old_rules - {finding.rule for finding in checked().findings}) == 7
    assert Baseline.read(FILE).new_findings(checked()) == []


def test_an_entry_excuses_only_one_finding():
    with Path("page.md").open("a") as page:
        page.write("\n```bash\nvllm serve acme/chat --port9000\n```\n")
    assert [each.rule for each in Baseline.read(FILE).new_findings(checked())] == ["misspelt-flag"]


def test_recording_one_page_keeps_the_released_entries_of_another():
    Path("other.md").write_text("```bash\nvllm serve acme/chat --port eighty\n```\n")
    Baseline.read(FILE).record([checked("other.md")])
    assert json.loads(FILE.read_text())["format_version"] == FORMAT_VERSION
    for name in ("page.md", "other.md"):
        assert checked(name).findings
        assert Baseline.read(FILE).new_findings(checked(name)) == []


def test_a_newer_format_is_refused():
    FILE.write_text(json.dumps({"format_version": FORMAT_VERSION + 1, "findings": []}))
    with pytest.raises(UsageError, match="needs a newer runthrough"):
        Baseline.read(FILE)
