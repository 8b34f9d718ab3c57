"""A live cmd.exe."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from runthrough.pages.model import Line, Shell
from runthrough.run.cmd.probes import READS_STATUS, with_probes
from runthrough.run.cmd.wine.detection import surrounding_wine, with_windows_builds
from runthrough.run.jobs import Command, Job
from runthrough.run.probing import CannotProbe
from runthrough.run.terminal import (
    ShellState,
    Terminal,
    commands_in,
)

_COMPUTED_VARIABLES = {"CD", "DATE", "TIME", "RANDOM", "ERRORLEVEL", "CMDCMDLINE"}
_VARIABLE = re.compile(r"%([^%:=\n]+)(?::[^%\n]*)?%")
_READS_A_LINE = re.compile(r"^\s*@?set\s+/p\b[^<\n]*$", re.IGNORECASE | re.MULTILINE)


class Cmd(Terminal):
    language = Shell.CMD
    reads_status = READS_STATUS
    suffix = ".bat"
    has_console = False  # Wine's cmd would redraw a terminal, and its programs would not see it.
    description = f"Wine's cmd {with_windows_builds()}" if surrounding_wine() else "cmd.exe"

    def split(self, lines: Sequence[Line]) -> list[Command]:
        if not self.last_finished:
            self.ask("type nul")  # only cmd knows which variables it starts with
        return commands_in(lines, Shell.CMD, READS_STATUS)

    def launch_command(self) -> Sequence[str]:
        # cmd needs CRLF, whatever Git or the wheel did to the driver's line endings.
        driver = self.jobs_folder / "driver.bat"
        for copy in () if driver.exists() else (driver, driver.with_name("probe.bat")):
            text = Path(__file__).with_name(copy.name).read_text("ascii")
            copy.write_text(text, "ascii", newline="\r\n")
        resume = [self.last_finished] if self.last_finished else []
        start = [*self.interpreter(), "/d", "/c", "call"]
        if os.name == "nt":  # Python would quote a path for a space, but not for the & in `R&D`
            return " ".join([subprocess.list2cmdline(start), f'"{driver}"', *resume])
        return [*start, self.windows_path(driver), *resume]

    def interpreter(self) -> list[str]:
        return [os.environ.get("COMSPEC", "cmd.exe")]

    def windows_path(self, path: Path) -> str:
        return str(path)

    def script_for(self, job: Job) -> bytes:
        command = job.command
        defined = {name.upper() for name in self.variables()} | _COMPUTED_VARIABLES
        text = as_if_typed(command.text, defined)
        probe = self.windows_path(self.jobs_folder / "probe.bat").replace("%", "%%")
        is_wine = os.name != "nt" or surrounding_wine() is not None
        try:
            text = with_probes(text, command.line, probe, is_wine)
        except CannotProbe as reason:
            job.not_probed = str(reason)
        return (text + "\n").replace("\n", "\r\n").encode()

    def request(self, job: Job) -> bytes:
        return f"{job.name}\r\n".encode()

    def lines_read_by(self, command: Command) -> int:
        return len(_READS_A_LINE.findall(command.text))

    def resume_after(self, job_name: str, variables: Mapping[str, str]) -> None:
        self.last_finished = job_name
        with self.saved(".vars").open("ab") as listing:
            listing.write("".join(f"{n}={value}\r\n" for n, value in variables.items()).encode())

    def variables(self) -> dict[str, str]:
        if not self.last_finished:
            return self.workspace.environment
        return read_variables(self.saved(".vars"))

    def windows_folder(self) -> str:
        return self.saved(".cwd").read_text("utf-8", "replace").strip()

    def own_variables(self) -> dict[str, str]:
        return self.variables()

    def state(self) -> ShellState:
        if not self.last_finished:
            return super().state()
        return ShellState(Path(self.windows_folder()), self.variables())


def read_variables(listing: Path) -> dict[str, str]:
    """Parses what `set` printed."""
    pairs = (line.partition("=") for line in listing.read_text("utf-8", "replace").split("\n"))
    return {name: value for name, equals, value in pairs if name and equals}


def as_if_typed(text: str, defined: set[str]) -> str:
    """Escapes each `%` that the prompt would leave alone, as a batch file would not.

    Readers paste into the prompt, where `for %i` works and `%20` in a URL stays as it is.
    """
    pieces = []
    position = 0
    while (percent := text.find("%", position)) >= 0:
        variable = _VARIABLE.match(text, percent)
        if variable and variable[1].upper() in defined:
            pieces.append(text[position : variable.end()])
            position = variable.end()
        else:
            pieces.append(text[position:percent] + "%%")
            position = percent + 1
    return "".join(pieces) + text[position:]
