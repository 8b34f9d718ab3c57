"""A live Python session, in the folder and environment of the route's shell."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import psutil

from runthrough.pages.model import Line
from runthrough.run.processes import family_of
from runthrough.run.terminal import (
    Command,
    Job,
    ShellState,
    Terminal,
    at_page_line,
)


class Python(Terminal):
    suffix = ".py"
    description = "python"

    def __init__(self, shell: Terminal) -> None:
        super().__init__(shell.workspace, shell.processes)
        self.beside = shell
        self._launched_with = ""

    def split(self, lines: Sequence[Line]) -> list[Command]:
        return [Command.of(lines)] if lines else []

    def start(self, command: Command) -> Job:
        if self._shell and self._interpreter() != self._launched_with:
            self.end_session()  # the page has activated another environment
        return super().start(command)

    def end_session(self) -> None:
        """The interpreter exits once its input ends. The next block gets a new one."""
        if self._shell:
            self.leave_to_server()

    def launch_state(self) -> ShellState:
        return self.beside.state()

    def launch_command(self) -> list[str]:
        self._launched_with = self._interpreter()
        spec = find_spec("pytest_examples")
        assert spec and spec.origin
        library = Path(spec.origin).parent.parent
        driver = Path(__file__).with_name("driver.py")
        return [self._launched_with, str(driver), str(self.jobs_folder), str(library)]

    def encode(self, command: Command) -> bytes:
        return at_page_line(command).encode()

    def request(self, job: Job) -> bytes:
        folder, environment = self.beside.state()
        return json.dumps([job.name, str(folder), environment]).encode() + b"\n"

    def foreground(self, job: Job) -> set[psutil.Process]:
        if os.name == "nt":  # an environment's python.exe only launches the real one
            return family_of(self.pid)
        return {process for process in self.processes.alive() if process.pid == self.pid}

    def _interpreter(self) -> str:
        environment = self.beside.state().environment
        for folder in (environment.get("PATH") or environment.get("Path", "")).split(os.pathsep):
            if found := shutil.which("python", path=self.beside.locate(folder)):
                return str(Path(folder, Path(found).name))
        return sys.executable
