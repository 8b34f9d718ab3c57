"""A live bash."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from runthrough.pages.model import Line, Shell
from runthrough.run.bash.history import EventNotFound, History
from runthrough.run.bash.probes import READS_STATUS, BashProbes
from runthrough.run.isolation.workspace import Workspace, find_program
from runthrough.run.jobs import Command, Job
from runthrough.run.probing import CannotProbe
from runthrough.run.processes import Processes, family_of
from runthrough.run.terminal import Terminal, commands_in
from runthrough.syntax import statement_length

DRIVER = Path(__file__).with_name("driver.sh")
OLDEST_VERSION = (4, 4)

_DECLARED = re.compile(r'^declare -\S+ (\w+)="?(.*?)"?$', re.MULTILINE)
_WAITS_BY_NAME = re.compile(r"""(?<![\w-])wait +["$%-]""")
# The new shell would have no driver. It differs from this one only by having read ~/.bashrc.
_RESTARTS_THE_SHELL = re.compile(r'exec (?:-l )?(?:"?\$SHELL"?|(?:/bin/)?bash)(?: -l| --login)?')
_END_OF_JOB = "{ runthrough_last_word=$_; return 0; } 2>/dev/null\n"


class Bash(Terminal):
    language = Shell.BASH
    reads_status = READS_STATUS
    suffix = ".sh"
    description = "bash on macOS" if sys.platform == "darwin" else "bash"
    idle_command = ":"

    def __init__(self, workspace: Workspace, processes: Processes) -> None:
        super().__init__(workspace, processes)
        self._probes = BashProbes()
        self._history = History()
        self._is_script = False  # The latest block starts with `#!`, so a reader would save it.
        self._before_a_wait: list[Command] = []  # of the latest block
        (workspace.home / ".bashrc").touch()

    def split(self, lines: Sequence[Line]) -> list[Command]:
        commands = commands_in(lines, Shell.BASH, READS_STATUS)
        waits = [n for n, each in enumerate(commands) if _WAITS_BY_NAME.search(each.text)]
        self._before_a_wait = commands[: waits[-1] + 1] if waits else []
        self._is_script = bool(lines) and lines[0].text.startswith("#!")
        return commands

    def launch_command(self) -> list[str]:
        """With `-m`, bash lends the terminal to each command, as it does at a prompt."""
        paths = map(str, [DRIVER, self.jobs_folder, self.workspace.shims])
        return [_bash(), "-m", *paths, self.last_finished]

    def script_for(self, job: Job) -> bytes:
        command = job.command
        if _RESTARTS_THE_SHELL.fullmatch(command.text.strip()):
            command = command._replace(text="source ~/.bashrc")
        try:
            if not self._is_script:
                command = command._replace(text=self._history.expand(command.text))
        except EventNotFound as error:
            return _failing_with(str(error))
        if fault := _why_unfinished(command.text):
            return _failing_with(fault)
        try:
            return (self._probes.added_to(command.at_page_line) + _END_OF_JOB).encode()
        except CannotProbe as reason:
            job.not_probed = str(reason)
            return command.at_page_line.encode()

    def request(self, job: Job) -> bytes:
        assert self.console
        is_awaited = "1" if job.command in self._before_a_wait else ""
        words = [job.name, self.console.stdout.path, self.console.stderr.path, is_awaited]
        return f"{' '.join(words)}\n".encode()

    def resume_after(self, job_name: str, variables: Mapping[str, str]) -> None:
        super().resume_after(job_name, variables)
        with self.saved(".state").open("ab") as state:
            for name, value in variables.items():
                state.write(os.fsencode(f"export {name}={shlex.quote(value)}\n"))

    def own_variables(self) -> dict[str, str]:
        state = self.saved(".state")
        return dict(_DECLARED.findall(os.fsdecode(state.read_bytes()))) if state.exists() else {}

    def foreground(self, job: Job) -> set[psutil.Process]:
        """In `server & sleep 5`, the terminal belongs to `sleep` and not to the server."""
        assert self.console
        group, members = self.console.foreground_group(), set()
        for process in self.processes.alive():
            with suppress(OSError):
                if os.getpgid(process.pid) == group:
                    members.add(process)
        if group == job.shell.pid:  # The command is a built-in such as `wait`, or `exec server`.
            return members | super().foreground(job)
        return {each for member in members for each in family_of(member.pid)}


def _bash() -> str:
    return find_program("bash") or "bash"


@cache
def version_of(bash: str) -> tuple[int, ...]:
    asking = [bash, "-c", "echo $BASH_VERSION"]
    said = subprocess.run(asking, capture_output=True, env={}, check=False).stdout
    return tuple(map(int, re.findall(rb"\d+", said)[:2]))


def _failing_with(message: str) -> bytes:
    return f"builtin echo {shlex.quote(message)} >&2; return 1".encode()


def _why_unfinished(text: str) -> str | None:
    """Says why a prompt would wait for more, in the two cases that bash lets pass in a script."""
    if statement_length([Line(*each) for each in enumerate(text.split("\n"), 1)], Shell.BASH):
        return None
    if text.endswith("\\"):
        return "the last line ends in a backslash, so the shell waits for more"
    parsed = subprocess.run([_bash(), "-n"], input=text.encode(), capture_output=True, env={})
    wanted = re.search(r"\(wanted `(.*)'\)", parsed.stderr.decode(errors="replace"))
    return f"the here-document never closes: no line is just `{wanted[1]}`" if wanted else None
