"""The user's variables, Python and caches are safe from a page, with the sandbox or without."""

import subprocess
import sys
import venv
import zipfile
from functools import partial

import pytest

from runthrough.cli import main
from runthrough.run.values import read_values
from tests.runthrough.run.support import (
    IMAGE,
    assert_failed,
    assert_passed,
    bash,
    block,
    needs,
    needs_sandbox,
    shown,
)

pytestmark = needs("linux")


@pytest.fixture(params=[pytest.param(False, marks=needs_sandbox), True], ids=["sandbox", "host"])
def run(run, request):
    return partial(run, on_host=request.param)


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "runthrough" not in path.parts}


def test_a_page_gets_the_machines_settings_and_what_it_names_or_is_given(run, monkeypatch):
    for name in ("LC_PAPER", "ftp_proxy", "PIP_INDEX_URL", "NAMED", "GIVEN", "PGPASSWORD", "OTHER"):
        monkeypatch.setenv(name, "C")
    for name in ("PIP_TARGET", "XDG_CONFIG_HOME", "GIT_INDEX_FILE"):
        monkeypatch.setenv(name, "/decoy")
    page = "Set NAMED, PIP_TARGET, XDG_CONFIG_HOME and GIT_INDEX_FILE.\n\n", bash("env")
    result = run(*page, values=read_values([], ["GIVEN"]))
    names = {line.partition("=")[0] for line in result.blocks[0].output.splitlines()}
    assert names >= {"LC_PAPER", "ftp_proxy", "PIP_INDEX_URL", "NAMED", "GIVEN"}
    assert not names & {"PGPASSWORD", "OTHER"} and "/decoy" not in result.blocks[0].output


def test_a_folder_of_the_users_that_a_page_names_becomes_one_of_its_own(run, monkeypatch):
    for name in ("GOPATH", "XDG_RUNTIME_DIR", "DOCKER_USER"):
        monkeypatch.setenv(name, "/decoy")
    monkeypatch.setenv("PIP_INDEX_URL", "https://index.invalid/simple")
    assert_passed(
        run(bash('rmdir "$GOPATH" "$XDG_RUNTIME_DIR"\necho $DOCKER_USER'), shown("/decoy"))
    )


def test_from_a_git_hook_a_page_commits_to_its_own_repository(run, tmp_path, monkeypatch):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", tmp_path, *arguments], text=True)

    who = "-c user.name=n -c user.email=e@example.com"
    git("init", "-q")
    git(*who.split(), "commit", "-qm", "mine", "--allow-empty")
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "file").touch()
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / ".git" / "index"))
    page = bash(f"git init -q\ngit add .\ngit {who} commit -qm page\nls $GIT_DIR", "copy app")
    assert_passed(run(page, shown("file")))
    assert git("log", "--format=%s") == "mine\n"


def test_gits_local_variables_cannot_be_passed_on(write, monkeypatch, capsys):
    monkeypatch.setenv("GIT_DIR", "/decoy")
    assert main(["run", str(write(bash("true"))), "--env", "GIT_DIR"]) == 2
    assert "GIT_DIR" in capsys.readouterr().err


@needs("powershell")
def test_powershell_has_a_windows_users_folders_inside_the_route(run):
    script = """
    $root = (Get-Item ../../..).FullName
    foreach ($each in $env:TEMP, $env:TMP, $env:USERPROFILE, $env:APPDATA, $env:LOCALAPPDATA) {
        if (-not (Get-Item $each).FullName.StartsWith($root)) { throw $each }
    }
    """
    assert_passed(run(block("powershell", script)))


@pytest.fixture
def wheel(tmp_path):
    path = tmp_path / "decoy-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("decoy.py", "def pytest_report_header(): return 'decoy is loaded'")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: decoy\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"decoy-1.dist-info/{name}", text)
    return path


def test_what_a_page_installs_is_gone_for_the_next(run, wheel):
    use = bash("python -c 'import decoy, yaml'")
    # A command of the environment underneath must find it too.
    plugin = "pytest -p decoy --version"
    assert_passed(run(bash(f"pip install -q --no-index {wheel}\n{plugin}"), use))
    assert_failed(run(use), "command-failed", "No module named 'decoy'")


def test_uv_installs_into_the_layer_even_if_told_to_use_the_system(run, wheel):
    install = f"uv pip install --system --dry-run --no-index {wheel}"
    result = run(bash(f'{install} 2>&1 | grep -F "$(dirname "$TMPDIR")/python"'))
    assert_passed(result)


def test_the_active_environment_is_used_and_left_alone(run, wheel, home, monkeypatch):
    venv.create(active := home / "project" / ".venv", symlinks=True)
    (next(active.glob("lib/*/site-packages")) / "mine.py").touch()
    before = files_in(active)
    monkeypatch.setenv("VIRTUAL_ENV", str(active))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    install = bash(f"pip install -q --no-index {wheel}\npython -c 'import decoy, mine'")
    assert_passed(run(install, bash("python -c 'import yaml'", "fails")))
    assert files_in(active) == before


@pytest.mark.parametrize("moved", [False, True])
def test_downloads_are_reused_without_the_login_and_never_changed(run, home, monkeypatch, moved):
    hub = home.with_name("elsewhere") if moved else home / ".cache" / "huggingface"
    (model := hub / "hub" / "models--acme--tiny").mkdir(parents=True)
    (model / "weights").write_text("mine")
    (hub / "token").write_text("hf_decoy")
    if moved:
        monkeypatch.setenv("HF_HOME", str(hub))
    before = files_in(hub)
    token = "python -c 'import huggingface_hub as h; print(h.get_token())'"
    page = f"""
    {token}
    cat ~/.cache/huggingface/hub/models--acme--tiny/weights
    echo changed > "$HF_HOME/hub/models--acme--tiny/weights"
    rm -r "$HF_HOME"/hub/*
    rm -r "$XDG_CACHE_HOME"/*
    """
    for _ in range(2):
        assert_passed(run(bash(page), shown("None mine")))
    assert files_in(hub) == before


@needs("docker")
@pytest.mark.parametrize("mounted", ["~/.cache/huggingface:/c/huggingface", "~/.cache:/c"])
def test_a_container_shares_the_pages_cache(run, home, mounted):
    hub = home / ".cache" / "huggingface"
    (model := hub / "hub" / "models--acme--tiny").mkdir(parents=True)
    (model / "weights").write_text("mine\n")
    (hub / "token").write_text("hf_decoy")
    before = files_in(hub)
    inside = "cd /c/huggingface; cat hub/*tiny/*; ls; rm hub/*tiny/*; echo got > hub/new"
    start = f"docker run --rm --user $(id -u) -v {mounted} --entrypoint sh {IMAGE} -c '{inside}'"
    assert_passed(run(bash(start), shown("mine hub")))
    assert_passed(run(bash("cat $HF_HOME/hub/new"), shown("got")))
    assert files_in(hub) == before


@needs("docker")
def test_a_container_cannot_change_the_host_through_a_link(run, tmp_path):
    (decoy := tmp_path / "decoy").mkdir()
    (decoy / "file").write_text("mine")
    start = f"docker run --rm --user root -v $PWD/link:/m --entrypoint rm {IMAGE} /m/file"
    assert_passed(run(bash(f"ln -s {decoy} link\n{start}")))
    assert (decoy / "file").read_text() == "mine"


def test_what_a_page_downloads_is_kept_but_not_its_login(run, home):
    names = "huggingface/hub/new tool/file loose"
    download = f"""
    cd "$XDG_CACHE_HOME" && mkdir -p huggingface/hub tool
    for name in {names}; do echo got >> $name; done
    token=${{HF_TOKEN_PATH:-huggingface/token}}
    test ! -e $token
    mkdir -p $(dirname $token) && echo hf_decoy > $token
    cat {names} | wc -l
    """
    for lines in ("3", "6"):
        assert_passed(run(bash(download), shown(lines)))
    assert [each.name for each in (home / ".cache").iterdir()] == ["runthrough"] and not files_in(
        home
    )


def test_a_program_can_link_a_file_out_of_its_kept_cache(run, home):
    assert_passed(run(bash("mkdir ~/.cache/tool && echo weights > ~/.cache/tool/model")))
    assert_passed(run(bash("ln ~/.cache/tool/model . && cat model"), shown("weights")))


def test_a_cache_that_holds_a_secret_is_not_kept(run, home, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "abracadabra")
    page = "mkdir ~/.cache/tool\necho token=$MY_TOKEN > ~/.cache/tool/login"
    for _ in range(2):
        assert_passed(run(bash(page)))
    assert not list(home.rglob("login"))


def test_excluded_pages_are_not_run(write, tmp_path, capsys):
    write('exclude = ["old"]', name="runthrough.toml")
    old, new = write(bash("false"), name="old/page.md"), write(bash("true"))
    for paths in ([tmp_path], [old, new], ["--in-order", old, new]):
        assert main(["run", *map(str, paths)]) == 0
        assert "1 passed, 0 failed" in capsys.readouterr().out
    tests = [sys.executable, "-m", "pytest", "--runthrough"]
    assert "1 passed in" in subprocess.check_output(tests, cwd=tmp_path, text=True)
