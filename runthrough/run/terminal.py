"""What the terminals have in common: jobs, and the files through which a driver reports."""

import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

from runthrough.pages.model import Line
from runthrough.run.processes import JOB_VARIABLE, Processes, variable_of
from runthrough.run.spawning import Child, Order
from runthrough.run.workspace import Workspace

MAX_OUTPUT_BYTES = 4_000_000
LEFT_OUT = "[earlier output left out]\n"
STARTUP_SECONDS = 120

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Command(NamedTuple):
    """What a reader types before one press of Enter."""

    line: int
    text: str

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "Command":
        return cls(lines[0].number, "\n".join(line.text for line in lines))


class Outcome(NamedTuple):
    status: int
    line: int | None = None  # where in the command it failed, if the driver can tell


class ShellState(NamedTuple):
    folder: Path
    environment: dict[str, str]


class Log(NamedTuple):
    path: Path
    start: int = 0

    def size(self) -> int:
        return self.path.stat().st_size - self.start if self.path.exists() else 0

    def read(self, limit: int = MAX_OUTPUT_BYTES) -> str:
        """Its end, as a terminal would show it: no colours, and a progress bar's last state."""
        if (size := self.size()) <= 0:
            return ""
        with self.path.open("rb") as file:
            file.seek(self.start + max(0, size - limit))
            text = _ESCAPES.sub("", file.read(limit).decode(errors="replace"))
        if size > limit:  # the first line may start in the middle of a secret
            text = LEFT_OUT + "".join(re.split("[\r\n]", text, maxsplit=1)[1:])
        return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


@dataclass(eq=False)
class Job:
    """A command given to a terminal. Its files are `script`, with other suffixes."""

    command: Command
    script: Path
    stdout: Log
    stderr: Log
    shell: Child | None = None
    page: str = ""  # its path
    started: float = field(default_factory=time.monotonic)
    printed_in_turn: float = 0  # any more comes from something that it left running
    holds_terminal: bool = False  # as a server in the foreground
    has_served: bool = False  # something that it started has listened on a port

    @property
    def name(self) -> str:
        return self.script.stem

    def file(self, suffix: str) -> Path:
        return self.script.with_suffix(suffix)

    def printed(self) -> int:
        return self.stdout.size() + self.stderr.size()

    def rows(self, suffix: str) -> list[str]:
        """The lines of that file that the driver has finished."""
        try:
            return self.file(suffix).read_text("utf-8", "replace").split("\n")[:-1]
        except OSError:
            return []

    def failures(self, suffix: str) -> list[Outcome]:
        return [Outcome(*map(int, row.split())) for row in self.rows(suffix)]

    def cause(self) -> str:
        """The error of a PowerShell job, which is in no log."""
        return Log(self.file(".cause")).read()


class Terminal(ABC):
    """One shell process, started on demand and again whenever a server takes the last one."""

    suffix: str
    description: str
    descriptors: Sequence[int] = ()  # that the shell inherits
    idle_command = ""  # does nothing, after which the driver reports on the background

    def __init__(self, workspace: Workspace, processes: Processes) -> None:
        self.workspace = workspace
        self.processes = processes
        self.jobs_folder = workspace.private / "jobs"
        self.jobs_folder.mkdir(exist_ok=True)
        self.last_finished: Job | None = None
        self.first_folder = workspace.folder
        self._shell: Child | None = None
        self._started: list[Child] = []
        self._console = self.jobs_folder / "console"

    @abstractmethod
    def split(self, lines: Sequence[Line]) -> list[Command]:
        """The block's commands, each with its continuation lines."""

    @abstractmethod
    def launch_command(self) -> Sequence[str]:
        """Starts the driver, in the state that `last_finished` left."""

    @abstractmethod
    def encode(self, command: Command) -> bytes:
        """The script that makes the shell do what it would if the command were pasted."""

    def launch_state(self) -> ShellState:
        return ShellState(self.first_folder, self.workspace.environment)

    def state(self) -> ShellState:
        """The current folder and variables, as the last command left them."""
        if self.last_finished is None or not self.last_finished.file(".env").exists():
            return self.launch_state()
        folder, *variables = os.fsdecode(self.last_finished.file(".env").read_bytes()).split("\0")
        pairs = (variable.partition("=") for variable in variables)
        return ShellState(Path(folder), {name: value for name, _, value in pairs if name})

    def own_variables(self) -> dict[str, str]:
        """Those that the last command left in the shell itself, exported or not."""
        return {}

    def saved_state(self) -> bytes:
        """What the driver saved after the last command, for a new shell to start from."""
        path = self.last_finished and self.last_finished.file(".state")
        return path.read_bytes() if path and path.exists() else b""

    def open_in(self, folder: Path) -> None:
        """If the shell is in another folder, the next job gets a new one, in this folder."""
        if self.state().folder != folder:
            if self._shell:
                self.leave_to_server()
            self.first_folder, self.last_finished = folder, None

    def resume_after(self, name: str, variables: Mapping[str, str]) -> None:
        """Takes the folder and variables that a job of an earlier run left, and then these."""
        script = self.jobs_folder / f"{name}{self.suffix}"
        self.last_finished = Job(Command(0, ""), script, Log(script), Log(script))
        self.add_variables(self.last_finished, variables)

    def add_variables(self, job: Job, variables: Mapping[str, str]) -> None:
        """To those that the job left."""
        with job.file(".env").open("ab") as listing:
            listing.write(os.fsencode("".join(f"\0{n}={value}" for n, value in variables.items())))

    def absolute(self, path: str) -> Path:
        """Takes a path on the page from the shell's current folder."""
        return self.state().folder / path.replace("\\", "/")

    def locate(self, path: str) -> Path:
        """Returns where the runner can read a path on the page."""
        return self.workspace.view.locate(self.absolute(path))

    def start(self, command: Command) -> Job:
        name = str(next(self.workspace.job_numbers))
        if self._shell is None or self._shell.poll() is not None:
            self._shell = self._launch(name)
        script = self.jobs_folder / f"{name}{self.suffix}"
        script.write_bytes(self.encode(command))
        job = Job(command, script, *self.logs_of(script), self._shell)
        self.send(job)
        return job

    def send(self, job: Job) -> None:
        assert self._shell and self._shell.stdin
        with suppress(OSError):  # a shell that has died is reported by `poll`
            self._shell.stdin.write(self.request(job))

    def ask(self, text: str) -> Outcome | None:
        """Runs a command of the runner's own."""
        job = self.start(Command(1, text))
        deadline = time.monotonic() + STARTUP_SECONDS
        while (outcome := self.poll(job)) is None and time.monotonic() < deadline:
            time.sleep(0.02)
        return outcome

    def collect_background(self) -> None:
        if self.idle_command and self._shell and self._shell.poll() is None:
            self.ask(self.idle_command)

    def request(self, job: Job) -> bytes:
        return f"{job.name}\n".encode()

    def logs_of(self, script: Path) -> tuple[Log, Log]:
        return Log(script.with_suffix(".out")), Log(script.with_suffix(".err"))

    def console_logs(self) -> tuple[Log, Log]:
        """The shell's own output, from now on."""
        out, err = (self._console.with_suffix(suffix) for suffix in (".out", ".err"))
        return Log(out, out.stat().st_size), Log(err, err.stat().st_size)

    def poll(self, job: Job) -> Outcome | None:
        outcome = self.outcome_of(job)
        if job.rows(".status"):
            self.last_finished = job
            return self.outcome_of(job)
        if outcome and outcome.status:  # the command was `exit` or `exec`, or no shell started
            with job.stderr.path.open("ab") as stderr:
                stderr.write(Log(self._console.with_suffix(".err")).read(2000).encode())
        return outcome

    def outcome_of(self, job: Job) -> Outcome | None:
        """None while it runs."""
        assert job.shell
        exit_status = job.shell.poll()
        if not (reported := job.failures(".status")) and exit_status is None:
            return None
        status = exit_status or 0
        return [
            *job.failures(".failed"),
            *reported,
            Outcome(status if status >= 0 else 128 - status),
        ][0]

    def late_failures(self, job: Job) -> list[Outcome]:
        """Of what the job left running, or of the job itself if it was left to serve."""
        ending = self.outcome_of(job) if job.holds_terminal else None
        failures = job.failures(".failed") + job.failures(".background")
        return [*failures, ending] if ending and ending.status else failures

    def left_running(self, job: Job) -> bool:
        """Whether something that the job started goes on, without its name in the environment."""
        return any(self.processes.pid_exists(int(pid)) for pid in job.rows(".pids"))

    def note_return(self, job: Job) -> None:
        job.printed_in_turn = job.printed()

    def foreground(self, job: Job) -> set[psutil.Process]:
        """The processes that the unfinished job is waiting for."""
        return {p for p in self.processes.alive() if variable_of(p, JOB_VARIABLE) == job.name}

    def leave_to_server(self) -> None:
        """Leaves this shell to the command in it. The next job gets a new one."""
        assert self._shell and self._shell.stdin
        self._shell.stdin.close()
        self._shell = None

    def close(self) -> None:
        """Reaps the shells, which `Processes.close` has ended."""
        for shell in self._started:
            assert shell.stdin
            shell.stdin.close()
            shell.poll()

    @property
    def pid(self) -> int:
        assert self._shell
        return self._shell.pid

    def _launch(self, name: str) -> Child:
        self._console = self.jobs_folder / f"console-{name}"
        folder, environment = self.launch_state()
        with (
            self._console.with_suffix(".out").open("ab") as stdout,
            self._console.with_suffix(".err").open("ab") as stderr,
        ):
            if not self.workspace.view.locate(folder).is_dir():  # the page removed it
                folder = self.workspace.root
            shell = self.processes.start(
                Order(self.launch_command(), folder, environment, stdout, stderr, self.descriptors)
            )
        self._started.append(shell)
        return shell


def commands_of(
    lines: Sequence[Line],
    is_comment: Callable[[str], object],
    is_complete: Callable[[Command], bool],
) -> list[Command]:
    """Gathers lines until they make a command. Comments and blank lines between commands go."""
    commands = []
    pending: list[Line] = []
    for line in lines:
        if not pending and is_comment(line.text):
            continue
        pending.append(line)
        if is_complete(command := Command.of(pending)):
            commands.append(command)
            pending = []
    return [*commands, Command.of(pending)] if pending else commands


def joined_with_readers(
    commands: list[Command], reads_status: Callable[[str], object]
) -> list[Command]:
    """Makes one job of a command and the next, where that looks at its status."""
    joined: list[Command] = []
    for command in commands:
        if joined and reads_status(command.text.partition("\n")[0]):
            line, text = joined.pop()
            gap = max(1, command.line - line - text.count("\n"))
            command = Command(line, text + "\n" * gap + command.text)
        joined.append(command)
    return joined


def at_page_line(command: Command) -> str:
    """The command after enough blank lines that a shell's messages give the page's numbers."""
    return "\n" * (command.line - 1) + command.text + "\n"
