"""A terminal is one live shell, whose driver takes one job at a time and reports in files.

For a job N, the driver runs the script N, writes the shell's state to N.env and N.state, and
writes the exit status to N.status last. Probes add each failure that the page does not handle
to N.failed, or to N.background if it was in the background.
"""

import os
import re
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil

from runthrough.pages.model import Line, Shell
from runthrough.run.isolation.spawning import Child, Order, Stream
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.jobs import Command, Job, Outcome
from runthrough.run.logs import Log, Output
from runthrough.run.polling import ticks
from runthrough.run.processes import JOB_VARIABLE, Processes, variable_of
from runthrough.syntax import split_commands

if TYPE_CHECKING or sys.platform != "win32":
    from runthrough.run.console import Console

STARTUP_SECONDS = 120


class ShellState(NamedTuple):
    folder: Path
    environment: dict[str, str]


class Terminal(ABC):
    """The shell is started on demand, and again whenever a server has taken the last one."""

    language: Shell | None = None  # Python is not a shell.
    reads_status: re.Pattern[str] | None = None  # finds a look at the last command's status
    suffix: str  # of a script
    description: str
    has_console = sys.platform != "win32"
    idle_command = ""  # It does nothing, after which the driver reports on the background.

    def __init__(self, workspace: Workspace, processes: Processes) -> None:
        self.workspace = workspace
        self.processes = processes
        self.jobs_folder = workspace.private / "jobs"
        self.jobs_folder.mkdir(exist_ok=True)
        self.first_folder = workspace.folder
        self.last_finished = ""  # the name of a job
        self.shell: Child | None = None
        self.console: Console | None = None
        self.shell_files = self.jobs_folder / "shell"  # a stem for the present shell's own files
        self._closing = ExitStack()

    @abstractmethod
    def split(self, lines: Sequence[Line]) -> list[Command]:
        """Returns the block's commands, each with its continuation lines."""

    @abstractmethod
    def launch_command(self) -> Sequence[str]:
        """Returns the command that starts the driver, in the state that the last job left."""

    @abstractmethod
    def script_for(self, job: Job) -> bytes:
        """Returns the script that makes the shell do what it would if the command were pasted."""

    # The shell's state

    def launch_state(self) -> ShellState:
        return ShellState(self.first_folder, self.workspace.environment)

    def saved(self, suffix: str) -> Path:
        """Returns one of the files that the driver wrote after the last job."""
        return self.jobs_folder / f"{self.last_finished}{suffix}"

    def state(self) -> ShellState:
        """Returns the current folder and the exported variables."""
        if not self.saved(".env").exists():
            return self.launch_state()
        folder, *variables = os.fsdecode(self.saved(".env").read_bytes()).split("\0")
        pairs = (variable.partition("=") for variable in variables)
        return ShellState(Path(folder), {name: value for name, _, value in pairs if name})

    def own_variables(self) -> dict[str, str]:
        """Returns the variables of the shell itself, whether they are exported or not."""
        return {}

    def open_in(self, folder: Path) -> None:
        """If the shell is in another folder, the next job gets a new shell, in this folder."""
        if self.state().folder != folder:
            self.leave_shell()
            self.first_folder, self.last_finished = folder, ""

    def resume_after(self, job_name: str, variables: Mapping[str, str]) -> None:
        """Takes the state that a job of an earlier run left, and adds these variables."""
        self.last_finished = job_name
        with self.saved(".env").open("ab") as listing:
            listing.write(os.fsencode("".join(f"\0{n}={value}" for n, value in variables.items())))

    def absolute(self, path: str) -> Path:
        """Takes a path on the page from the shell's current folder."""
        return self.state().folder / path.replace("\\", "/")

    def locate(self, path: str) -> Path:
        """Returns where the runner can read a path on the page."""
        return self.workspace.view.locate(self.absolute(path))

    # Running a job

    def start(self, command: Command, typed_ahead: Sequence[str] = ()) -> Job:
        """Only a shell with no console reads `typed_ahead`, from the file N.in."""
        name = str(next(self.workspace.job_numbers))
        script = self.jobs_folder / f"{name}{self.suffix}"
        is_new = self.shell is None or self.shell.poll() is not None
        if is_new:
            self._open_window(name)
        output = self.output_for(script)
        if self.console:
            self.console.begin_command(output)
        else:
            lines = typed_ahead[: self.lines_read_by(command) or None]
            script.with_suffix(".in").write_text("".join(f"{line}\n" for line in lines), "utf-8")
        if is_new or self.shell is None:
            self.shell = self._launch()
        job = Job(command, script, output, self.shell)
        script.write_bytes(self.script_for(job))
        self.send(job)
        return job

    def output_for(self, script: Path) -> Output:
        """Gives the job its own streams, to which the driver redirects its output."""
        stdout, stderr, screen = (Log(script.with_suffix(s)) for s in (".out", ".err", ".screen"))
        if self.console is None:
            return Output(stdout, stderr)
        self.console.renew_streams()
        return Output(stdout, stderr, screen)

    def send(self, job: Job) -> None:
        assert job.shell.stdin
        with suppress(OSError):  # `poll` reports a shell that has died.
            job.shell.stdin.write(self.request(job))

    def request(self, job: Job) -> bytes:
        """Returns the line that tells the driver to run the job."""
        return f"{job.name}\n".encode()

    def poll(self, job: Job) -> Outcome | None:
        """Returns None while the job runs, and then its first failure or else its last status."""
        if self.outcome_of(job) is None:
            return None
        if self.console:
            self.console.end_command()
        if job.rows(".status"):
            self.last_finished = job.name
        elif self.console is None:  # The shell has exited, and may have said why.
            with job.output.stderr.path.open("ab") as stderr:
                stderr.write(Log(self.shell_files.with_suffix(".err")).read(2000).encode())
        job.printed_in_turn = job.output.size()
        return self.outcome_of(job)

    def outcome_of(self, job: Job) -> Outcome | None:
        exit_status = job.shell.poll()
        endings = job.outcomes(".status")
        if exit_status is not None:
            endings.append(Outcome(exit_status if exit_status >= 0 else 128 - exit_status))
        return [*job.outcomes(".failed"), *endings][0] if endings else None

    def ask(self, text: str) -> Outcome | None:
        """Runs a command of the runner's own."""
        job = self.start(Command(1, text))
        outcomes = (self.poll(job) for _ in ticks(STARTUP_SECONDS))
        return next(filter(None, outcomes), None)

    def lines_read_by(self, command: Command) -> int:
        """Returns how many typed lines the shell itself reads, where it has no console."""
        return 0

    def foreground(self, job: Job) -> set[psutil.Process]:
        """Returns the processes that the unfinished job is waiting for."""
        return {p for p in self.processes.alive() if variable_of(p, JOB_VARIABLE) == job.name}

    def leave_shell(self) -> None:
        """Leaves the shell to whatever runs in it. The next job gets a new one."""
        if self.console:
            self.console.end_command()
        if self.shell and self.shell.stdin:
            self.shell.stdin.close()
        self.shell = self.console = None

    # The background

    def collect_background(self) -> None:
        if self.idle_command and self.shell and self.shell.poll() is None:
            self.ask(self.idle_command)

    def late_failures(self, job: Job) -> list[Outcome]:
        """Returns the failures of what the job left running, and its own if it was left running."""
        ending = self.outcome_of(job) if job.holds_terminal else None
        failures = job.outcomes(".failed") + job.outcomes(".background")
        return [*failures, ending] if ending and ending.status else failures

    def cause_of(self, job: Job) -> str:
        """Returns the text whose last line best explains why the job's background has failed."""
        printed = job.printed()
        return printed.stderr or printed.stdout

    def left_running(self, job: Job) -> bool:
        """Returns whether the driver knows of something that the job started and that goes on."""
        if job.holds_terminal and self.outcome_of(job) is None:
            return True
        return any(self.processes.pid_exists(int(pid)) for pid in job.rows(".pids"))

    # Starting and ending shells

    def streams(self) -> tuple[Stream, Stream, Stream]:
        """Returns the standard streams of a new shell that has a console."""
        assert self.console
        return subprocess.PIPE, self.console.keyboard.path, self.console.keyboard.path

    def close(self) -> None:
        """Reaps the shells, which `Processes.close` has ended."""
        self._closing.close()

    def _open_window(self, name: str) -> None:
        self.shell_files = self.jobs_folder / f"shell-{name}"
        if self.has_console:
            self.console = Console(self.processes.spawner)
            self._closing.callback(self.console.close)

    def _launch(self) -> Child:
        folder, environment = self.launch_state()
        if not self.workspace.view.locate(folder).is_dir():  # The page has removed it.
            folder = self.workspace.root
        with ExitStack() as files:
            if self.console:
                stdin, stdout, stderr = self.streams()
            else:
                paths = map(self.shell_files.with_suffix, (".out", ".err"))
                stdout, stderr = (files.enter_context(path.open("ab")) for path in paths)
                stdin = subprocess.PIPE
            order = Order(self.launch_command(), folder, environment, stdout, stderr, stdin)
            shell = self.processes.start(order)
        self._closing.callback(shell.poll)
        if shell.stdin:
            self._closing.callback(shell.stdin.close)
        return shell


def commands_in(
    lines: Sequence[Line], shell: Shell, reads_status: re.Pattern[str]
) -> list[Command]:
    """Splits a block into commands. One that looks at the status of the last is joined to it."""
    commands: list[Command] = []
    for command in map(Command.of, split_commands(lines, shell)):
        if commands and reads_status.search(command.text.partition("\n")[0]):
            earlier = commands.pop()
            gap = "\n" * max(1, command.line - earlier.end_line)
            command = Command(earlier.line, earlier.text + gap + command.text)
        commands.append(command)
    return commands
