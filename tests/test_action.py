"""The GitHub Action's steps, run as GitHub would run them."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from runthrough.run.isolation.workspace import search_path
from tests.runthrough.asking.hubs import point_at, serving
from tests.runthrough.run.support import bash, block

ROOT = Path(__file__).parent.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def run_action(folder, **inputs):
    """Runs the action's last step."""
    inputs = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | inputs
    step = ACTION["runs"]["steps"][-1]
    variables = {
        name: inputs[value.split()[1].split(".")[1]] for name, value in step["env"].items()
    }
    variables |= {"GITHUB_ACTION_PATH": str(ROOT), "PATH": search_path()}
    variables |= {"GITHUB_STEP_SUMMARY": str(folder / "summary")}
    command = ["bash", "-ec", step["run"]]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def test_the_action_annotates_and_writes_reports(tmp_path):
    (tmp_path / "good page.md").write_text(bash("true"))
    (tmp_path / "bad.md").write_text(bash("false"))
    assert run_action(tmp_path, paths="good page.md\n", require="linux").returncode == 0
    assert run_action(tmp_path, run="false").returncode == 0
    done = run_action(tmp_path)
    assert done.returncode == 1 and "\n::error file=bad.md,line=2" in done.stdout
    assert 'failures="1"' in (tmp_path / "runthrough.xml").read_text()


def test_the_step_summary_has_the_findings_of_check_and_run(tmp_path):
    (tmp_path / "page.md").write_text(bash("echo one ^\n  two"))
    assert run_action(tmp_path).returncode == 1
    _, of_check, of_run = (tmp_path / "summary").read_text().split("<h3>")
    assert "page.md:2" in of_check and "page.md:3" in of_run


def test_the_action_is_strict_only_on_request(tmp_path):
    (tmp_path / "page.md").write_text(bash("true") + block("yaml", "passed: over"))
    assert run_action(tmp_path).returncode == 0
    assert run_action(tmp_path, strict="true").returncode == 1


def test_the_action_asks_the_hub_only_on_request(tmp_path, monkeypatch):
    (tmp_path / "page.md").write_text(bash("vllm serve acme/none"))
    with serving({}) as hub:
        point_at(hub, monkeypatch, tmp_path)
        assert run_action(tmp_path, run="false").returncode == 0
        assert hub.requests == []
        assert "missing-model" in run_action(tmp_path, run="false", **{"ask-hub": "true"}).stdout


def test_the_action_asks_the_programs_only_on_request(tmp_path):
    (tmp_path / "page.md").write_text(bash("python -m http.server --folder site"))
    assert run_action(tmp_path, run="false").returncode == 0
    assert "refused-command" in run_action(tmp_path, run="false", **{"ask-programs": "true"}).stdout


def test_the_actions_inputs_stay_text(tmp_path):
    assert run_action(tmp_path, paths="$(touch ran)", routes="`touch ran`").returncode == 2
    assert not (tmp_path / "ran").exists()


def test_pages_do_not_see_the_unix_tools_of_git_for_windows(tmp_path, monkeypatch):
    git = tmp_path / "Git"
    programs = [git / "usr/bin/git-grep", git / "mingw64/bin/git-curl", git / "cmd/git-itself"]
    for program in [*programs, git / "git-bash.exe"]:
        write_program(program, "true")
    folders = os.pathsep.join(str(program.parent) for program in programs)
    monkeypatch.setenv("PATH", folders, prepend=os.pathsep)
    statuses = []
    for program in programs:
        (tmp_path / "page.md").write_text(bash(program.name))
        statuses.append(run_action(tmp_path, paths="page.md").returncode)
    assert statuses == [1, 1, 0]


@pytest.mark.parametrize(
    ("runner", "on_host", "status"),
    [("github-hosted", "false", 0), ("self-hosted", "false", 2), ("self-hosted", "true", 0)],
)
def test_without_a_sandbox_only_a_throwaway_runner_goes_on_unasked(
    tmp_path, monkeypatch, runner, on_host, status
):
    write_program(tmp_path / "bin" / "bwrap", "exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("RUNNER_ENVIRONMENT", runner)
    monkeypatch.delenv("RUNTHROUGH_ON_HOST", raising=False)
    (tmp_path / "page.md").write_text(bash("true"))
    assert run_action(tmp_path, **{"on-host": on_host}).returncode == status


@pytest.mark.parametrize(
    ("restricted", "runner", "changed", "warned"),
    [(1, "github-hosted", True, False), (1, "self-hosted", False, True), (0, "", False, False)],
)
def test_apparmor_is_lifted_only_on_githubs_runners(tmp_path, restricted, runner, changed, warned):
    write_program(tmp_path / "sudo", 'echo "as root: $*"')
    write_program(tmp_path / "sysctl", f"echo {restricted}")
    write_program(tmp_path / "bwrap", f"exit {restricted}")
    (step,) = (step for step in ACTION["runs"]["steps"] if "bubblewrap" in step["name"])
    variables = {"PATH": str(tmp_path), "RUNNER_ENVIRONMENT": runner}
    output = subprocess.check_output(["/bin/bash", "-ec", step["run"]], env=variables, text=True)
    assert ("as root: sysctl -w kernel.apparmor" in output) == changed
    assert ("::warning::" in output) == warned
