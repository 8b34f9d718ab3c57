"""Tests against other people's programs, which are too large or too changeable for `.venv`.

Each folder here is one peer. If it has a `requirements.txt`, `peer_bin` installs that for it,
without the packages in its `excludes.txt`, and with the versions in its `overrides.txt`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ENVIRONMENTS = Path(__file__).parents[2] / "build" / "peer-environments"


@pytest.fixture(scope="module")
def peer_bin(request):
    """The folder of programs in this peer's own environment, at the newest allowed versions."""
    folder, uv = request.path.parent, Path(sys.executable).with_name("uv")
    environment = ENVIRONMENTS / folder.name
    lists = [name for name in ("excludes", "overrides") if (folder / f"{name}.txt").exists()]
    wanted = ["-r", "requirements.txt", *(f"--{name}={name}.txt" for name in lists)]
    for words in (
        ["venv", "--allow-existing", "--python", sys.executable, environment],
        ["pip", "install", "--upgrade", "--python", environment, *wanted],
    ):
        subprocess.run([uv, "--system-certs", "--no-progress", *words], cwd=folder, check=True)
    return environment / "bin"


@pytest.fixture(scope="module")
def ask_programs(peer_bin):
    """Returns the JSON report of `check --ask-programs`, with the peer's environment active."""

    def ask(*pages):
        command = [sys.executable, "-m", "runthrough", "check", "--ask-programs", "--format=json"]
        variables = os.environ | {"VIRTUAL_ENV": str(peer_bin.parent)}
        done = subprocess.run([*command, *pages], env=variables, stdout=subprocess.PIPE)
        return json.loads(done.stdout)

    return ask


@pytest.fixture(scope="module")
def activate():
    """Makes an engine of scripts/install-peers.sh the environment that pages run in."""

    def activate_peer(name):
        script = Path(__file__).parents[2] / "scripts/install-peers.sh"
        environment = subprocess.check_output([script, name], text=True).strip()
        monkeypatch.setenv("VIRTUAL_ENV", environment)
        return Path(environment)

    with pytest.MonkeyPatch.context() as monkeypatch:
        yield activate_peer
