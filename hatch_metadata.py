"""Writes the tester's extras into its metadata.

`engine` must name the engine by address. As a bare name, `specserve` would be fetched from PyPI,
where this project does not own it.
"""

import os
import re
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hatchling.metadata.plugin.interface import MetadataHookInterface

PIP_TEMPORARY_FOLDER = re.compile(r"pip-(req-build|install|wheel|download)-\w+")


class ExtrasHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        engine = [f"specserve @ {engine_address(Path(self.root))}"]
        metadata["optional-dependencies"] = {"engine": engine, **self.config["extras"]}


def engine_address(root: Path) -> str:
    if wheel := os.environ.get("RUNTHROUGH_ENGINE_WHEEL"):
        return Path(wheel).resolve().as_uri()
    return _address_of_pips_clone(root) or (root / "engine").as_uri()


def _address_of_pips_clone(root: Path) -> str | None:
    """pip deletes its clone but caches the wheel, so a path would fail the second install."""
    if not any(PIP_TEMPORARY_FOLDER.fullmatch(folder.name) for folder in (root, root.parent)):
        return None
    if not (root / ".git").exists():
        return None
    origin = urlsplit(_git(root, "config", "remote.origin.url"))
    # A user name or password in a web address is a secret, and must stay out of the metadata.
    if not origin.scheme or origin.password or (origin.username and origin.scheme != "ssh"):
        return None
    if origin.scheme == "file":  # pip 23 refuses a Git address without a host
        origin = origin._replace(netloc="localhost")
    return f"git+{origin.geturl()}@{_git(root, 'rev-parse', 'HEAD')}#subdirectory=engine"


def _git(root: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", root, *arguments], capture_output=True, text=True)
    return done.stdout.strip()
