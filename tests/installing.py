"""Running installers and Git on copies of the project."""

import subprocess
from pathlib import Path

from runthrough.run.isolation.workspace import find_program

ROOT = Path(__file__).parent.parent
UV = [find_program("uv") or "uv", "--quiet", "--system-certs"]


def call(*command, **options):
    options = {"stderr": subprocess.PIPE} | options
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)
    assert done.returncode == 0, done.stdout + (done.stderr or "")
    return done.stdout


def commit_all(folder):
    """Makes `folder` a repository, and returns its one commit."""
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["-c", "core.compression=0", "commit", "-m", "All"]):
        call(*git, *arguments)
    return call(*git, "rev-parse", "HEAD").strip()
