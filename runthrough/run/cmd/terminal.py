"""A live cmd.exe."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from runthrough.pages.model import Line
from runthrough.run.cmd.probes import READS_STATUS, NotUnderstood, with_probes
from runthrough.run.cmd.wine.detection import surrounding_wine, with_windows_builds
from runthrough.run.terminal import (
    Command,
    Job,
    ShellState,
    Terminal,
    commands_of,
    joined_with_readers,
)

_COMPUTED_VARIABLES = {"CD", "DATE", "TIME", "RANDOM", "ERRORLEVEL", "CMDCMDLINE"}
_VARIABLE = re.compile(r"%([^%:=\n]+)(?::[^%\n]*)?%")
_COMMENT = re.compile(r"\s*@?(?:rem(?:\s|$)|::)|\s*$", re.IGNORECASE)
_LITERAL = re.compile(r'"[^"\n]*"?|\^.', re.DOTALL)
_TAKES_GROUPS = re.compile(r"(?:^|[&|])\s*@?(?:\(|if\s|for\s)", re.IGNORECASE)


class Cmd(Terminal):
    suffix = ".bat"
    description = f"Wine's cmd {with_windows_builds()}" if surrounding_wine() else "cmd.exe"

    def split(self, lines: Sequence[Line]) -> list[Command]:
        if self.last_finished is None:
            self.ask("type nul")  # only cmd knows which variables it starts with
        commands = commands_of(lines, _COMMENT.match, _is_complete)
        return joined_with_readers(commands, READS_STATUS.search)

    def launch_command(self) -> Sequence[str]:
        # cmd needs CRLF, whatever Git or the wheel did to the driver's line endings.
        driver = self.jobs_folder / "driver.bat"
        for copy in () if driver.exists() else (driver, driver.with_name("probe.bat")):
            text = Path(__file__).with_name(copy.name).read_text("ascii")
            copy.write_text(text, "ascii", newline="\r\n")
        resume = [self.last_finished.name] if self.last_finished else []
        start = [*self.interpreter(), "/d", "/c", "call"]
        if os.name == "nt":  # Python would quote a path for a space, but not for the & in `R&D`
            return " ".join([subprocess.list2cmdline(start), f'"{driver}"', *resume])
        return [*start, self.windows_path(driver), *resume]

    def interpreter(self) -> list[str]:
        return [os.environ.get("COMSPEC", "cmd.exe")]

    def windows_path(self, path: Path) -> str:
        return str(path)

    def encode(self, command: Command) -> bytes:
        defined = {name.upper() for name in self.variables()} | _COMPUTED_VARIABLES
        text = as_if_typed(command.text, defined)
        with suppress(NotUnderstood):  # then it is judged by its last status alone
            probe = self.windows_path(self.jobs_folder / "probe.bat").replace("%", "%%")
            is_wine = os.name != "nt" or surrounding_wine() is not None
            text = with_probes(text, command.line, probe, is_wine)
        return (text + "\n").replace("\n", "\r\n").encode()

    def request(self, job: Job) -> bytes:
        return f"{job.name}\r\n".encode()

    def add_variables(self, job: Job, variables: Mapping[str, str]) -> None:
        with job.file(".vars").open("ab") as listing:
            listing.write("".join(f"{n}={value}\r\n" for n, value in variables.items()).encode())

    def variables(self) -> dict[str, str]:
        if self.last_finished is None:
            return self.workspace.environment
        return read_variables(self.last_finished.file(".vars"))

    def own_variables(self) -> dict[str, str]:
        return self.variables()

    def state(self) -> ShellState:
        if self.last_finished is None:
            return super().state()
        return ShellState(Path(read_folder(self.last_finished)), self.variables())


def read_variables(listing: Path) -> dict[str, str]:
    """What `set` printed."""
    pairs = (line.partition("=") for line in listing.read_text("utf-8", "replace").split("\n"))
    return {name: value for name, equals, value in pairs if name and equals}


def read_folder(job: Job) -> str:
    return job.file(".cwd").read_text("utf-8", "replace").strip()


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


def _is_complete(command: Command) -> bool:
    syntax = _LITERAL.sub("_", command.text)
    in_group = _TAKES_GROUPS.search(syntax) and syntax.count("(") > syntax.count(")")
    return not in_group and not syntax.endswith("^")
