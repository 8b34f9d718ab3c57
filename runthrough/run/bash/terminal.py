"""A live bash."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import psutil

from runthrough.pages.model import Line
from runthrough.run.bash.probes import READS_STATUS, BashProbes
from runthrough.run.bash.tree import NotUnderstood
from runthrough.run.processes import Processes, family_of
from runthrough.run.terminal import (
    Command,
    Job,
    Terminal,
    at_page_line,
    commands_of,
    joined_with_readers,
)
from runthrough.run.workspace import Workspace, find_program

DRIVER = Path(__file__).with_name("driver.sh")
OLDEST_VERSION = (4, 4)

_SYNTAX_ERROR = "syntax error"
_DECLARED = re.compile(r'^declare -\S+ (\w+)="?(.*?)"?$', re.MULTILINE)
_WAITS_BY_NAME = re.compile(r"""(?<![\w-])wait +["$%-]""")
_DOCKER_WITH_TERMINAL = re.compile(r"\b(?:docker|podman)\s.*\s(?:-[di]*t[di]*|--tty)\s", re.DOTALL)


class Bash(Terminal):
    suffix = ".sh"
    description = "bash on macOS" if sys.platform == "darwin" else "bash"
    idle_command = ":"

    def __init__(self, workspace: Workspace, processes: Processes) -> None:
        super().__init__(workspace, processes)
        self._keyboard, self._tty = os.openpty()
        self.descriptors = [self._tty]
        self._probes = BashProbes()
        self._before_a_wait: list[Command] = []  # of the latest block

    def split(self, lines: Sequence[Line]) -> list[Command]:
        commands = commands_of(
            lines, lambda text: text.strip()[:1] in ("", "#"), lambda c: not _what_is_open(c.text)
        )
        commands = joined_with_readers(commands, READS_STATUS.search)
        waits = [n for n, each in enumerate(commands) if _WAITS_BY_NAME.search(each.text)]
        self._before_a_wait = commands[: waits[-1] + 1] if waits else []
        return commands

    def launch_command(self) -> list[str]:
        resume = self.last_finished.name if self.last_finished else ""
        arguments = [DRIVER, self.jobs_folder, self._tty, self.workspace.shims]
        return [_bash(), *map(str, arguments), resume]

    def encode(self, command: Command) -> bytes:
        text = at_page_line(command)
        if fault := _what_is_open(command.text):
            if fault != _SYNTAX_ERROR:  # which bash explains better
                text = f"echo {shlex.quote(fault)} >&2; return 2"
            return text.encode()
        with suppress(NotUnderstood):  # then it is judged by its last status alone
            text = self._probes.added_to(text) + "{ return 0; } 2>/dev/null\n"
        return text.encode()

    def request(self, job: Job) -> bytes:
        """Input is empty, so that no question hangs; but `docker run -it` insists on a terminal."""
        wishes = ["tty"] if _DOCKER_WITH_TERMINAL.search(job.command.text) else []
        wishes += ["awaited"] if job.command in self._before_a_wait else []
        return f"{job.name} {' '.join(wishes)}\n".encode()

    def add_variables(self, job: Job, variables: Mapping[str, str]) -> None:
        super().add_variables(job, variables)
        with job.file(".state").open("ab") as state:
            for name, value in variables.items():
                state.write(os.fsencode(f"export {name}={shlex.quote(value)}\n"))

    def own_variables(self) -> dict[str, str]:
        return dict(_DECLARED.findall(os.fsdecode(self.saved_state())))

    def close(self) -> None:
        super().close()
        os.close(self._keyboard)
        os.close(self._tty)

    def foreground(self, job: Job) -> set[psutil.Process]:
        """In `server & sleep 5` the shell waits for its youngest child, and not for the server."""
        candidates = super().foreground(job)
        with suppress(psutil.Error):
            shell = psutil.Process(self.pid)
            if shell.cmdline()[1:2] != [str(DRIVER)]:  # `exec server`
                return family_of(self.pid)
            children = [child for child in shell.children() if family_of(child.pid) & candidates]
            if children:
                youngest = max(children, key=lambda child: (child.create_time(), child.pid))
                return _same_pipeline(youngest, candidates)
        return set()


def _same_pipeline(member: psutil.Process, candidates: set[psutil.Process]) -> set[psutil.Process]:
    found = family_of(member.pid)
    for process in candidates:
        with suppress(OSError):
            if os.getpgid(process.pid) == os.getpgid(member.pid):
                found |= family_of(process.pid)
    return found


def _bash() -> str:
    return find_program("bash") or "bash"


@cache
def version_of(bash: str) -> tuple[int, ...]:
    asking = [bash, "-c", "echo $BASH_VERSION"]
    said = subprocess.run(asking, capture_output=True, env={}, check=False).stdout
    return tuple(map(int, re.findall(rb"\d+", said)[:2]))


@lru_cache(maxsize=256)
def _what_is_open(text: str) -> str:
    """Asks bash itself. It accepts a final backslash, and only warns of an open here-document."""
    if (len(text) - len(text.rstrip("\\"))) % 2 and not re.search(r"(?:^|\s)#[^\n'\"]*$", text):
        return "the last line ends in a backslash, so the shell waits for more"
    parse = subprocess.run(
        [_bash(), "-n", "-O", "extglob"], input=text.encode(), capture_output=True, env={}
    )
    if parse.returncode:
        return _SYNTAX_ERROR
    wanted = re.search(r"\(wanted `(.*)'\)", parse.stderr.decode(errors="replace"))
    return f"the here-document never closes: no line is just `{wanted[1]}`" if wanted else ""
