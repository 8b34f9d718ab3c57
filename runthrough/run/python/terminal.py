"""A live Python session, in the folder and environment of the route's shell."""

import json
import math
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import psutil

from runthrough.pages.model import Line
from runthrough.run.jobs import Command, Job
from runthrough.run.processes import JOB_VARIABLE, family_of
from runthrough.run.python.prompt import OpenPrompt
from runthrough.run.terminal import ShellState, Terminal

DRIVER = Path(__file__).with_name("driver.py")


class Python(Terminal):
    suffix = ".py"
    description = "python"

    def __init__(self, beside: Terminal) -> None:
        super().__init__(beside.workspace, beside.processes)
        self.beside = beside
        self._launched_with = ""

    def split(self, lines: Sequence[Line]) -> list[Command]:
        return [Command.of(lines)] if lines else []

    def start(self, command: Command, typed_ahead: Sequence[str] = ()) -> Job:
        if self._interpreter() != self._launched_with:  # The page has activated an environment.
            self.leave_shell()
        if isinstance(self.shell, OpenPrompt) and self.console and not self.shell.stdin:
            pipe = self.jobs_folder / f"prompt-{next(self.workspace.job_numbers)}"
            self.shell.start_driver(self.console, DRIVER, pipe)
            self._closing.callback(self.leave_shell)
        return super().start(command, typed_ahead)

    def take_over(self, terminal: Terminal, job: Job) -> None:
        """The job waits at Python's prompt, and keeps its window for the page's next examples."""
        self.leave_shell()
        interpreter = max(terminal.foreground(job), key=psutil.Process.create_time)
        self.shell, self.console = OpenPrompt(interpreter.pid, job.shell), terminal.console
        self._launched_with = self._interpreter()
        job.is_python_prompt, job.printed_in_turn = True, math.inf
        terminal.leave_shell()

    def launch_state(self) -> ShellState:
        state = self.beside.state()
        state.environment.pop(JOB_VARIABLE, None)  # or the shell's last job would seem to run on
        return state

    def launch_command(self) -> list[str]:
        self._launched_with = self._interpreter()
        return [self._launched_with, str(DRIVER), str(self.jobs_folder)]

    def script_for(self, job: Job) -> bytes:
        return job.command.at_page_line.encode()

    def request(self, job: Job) -> bytes:
        if console := self.console:
            streams = [console.keyboard.path, console.stdout.path, console.stderr.path]
        else:
            streams = [str(job.file(suffix)) for suffix in (".in", ".out", ".err")]
        folder, environment = self.beside.state()
        request = [job.name, job.command.python_mode, streams, str(folder), environment]
        return json.dumps(request).encode() + b"\n"

    def foreground(self, job: Job) -> set[psutil.Process]:
        """A process that the block has started counts as a background job."""
        family = family_of(job.shell.pid)
        if os.name == "nt":  # An environment's python.exe only launches the real one.
            return family
        return {process for process in family if process.pid == job.shell.pid}

    def _interpreter(self) -> str:
        environment = self.beside.state().environment
        for folder in (environment.get("PATH") or environment.get("Path", "")).split(os.pathsep):
            if found := shutil.which("python", path=self.beside.locate(folder)):
                return str(Path(folder, Path(found).name))
        return sys.executable
