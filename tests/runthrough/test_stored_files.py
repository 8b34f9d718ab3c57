"""Each folder in `stored/` is named for the commit that wrote its reports and read its settings."""

import json
import shutil
from pathlib import Path

import pytest

from runthrough.check.rules import RULES
from runthrough.cli import main
from runthrough.configuration import read_configuration

RELEASES = sorted(Path(__file__).with_name("stored").iterdir())

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def assert_holds(new, old):
    """The new value may have more keys, and nothing else may differ."""
    if isinstance(old, dict):
        for key in old.keys() - {"spans"}:  # The findings show that the spans were read.
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_holds(new_item, old_item)
    else:
        assert new == old


@each_release
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_opens_whole(release, encoding, tmp_path, capsys):
    text = (release / "report.json").read_text("utf-8")
    (tmp_path / "report.json").write_text(text, encoding, newline="\r\n")
    assert main(["merge", str(tmp_path / "report.json"), "--format=json"]) == 1
    merged, stored = json.loads(capsys.readouterr().out), json.loads(text)
    for records in stored.values():
        records.sort(key=lambda record: record["path"])
    for finding in stored["findings"]:
        if finding["rule"] == "not-run":  # It is about the page, and the route stored no span.
            finding.pop("end_column", None)
    assert_holds(merged, stored)
    assert merged["format_version"] == 1
    for route in merged["routes"]:
        assert route["failures"] == ([route["failure"]] if route["status"] == "failed" else [])


@each_release
@pytest.mark.parametrize("name", ["report.json", "report.xml"])
def test_a_new_report_may_replace_it(release, name, tmp_path):
    earlier = Path(shutil.copy(release / name, tmp_path))
    assert main(["merge", str(release / "report.json"), f"--report={earlier}"]) == 1
    assert earlier.read_bytes() != (release / name).read_bytes()


def test_a_newer_report_is_refused(tmp_path, capsys):
    (tmp_path / "new.json").write_text('{"format_version": 2, "routes": {"another": "shape"}}')
    assert main(["merge", str(tmp_path / "new.json")]) == 2
    error = capsys.readouterr().err
    assert "new.json: its format_version is 2" in error and "upgrade" in error


def test_a_damaged_report_is_refused_with_the_field(tmp_path, capsys):
    report = json.loads((RELEASES[0] / "report.json").read_text("utf-8"))
    report["routes"][1]["blocks"][0]["line"] = "one"
    (tmp_path / "bad.json").write_text(json.dumps(report))
    assert main(["merge", str(tmp_path / "bad.json")]) == 2
    assert "routes[1].blocks[0].line" in capsys.readouterr().err


@each_release
def test_settings_that_name_every_rule_of_a_release_load(release):
    settings = read_configuration(release / "runthrough.toml")
    assert {"missing-draft", "wrong-mount"} <= settings.select <= set(RULES)
    assert "wrong-port" not in settings.rules_for(release / "page.md")
    assert "wrong-mount" not in settings.rules_for(release / "docs/windows/page.md")
    assert settings.excludes(release / "archive/page.md")
    assert settings.excludes(release / "CHANGELOG.md")
    assert not settings.excludes(release / "page.md")
    assert settings.baseline == release / "known.json"


def test_settings_for_running_load():
    settings = read_configuration(Path(__file__).parent / "stored/7fd23c6/runthrough.toml")
    assert [each.name for each in settings.run_formats] == ["rst", "notebook"]
    assert (settings.placeholders, settings.variables) == (["<port>=8000"], ["MODE=fast"])
