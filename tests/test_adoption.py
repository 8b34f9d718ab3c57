"""The tester as another team gets it: a wheel, a Git address, a pre-commit hook."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from runthrough.run.isolation.copying import copy_checkout
from runthrough.run.isolation.workspace import search_path
from tests.installing import ROOT, UV, call, commit_all
from tests.runthrough.run.support import block, on


def environment_with(requirement, folder):
    call(*UV, "venv", "--python", sys.executable, folder)
    call(*UV, "pip", "install", "--python", folder, requirement)
    return folder / "bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    copy_checkout(ROOT, folder)
    commit_all(folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(*UV, "build", "--wheel", "--out-dir", folder, repository)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return environment_with(wheel, tmp_path_factory.mktemp("installed") / "env")


@pytest.fixture(scope="module")
def installed_from_git(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("from-git") / "env"
    return environment_with(f"runthrough @ git+{repository.as_uri()}", folder)


@pytest.fixture
def guestbook(tmp_path):
    return shutil.copytree(ROOT / "examples" / "guestbook", tmp_path / "guestbook")


@pytest.mark.parametrize("route", [on("linux"), on("windows"), on("powershell")])
def test_the_wheel_runs_a_web_apps_readme_without_torch(installed, guestbook, route, monkeypatch):
    monkeypatch.setenv("PATH", search_path())  # where set-up put pwsh
    call(installed / "python", "-c", "import importlib.util as u; assert not u.find_spec('torch')")
    options = ["--route", route, "--format", "json"]
    report = json.loads(call(installed / "runthrough", "run", ".", *options, cwd=guestbook))
    assert [route["status"] for route in report["routes"]] == ["passed"]


def test_the_wheel_checks_pages(installed, guestbook, wheel):
    assert "0 errors" in call(installed / "runthrough", "check", ".", cwd=guestbook)
    assert call(installed / "runthrough", "--version").split() == wheel.name.split("-")[:2]


def test_an_install_from_git_runs_a_page(installed_from_git, guestbook):
    output = call(installed_from_git / "runthrough", "run", ".", "--route=linux", cwd=guestbook)
    assert "Routes: 1 passed" in output


def test_the_hooks_command_works_when_installed_from_git(installed_from_git, tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    program, *arguments = hook["entry"].split()
    good, bad = tmp_path / "good.md", tmp_path / "bad.md"
    good.write_text(block("bat", "echo one ^\n  two"))
    bad.write_text(block("bat", "curl http://example.invalid \\\n  --silent"))
    command = [installed_from_git / program, *arguments]
    assert [subprocess.run([*command, page]).returncode for page in (good, bad)] == [0, 1]
