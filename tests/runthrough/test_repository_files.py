"""The repository's root, ignore rules and history."""

import subprocess

import pytest

from runthrough.repository import ignored_under, repository_of


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *map(str, arguments)], cwd=folder, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def save(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, newline="")


@pytest.fixture
def project(tmp_path):
    """Its second commit deletes `old/`, and its third changes a page."""
    root = tmp_path / "project"
    save(
        root, {"docs/page.md": "", "old/deep/é run.sh": "true", "D": "a file with a status's name"}
    )
    git(root, "init")
    git(root, "remote", "add", "origin", "git@example.com:Acme/Widget.git")
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    git(root, "rm", "-r", "old", "D")
    git(root, "commit", "-m", "Delete")
    save(root, {"docs/page.md": "changed"})
    git(root, "commit", "-am", "Change")
    return root


@pytest.mark.parametrize(
    ("names", "root"),
    [
        ([".git", "a/LICENSE"], "."),
        (["LICENSE", "a/conf.py"], "."),
        (["LICENSE", "a/pyproject.toml"], "a"),
        (["a/conf.py"], "a"),
        ([], "a/b"),
    ],
)
def test_the_root_is_found_by_its_strongest_sign(tmp_path, names, root):
    save(tmp_path, dict.fromkeys([*names, "a/b/page.md"], ""))
    assert repository_of(tmp_path / "a/b").root == tmp_path / root


def test_the_commit_that_deleted_a_path_is_named(project):
    repository, commit = repository_of(project / "docs"), git(project, "rev-parse", "HEAD~")[:9]
    paths = ["old/deep/é run.sh", "old", "D", "never", "docs/page.md"]
    assert list(map(repository.deleted_by, paths)) == [commit, commit, commit, None, None]


def test_a_worktree_has_its_repositorys_history_and_remotes(project, tmp_path):
    git(project, "worktree", "add", tmp_path / "tree")
    repository = repository_of(tmp_path / "tree/docs")
    assert repository.deleted_by("old")
    assert repository.remotes == {"acme/widget"}


@pytest.mark.parametrize("option", ["--depth=1", "--filter=tree:0"])
def test_history_that_a_clone_lacks_is_unknown_and_is_not_fetched(project, tmp_path, option):
    git(project, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", option, project.as_uri(), "clone")
    assert repository_of(tmp_path / "clone").deleted_by("old") is None


def test_history_is_unknown_without_git(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert repository_of(project).deleted_by("old") is None


def test_no_program_in_the_repositorys_settings_is_started(project, tmp_path):
    for key in ("core.fsmonitor", "core.pager", "diff.external", "gpg.program"):
        git(project, "config", key, f"touch {tmp_path / 'started'} #")
    assert repository_of(project).deleted_by("old")
    assert not (tmp_path / "started").exists()


def test_the_nearest_ignore_rule_decides(tmp_path):
    rules = {".gitignore": "\ufeff*.log\r\n!\r\nbuild/\r\n", "a/.gitignore": "!kept.log\n"}
    save(tmp_path, {"LICENSE": "", "build/page.md": "", **rules})
    repository = repository_of(tmp_path)
    paths = ["a/x.log", "a/kept.log", "build", "build/x", "x"]
    assert list(map(repository.may_appear, paths)) == [True, False, True, True, False]
    assert ignored_under(tmp_path)(tmp_path / "build/page.md", False)
    assert not ignored_under(tmp_path / "build")(tmp_path / "build/page.md", False)


def test_a_link_that_leaves_the_repository_is_not_read(tmp_path):
    save(tmp_path, {"secret": "x", "project/LICENSE": ""})
    (tmp_path / "project/link").symlink_to(tmp_path / "secret")
    assert repository_of(tmp_path / "project").text_of("link") is None
