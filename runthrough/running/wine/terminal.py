"""Wine's cmd, with the bridge to the programs that a Windows reader has."""

import shutil
import subprocess
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path

from runthrough.running.processes import JOB_VARIABLE, Processes
from runthrough.running.terminals.base import Job, Outcome, ShellState
from runthrough.running.terminals.cmd import Cmd, read_folder, read_variables
from runthrough.running.wine import prefix
from runthrough.running.wine.bridge import Bridge, Call
from runthrough.running.wine.paths import Drives
from runthrough.running.workspace import Workspace

# With the Python environment's own commands. Not `ls`, `rm` or `grep`: Windows has none of them.
BRIDGED = ("curl", "docker", "git", "node", "npm", "npx", "pip", "python", "tar", "uv")


class WineCmd(Cmd):
    def __init__(self, workspace: Workspace, processes: Processes) -> None:
        super().__init__(workspace, processes)
        template = prefix.cached_template()
        self.description = f"Wine's cmd ({prefix.wine_version()}), not on Windows"
        self._prefix = prefix.lay_out(template, workspace)
        self._drives = Drives({**workspace.drives, "r:": workspace.private})
        self._bridged = workspace.private / "bin"
        self._bridged.mkdir()
        scripts = {entry.name for entry in entry_points(group="console_scripts")}
        for name in {*BRIDGED, *scripts, *workspace.windows_programs}:
            if self._find(name):
                prefix.share(template / "bridge.exe", self._bridged / f"{name}.exe")
        self._bridge = Bridge(self._start_program)

    def interpreter(self) -> list[str]:
        return ["wine", "cmd"]

    def windows_path(self, path: Path) -> str:
        return self._drives.to_windows(path)

    def launch_state(self) -> ShellState:
        environment = {
            **self.workspace.environment,
            **prefix.WINE_VARIABLES,
            **self._bridge.variables,
            "WINEPREFIX": str(self._prefix),
            "WINEPATH": self.windows_path(self._bridged),
        }
        return ShellState(self.first_folder, environment)

    def state(self) -> ShellState:
        if self.last_finished is None:
            return super().state()
        return self._on_linux(read_folder(self.last_finished), self.variables())

    def locate(self, path: str) -> Path:
        on_drive = (
            None if path.startswith("/") else self._drives.to_linux(path, self.state().folder)
        )
        return on_drive or super().locate(path)

    def poll(self, job: Job) -> Outcome | None:
        """The bridge's record comes first: Wine 8 runs on after a failure before `&&`, and its
        `call` turns any failure's status into 1."""
        outcome = super().poll(job)
        if outcome is None or "||" in job.command.text:
            return outcome
        failures = (
            Outcome(status)
            for call, status in self._bridge.exits
            if status and call.variables.get(JOB_VARIABLE) == job.name
        )
        return next(failures, outcome)

    def close(self) -> None:
        super().close()
        self._bridge.close()

    def _find(self, program: str) -> str | None:
        return shutil.which(program, path=self.workspace.environment["PATH"])

    def _start_program(self, call: Call) -> subprocess.Popen[bytes]:
        folder, environment = self._on_linux(call.folder, call.variables)
        arguments = [self._drives.map_argument(_as_written(a), folder) for a in call.arguments]
        command = [self._find(call.program) or call.program, *arguments]
        return self.processes.start(command, folder, environment, subprocess.PIPE, subprocess.PIPE)

    def _on_linux(self, windows_folder: str, variables: Mapping[str, str]) -> ShellState:
        """The route's Linux environment, with the changes that the page has made in cmd."""
        start = self.workspace.folder
        folder = self._drives.to_linux(windows_folder, start) or start
        initial = read_variables(self.jobs_folder / "initial.vars")
        environment = {
            name: value
            for name, value in self.workspace.environment.items()
            if name in variables or name not in initial
        }
        for name, value in variables.items():
            if initial.get(name) != value and name.upper() != "PATH":
                environment[name] = self._drives.map_argument(_as_written(value), folder)
        return ShellState(folder, {**environment, "PWD": str(folder)})


def _as_written(text: str) -> str:
    """Wine's cmd ignores `chcp`, and reads our UTF-8 batch files in code page 437."""
    try:
        return text.encode("cp437").decode("utf-8")
    except UnicodeError:
        return text
