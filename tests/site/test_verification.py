"""The note on how a page was verified: from a real run, to the site's source."""

import json
import shutil
import subprocess
import sys

import pytest
from mkdocs.exceptions import PluginError

from tests.runthrough.run.support import bash
from website.gather import gather

GOOD = "# Good\n\nIntroduction.\n\n## Step\n\n" + bash("true") + bash("false", "skip no <b> & i")
PAGES = {
    "good": GOOD,
    "bad": "# Bad\n\n" + bash("false"),
    "skipped": "# Skipped\n\n" + bash("true", "skip not today"),
    "half": "".join(f"/// tab | {tab}\n{bash('true')}///\n\n" for tab in ("Linux", "Docker")),
    "edited": '# Edited\n\n--8<-- "step.txt"\n\n' + bash('echo More. >> "$EDITED"'),
    "including": '# Including\n\n--8<-- "step.txt"\n',
}


def git(root, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=root, text=True)


def run_pages(root, *arguments):
    options = ["-p", "website.stamp", "--runthrough", "--runthrough-report=build/routes.json"]
    options.append("--runthrough-on-host")  # one page edits itself
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDITED", str(root / "docs/edited.md"))
        patch.setenv("DOCKER_HOST", f"unix://{root}/no-daemon")
        subprocess.run([sys.executable, "-m", "pytest", *options, *arguments], cwd=root)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    root = tmp_path_factory.mktemp("ran")
    (root / "docs").mkdir()
    (root / "docs/step.txt").write_text(bash("true"))
    for name, text in PAGES.items():
        (root / f"docs/{name}.md").write_text(text)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        git(root, *arguments)
    run_pages(root)
    return root


@pytest.fixture
def project(ran, tmp_path):
    return shutil.copytree(ran, tmp_path / "project")


def on_site(root, name):
    gather(root, root / "source")
    return (root / f"source/{name}.md").read_text()


def test_the_note_gives_route_shell_skips_and_commit(project):
    text = on_site(project, "good")
    commit = git(project, "rev-parse", "HEAD")[:7]
    assert f">Verified on 1 route, at commit {commit}<" in text
    assert "<b>linux</b>: passed in bash. Blocks: 1 passed, 1 skipped." in text
    assert "skipped: no &lt;b&gt; &amp; i." in text
    assert text.index("Introduction.") < text.index("Verified") < text.index("## Step")


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("bad", "Failed on 1 of 1 route"), ("skipped", "Not run"), ("half", "Verified on 1 of 2")],
)
def test_what_did_not_pass_is_not_called_verified(project, name, verdict):
    assert f"<summary>{verdict}" in on_site(project, name)


def test_only_a_route_that_passed_gives_its_output(project):
    assert on_site(project, "good").count('class="printed"') == 1  # and not the skipped block
    assert 'class="printed"' not in on_site(project, "bad")


def test_stand_ins_and_uncommitted_changes_are_owned_up_to(project):
    run_pages(project, "docs/good.md")
    report = project / "build/routes.json"
    report.write_text(report.read_text().replace('"stand_ins": []', '"stand_ins": ["ovms"]'))
    text = on_site(project, "good")
    assert "with stand-ins" in text and "stand-ins for ovms" in text
    assert "with uncommitted changes" in text
    assert on_site(project, "bad") == PAGES["bad"]


def test_nothing_is_said_without_a_report(project):
    assert on_site(project, "good") != GOOD
    (project / "build/routes.json").unlink()
    assert on_site(project, "good") == GOOD


def test_nothing_is_said_from_a_report_that_names_no_versions(project):
    report = project / "build/routes.json"
    report.write_text(json.dumps({"routes": json.loads(report.read_text())["routes"]}))
    assert on_site(project, "good") == GOOD


def test_nothing_is_said_of_another_version_of_the_page(project):
    assert "Verified" in on_site(project, "including")
    (project / "docs/good.md").write_text(GOOD.replace("true", "echo new"))
    (project / "docs/step.txt").write_text(bash("echo new"))
    run_pages(project, "-k", "nothing")  # which leaves the old report, and must not vouch for it
    for name in ("good", "including"):
        assert "<summary>" not in on_site(project, name)


def test_nothing_is_said_of_a_page_that_changed_during_the_run(project):
    assert "<summary>" not in on_site(project, "edited")


def test_a_damaged_report_is_refused_by_name(project):
    (project / "build/routes.json").write_text("{")
    with pytest.raises(PluginError, match=r"routes\.json is not a report"):
        on_site(project, "good")


def report_windows_builds(root, name, **changes):
    """As `make test-windows` does, through the stamp's command line."""
    routes = json.loads((root / "build/routes.json").read_text())["routes"]
    (route,) = (each for each in routes if each["path"] == f"docs/{name}.md")
    route |= {"ran_with": "Wine, with Windows builds", **changes}
    (root / "build/made.json").write_text(json.dumps({"routes": [route]}))
    command = ["build/windows.json", "cp", "build/made.json", "build/windows.json"]
    subprocess.run([sys.executable, "-m", "website.stamp", *command], cwd=root, check=True)


@pytest.mark.parametrize(("status", "verdict"), [("passed", "Verified"), ("failed", "Failed")])
def test_a_run_with_windows_builds_is_listed_beside_the_other(project, status, verdict):
    report_windows_builds(project, "good", status=status)
    text = on_site(project, "good")
    assert f"<summary>{verdict} on 1" in text
    assert "passed in bash." in text and f"{status} in Wine, with Windows builds." in text


def test_a_run_with_windows_builds_verifies_what_the_other_skipped(project):
    report_windows_builds(project, "skipped", status="passed")
    text = on_site(project, "skipped")
    assert "<summary>Verified" in text and "not run (" not in text


@pytest.mark.parametrize("changed", ["page", "commit"])
def test_a_run_with_windows_builds_of_another_version_is_left_out(project, changed):
    if changed == "page":
        (project / "docs/good.md").write_text(GOOD + "More.\n")
    else:
        git(project, "commit", "--allow-empty", "-m", "Later")
    report_windows_builds(project, "good")
    (project / "docs/good.md").write_text(GOOD)
    text = on_site(project, "good")
    assert "passed in bash." in text and "Windows builds" not in text
