"""Wine's cmd, with the bridge to the programs that a Windows reader has."""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path

from runthrough.run.cmd.probes import PIPED_VARIABLE, STARTED_VARIABLE
from runthrough.run.cmd.terminal import Cmd, read_variables
from runthrough.run.cmd.wine import prefix
from runthrough.run.cmd.wine.bridge import Bridge, Call
from runthrough.run.cmd.wine.paths import Drives
from runthrough.run.isolation.spawning import Child, Order
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.jobs import Job, Outcome
from runthrough.run.processes import JOB_VARIABLE, Processes
from runthrough.run.terminal import ShellState

# With the Python environment's own commands. Not `ls`, `rm` or `grep`: Windows has none of them.
BRIDGED = ("curl", "docker", "git", "node", "npm", "npx", "pip", "python", "tar", "uv")
# Commands of Windows that Wine 8 lacks, or has only in name. Each is a script in this folder.
SUPPLIED = ("findstr", "timeout", "where")


class WineCmd(Cmd):
    def __init__(self, workspace: Workspace, processes: Processes) -> None:
        super().__init__(workspace, processes)
        template = prefix.cached_template()
        self.description = (
            f"Wine's cmd ({prefix.wine_version()}), not on Windows, with Linux programs"
        )
        self._prefix = prefix.lay_out(template, workspace)
        self._drives = Drives({"c:": workspace.drive, "r:": workspace.private})
        self._bridged = workspace.private / "bin"
        self._bridged.mkdir()
        scripts = {entry.name for entry in entry_points(group="console_scripts")}
        for name in {*BRIDGED, *scripts, *workspace.windows_programs}:
            if self._find(name):
                prefix.share(template / "bridge.exe", self._bridged / f"{name}.exe")
        for name in SUPPLIED:
            (workspace.drive / "windows" / "system32" / f"{name}.exe").unlink(missing_ok=True)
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
        if not self.last_finished:
            return super().state()
        return self._on_linux(self.windows_folder(), self.variables())

    def resume_after(self, job_name: str, variables: Mapping[str, str]) -> None:
        super().resume_after(job_name, variables)
        listing = self.saved(".vars")  # which must not bring the old bridge back
        rows = listing.read_bytes().splitlines(keepends=True)
        listing.write_bytes(b"".join(r for r in rows if not r.startswith(b"RUNTHROUGH_BRIDGE")))

    def absolute(self, path: str) -> Path:
        on_drive = (
            None if path.startswith("/") else self._drives.to_linux(path, self.state().folder)
        )
        return on_drive or super().absolute(path)

    def outcome_of(self, job: Job) -> Outcome | None:
        """cmd learns the status of a pipeline's last program only, and the bridge of each."""
        outcome = super().outcome_of(job)
        return outcome and [*self._failures(job, PIPED_VARIABLE), outcome][0]

    def late_failures(self, job: Job) -> list[Outcome]:
        return super().late_failures(job) + self._failures(job, STARTED_VARIABLE)

    def left_running(self, job: Job) -> bool:
        """`start` returns before its program has reached the bridge."""
        is_starting = len(job.rows(".started")) > len(self._exits(job, STARTED_VARIABLE))
        return is_starting or super().left_running(job)

    def _failures(self, job: Job, line_variable: str) -> list[Outcome]:
        return [each for each in self._exits(job, line_variable) if each.status]

    def _exits(self, job: Job, line_variable: str) -> list[Outcome]:
        return [
            Outcome(status, int(call.variables[line_variable]))
            for call, status in self._bridge.exits
            if line_variable in call.variables and call.variables.get(JOB_VARIABLE) == job.name
        ]

    def close(self) -> None:
        super().close()
        self._bridge.close()

    def _find(self, program: str) -> str | None:
        return shutil.which(program, path=self.workspace.environment["PATH"])

    def _start_program(self, call: Call) -> Child:
        folder, environment = self._on_linux(call.folder, call.variables)
        arguments = [self._drives.map_argument(_as_written(a), folder) for a in call.arguments]
        command = [self._find(call.program) or call.program, *arguments]
        if (name := call.program.lower()) in SUPPLIED:
            script = Path(__file__).with_name(f"{name}.py")
            folders = [json.dumps(self._searched(call, folder))] if name == "where" else []
            command[:1] = [sys.executable, "-I", "-S", str(script), *folders]
        return self.processes.start(
            Order(command, folder, environment, subprocess.PIPE, subprocess.PIPE)
        )

    def _searched(self, call: Call, folder: Path) -> dict[str, str]:
        """Returns the folders in which cmd looks for a program, each with its path on Linux."""
        path = next((text for name, text in call.variables.items() if name.upper() == "PATH"), "")
        names = filter(None, [call.folder, *path.split(";")])
        return {name: str(here) for name in names if (here := self._drives.to_linux(name, folder))}

    def _on_linux(self, windows_folder: str, variables: Mapping[str, str]) -> ShellState:
        """Returns the route's Linux environment, with the changes that the page has made in cmd."""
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
