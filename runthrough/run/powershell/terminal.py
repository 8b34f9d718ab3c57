"""A live PowerShell."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from runthrough.pages.model import Line
from runthrough.run.cmd.wine.detection import surrounding_wine, with_windows_builds
from runthrough.run.terminal import (
    Command,
    Job,
    Log,
    ShellState,
    Terminal,
    at_page_line,
)
from runthrough.run.workspace import find_program

DRIVER = Path(__file__).with_name("driver.ps1")


def find_powershell() -> str | None:
    """On Windows, the 5.1 that every reader has comes first."""
    is_windows = os.name == "nt" and not surrounding_wine()  # Wine's `powershell` does nothing
    return (find_program("powershell") if is_windows else None) or find_program("pwsh")


def _description() -> str:
    if surrounding_wine():
        return f"pwsh for Windows under Wine {with_windows_builds()}"
    return "Windows PowerShell" if os.name == "nt" else "pwsh, not on Windows"


class PowerShell(Terminal):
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
            *([self.last_finished.name] if self.last_finished else []),
        ]

    def launch_state(self) -> ShellState:
        folder, environment = super().launch_state()
        return ShellState(folder, self.workspace.windows_profile() | environment)

    def send(self, job: Job) -> None:
        """Through a file: the programs that PowerShell starts would read its standard input."""
        assert job.shell and job.shell.stdin
        job.shell.stdin.close()
        with self._queue().open("ab") as queue:
            queue.write(self.request(job))

    def leave_to_server(self) -> None:
        with self._queue().open("ab") as queue:
            queue.write(b"exit\n")
        super().leave_to_server()

    def _queue(self) -> Path:
        path = self._console.with_suffix(".queue")
        path.touch()
        return path

    def encode(self, command: Command) -> bytes:
        # Without the byte order mark, 5.1 reads a script in the system's legacy code page.
        return at_page_line(command).encode("utf-8-sig")

    def own_variables(self) -> dict[str, str]:
        """The state is a table of tables, as Export-Clixml writes them."""
        state = ElementTree.fromstring(self.saved_state() or b"<Objs/>")
        entries = state.iterfind("./{*}Obj/{*}DCT/{*}En/{*}Obj/{*}DCT/{*}En")
        return {key.text or "": "".join(value.itertext()) for key, value in entries}

    def logs_of(self, script: Path) -> tuple[Log, Log]:
        # Redirecting inside PowerShell would change how it treats a program's stderr.
        return self.console_logs()

    def note_return(self, job: Job) -> None:
        job.printed_in_turn = math.inf  # what follows in those logs is the next jobs'
