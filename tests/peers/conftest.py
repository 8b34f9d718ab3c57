"""Tests against other people's programs, which are too large or too changeable for `.venv`.

Each folder here is one peer. If it has a `requirements.txt`, `peer_bin` installs that for it.
"""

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
    for words in (
        ["venv", "--allow-existing", "--python", sys.executable, environment],
        ["pip", "install", "--upgrade", "--python", environment, "-r", "requirements.txt"],
    ):
        subprocess.run([uv, "--system-certs", "--no-progress", *words], cwd=folder, check=True)
    return environment / "bin"
