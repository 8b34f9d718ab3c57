"""A live PowerShell."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from runthrough.pages.model import Line, Shell
from runthrough.run.cmd.wine.detection import surrounding_wine, with_windows_builds
from runthrough.run.isolation.spawning import Stream
from runthrough.run.isolation.workspace import find_program
from runthrough.run.jobs import Command, Job, Outcome
from runthrough.run.logs import Log, Output
from runthrough.run.terminal import ShellState, Terminal

DRIVER = Path(__file__).with_name("driver.ps1")

_KEEPS_AN_ANSWER = re.compile(r"\$(?!null\b)[\w:]+\s*=\s*\(?Read-Host\b", re.IGNORECASE)


def find_powershell() -> str | None:
    """On Windows, the 5.1 that every reader has comes first."""
    is_windows = os.name == "nt" and not surrounding_wine()  # Wine's `powershell` does nothing
    return (find_program("powershell") if is_windows else None) or find_program("pwsh")


def _description() -> str:
    if surrounding_wine():
        return f"pwsh for Windows under Wine {with_windows_builds()}"
    return "Windows PowerShell" if os.name == "nt" else "pwsh, not on Windows"


class PowerShell(Terminal):
    language = Shell.POWERSHELL
    reads_status = re.compile(r"\$(?:\?|LASTEXITCODE)", re.IGNORECASE)
    suffix = ".ps1"
    description = _description()
    idle_command = "$null"

    def split(self, lines: Sequence[Line]) -> list[Command]:
        """Asks PowerShell's own parser. A block that does not parse stays whole, and fails."""
        if not lines:
            return []
        block = Command.of(lines)
        source = self.jobs_folder / "block.txt"
        source.write_bytes(block.text.encode())
        outcome = self.ask("Split-RunthroughBlock")
        if outcome is None or outcome.status:
            return [block]
        units = block.text.encode("utf-16-le")  # what .NET's offsets count
        extents = (map(int, row.split()) for row in source.read_text("ascii").splitlines())
        return [
            Command(lines[line - 1].number, units[2 * start : 2 * end].decode("utf-16-le"))
            for line, start, end in extents
        ]

    def launch_command(self) -> list[str]:
        return [
            find_powershell() or "pwsh",
            *("-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"),
            *("-File", str(DRIVER), str(self.jobs_folder), str(self._queue())),
            *([self.last_finished] if self.last_finished else []),
        ]

    def launch_state(self) -> ShellState:
        folder, environment = super().launch_state()
        # Windows spells it so, and only there does PowerShell ignore the case of a variable.
        path = {} if os.name == "nt" else {"Path": environment["PATH"]}
        return ShellState(folder, self.workspace.windows_profile() | environment | path)

    def streams(self) -> tuple[Stream, Stream, Stream]:
        assert self.console
        return self.console.keyboard.path, self.console.stdout.path, self.console.stderr.path

    def output_for(self, script: Path) -> Output:
        """All jobs share the shell's streams: a redirection changes how it treats stderr."""
        if self.console:
            return Output(*(Log(script.with_suffix(each)) for each in (".out", ".err", ".screen")))
        logs = (Log(self.shell_files.with_suffix(each)) for each in (".out", ".err"))
        return Output(*(Log(log.path, start=log.size()) for log in logs))

    def script_for(self, job: Job) -> bytes:
        # Without the byte order mark, 5.1 reads a script in the system's legacy code page.
        return job.command.at_page_line.encode("utf-8-sig")

    def send(self, job: Job) -> None:
        """Jobs go through a file, since the programs that PowerShell starts share its input."""
        if job.shell.stdin:
            job.shell.stdin.close()
        with self._queue().open("ab") as queue:
            queue.write(self.request(job))

    def poll(self, job: Job) -> Outcome | None:
        outcome = super().poll(job)
        if outcome and self.console is None:
            job.printed_in_turn = math.inf  # What follows in those logs belongs to the next jobs.
        return outcome

    def lines_read_by(self, command: Command) -> int:
        return len(_KEEPS_AN_ANSWER.findall(command.text))

    def cause_of(self, job: Job) -> str:
        """The error of a PowerShell job is in no log."""
        return Log(job.file(".cause")).read() or super().cause_of(job)

    def own_variables(self) -> dict[str, str]:
        """The state is a table of tables, as Export-Clixml writes them."""
        if not self.saved(".state").exists():
            return {}
        state = ElementTree.parse(self.saved(".state"))
        entries = state.iterfind("./{*}Obj/{*}DCT/{*}En/{*}Obj/{*}DCT/{*}En")
        return {key.text or "": "".join(value.itertext()) for key, value in entries}

    def _queue(self) -> Path:
        path = self.shell_files.with_suffix(".queue")
        path.touch()
        return path
