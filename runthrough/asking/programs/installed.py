"""Finds the program that a command starts on this machine, without running it."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from runthrough.check.launches import Launch
from runthrough.run.isolation.workspace import active_python, find_program
from runthrough.run.python.describe import editable_sources

_SHEBANG = re.compile(rb"#! *(?:\S*/env +(?:-S +)?)?(\S*python[\d.]*)\s")
# The working folder leaves the path first, so that none of the user's files is imported.
_INTRODUCE = (
    "import sys; sys.path = [each for each in sys.path if each]; import json; "
    "print(json.dumps([sys.version.split()[0]] + sys.path))"
)


class CannotJudge(Exception):
    """Its text says why a program cannot judge a command."""


class Environment:
    """An environment is what one Python has installed."""

    def __init__(self, python: Path) -> None:
        printed = subprocess.run([python, "-c", _INTRODUCE], capture_output=True)
        if printed.returncode:
            raise CannotJudge(f"{python} does not start")
        self.python = python
        self.version, *self.path = map(str, json.loads(printed.stdout.splitlines()[-1]))

    @cached_property
    def packages(self) -> dict[str, metadata.Distribution]:
        found = reversed(list(metadata.distributions(path=self.path)))
        return {canonicalize_name(each.name or ""): each for each in found}

    @cached_property
    def commands(self) -> dict[str, tuple[str, str]]:
        """This maps each command to its package and its entry point."""
        return {
            entry.name: (name, entry.value)
            for name, package in self.packages.items()
            for entry in package.entry_points.select(group="console_scripts")
        }

    @cached_property
    def folders(self) -> list[Path]:
        """Its programs read these folders, so the sandbox must show them."""
        sources = editable_sources(list(self.packages.values()))
        settings = self.python.parent.parent / "pyvenv.cfg"
        return [self.python, settings, *map(Path, [*self.path, *sources])]

    @cache  # noqa: B019 (there is one for each Python, for good)
    def package_of(self, top_module: str) -> str | None:
        if canonicalize_name(top_module) in self.packages:
            return canonicalize_name(top_module)
        listed = re.compile(rf"^{re.escape(top_module)}(?:/|\.py,|$)", re.MULTILINE)
        for name, package in self.packages.items():
            if listed.search(
                package.read_text("top_level.txt") or package.read_text("RECORD") or ""
            ):
                return name
        return None


class InstalledProgram(NamedTuple):
    name: str
    target: str  # This is its file, its module or its entry point.
    kind: str = ""  # This is `script`, `module` or `entry`. It is empty unless it is Python.
    environment: Environment | None = None
    package: str = ""
    folder: str = ""  # It imports from this folder first.
    repository: Path | None = None

    @property
    def label(self) -> str:
        if self.repository:
            return f"{self.name} of this repository"
        if self.environment is None:
            return self.name
        if not self.package:
            return f"{self.name} on Python {self.environment.version}"
        release = f"{self.package} {self.environment.packages[self.package].version}"
        return release if self.name == self.package else f"{self.name} of {release}"


def find(launch: Launch, repository: Path | None) -> InstalledProgram:
    if launch.is_elsewhere:
        raise CannotJudge("it runs in a container, or on another machine")
    name = launch.words[0].text
    if launch.file and repository and launch.file.endswith(".py"):
        return _of_repository(launch, repository, repository / launch.file)
    if launch.started_as == "script" or re.search(r"[/\\]", name):
        raise CannotJudge("it is no Python script of the page's repository")
    program = _module(name) if launch.started_as == "module" else _command(name)
    if program is None:
        raise CannotJudge("it is not installed")
    return program


def _of_repository(launch: Launch, repository: Path, file: Path) -> InstalledProgram:
    name, environment = launch.words[0].text, _environment(active_python())
    if launch.started_as != "module":
        return InstalledProgram(
            file.name, str(file), "script", environment, "", str(file.parent), repository
        )
    folder = file.parents[name.count(".") + (file.name == "__main__.py")]
    return InstalledProgram(name, name, "module", environment, "", str(folder), repository)


def _module(name: str) -> InstalledProgram | None:
    if name.partition(".")[0] in sys.stdlib_module_names:
        return InstalledProgram(name, name, "module", _environment(active_python()))
    for python in filter(None, (str(active_python()), shutil.which("python3"))):
        environment = _environment(Path(python))
        if package := environment.package_of(name.partition(".")[0]):
            return InstalledProgram(name, name, "module", environment, package)
    return None


def _command(name: str) -> InstalledProgram | None:
    if (file := find_program(name)) is None:
        return None
    with Path(file).open("rb") as opened:
        shebang = _SHEBANG.match(opened.readline(1024))
    # On Windows, and under a long path, a package's command has no such first line.
    python = find_program(os.fsdecode(shebang[1])) if shebang else None
    python = python or shutil.which("python", path=Path(file).resolve().parent)
    environment = _environment(Path(python)) if python else None
    if environment and name in environment.commands:
        package, entry = environment.commands[name]
        return InstalledProgram(name, entry, "entry", environment, package)
    if environment and shebang:
        return InstalledProgram(
            name, file, "script", environment, folder=str(Path(file).resolve().parent)
        )
    return InstalledProgram(name, file)


@cache
def _environment(python: Path) -> Environment:
    return Environment(python)
