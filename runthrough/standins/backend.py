"""The back end with stand-ins: it sets them up, and weighs what a command did with them."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from runthrough.pages import Page, Route, Shell
from runthrough.pages.model import Line
from runthrough.programs.description import Catalog
from runthrough.running import availability, ports
from runthrough.running.backend import Backend
from runthrough.running.request_log import refusals
from runthrough.running.results import CannotRun, Failure, RouteResult
from runthrough.running.speculation import SpeculationWatch
from runthrough.running.terminals.base import Command, Terminal
from runthrough.running.terminals.python import Python
from runthrough.running.verdicts import Ran
from runthrough.running.workspace import Workspace
from runthrough.standins.clones import fill_clones
from runthrough.standins.comparing import name_fault, partial_tree_faults
from runthrough.standins.drafters import DrafterWatch
from runthrough.standins.internet import internet
from runthrough.standins.missing import judges_content, what_is_missing
from runthrough.standins.notes import PROGRAMS, Kind, NoteReader, Settings
from runthrough.standins.sandbox_setup import set_up_sandbox
from runthrough.walkthrough.trees import Entry

STARTUP_SECONDS = 30.0
# The time that a shell may take to get a background command as far as its stand-in.
HANDOVER_SECONDS = 0.6

_IN_BACKGROUND = re.compile(r"(?<![&>|<])&(?![&>])|^\s*start\b", re.IGNORECASE)
_READS_WHAT_WAS_LEFT = re.compile(
    r"\b(?:ls|dir|tree|du|find|cat|type|head|tail|grep|jq|wc|stat|Get-\w+)\b|[$%]"
)


class StandInBackend(Backend):
    lint_fails = False

    def __init__(self, route: Route, catalog: Catalog) -> None:
        self._route = route
        self._catalog = catalog
        self._notes = NoteReader()
        self._output_is_made_up = False
        self._python_has_answers = False

    def why_cannot_run(self, route: Route) -> str | None:
        return availability.why_no_shell(route)

    def why_missing(self, need: str) -> str | None:
        is_stood_in = need.lower() == "gpu" or (PROGRAMS / need).exists()
        return None if is_stood_in else super().why_missing(need)

    def set_up(self, workspace: Workspace, result: RouteResult, stack: ExitStack) -> None:
        self._result = result
        real_path = workspace.search_path
        set_up_sandbox(workspace, self._route, self._catalog)
        port = stack.enter_context(internet())
        workspace.environment["RUNTHROUGH_INTERNET"] = f"http://127.0.0.1:{port}"
        drives = {} if self._route.shell is Shell.BASH else workspace.drives
        Settings(self._catalog, real_path, drives, port).save()

    def before_block(self) -> None:
        self._output_is_made_up = False

    def before_command(self, command: Command, terminal: Terminal) -> None:
        if not isinstance(terminal, Python):
            fill_clones(command, terminal)

    def after_command(self, ran: Ran, terminal: Terminal, output: str) -> None:
        command, is_python = ran.job.command, isinstance(terminal, Python)
        in_background = not is_python and _IN_BACKGROUND.search(command.text) is not None
        if in_background:
            _wait_for_stand_ins()
        notes = self._notes.take()
        said = {kind: [note.text for note in notes if note.kind is kind] for kind in Kind}
        self._result.stand_ins = sorted({*self._result.stand_ins, *said[Kind.USED]})
        for doubt in said[Kind.DOUBTED]:
            self._result.warn(command.line, "stand-in", doubt)

        self._python_has_answers |= is_python and bool(notes)
        self._output_is_made_up |= bool(notes) or (
            self._python_has_answers
            if is_python
            else bool(self._result.stand_ins and _READS_WHAT_WAS_LEFT.search(command.text))
        )

        reason = next(iter(said[Kind.CANNOT_RUN]), None)
        if said[Kind.REFUSED]:
            if in_background and not ran.outcome.status and "||" not in command.text:
                raise Failure("server-exited", command.line, said[Kind.REFUSED][0])
        elif ran.outcome.status and not reason and not refusals(ran.requests):
            reason = what_is_missing(
                command.text, output, terminal, self._route.shell, self._catalog
            )
            if not reason and said[Kind.MADE_UP] and judges_content(command.text, output):
                reason = f"it needs {said[Kind.MADE_UP][-1]}"
        if reason:
            raise CannotRun(f"line {ran.outcome.line or command.line}: {reason}")

    def why_not_the_pages(self, failure: Failure, terminal: Terminal) -> str | None:
        if failure.rule != "server-exited" or not failure.command:
            return None
        shell, catalog = self._route.shell, self._catalog
        return what_is_missing(failure.command, failure.message, terminal, shell, catalog)

    def output_fault(self, shown: str, printed: list[str], fault: str) -> str | None:
        return name_fault(shown, printed) if self._output_is_made_up else fault

    def tree_faults(self, shown: Entry, folder: Path) -> Iterator[Line]:
        if self._result.stand_ins:
            return partial_tree_faults(shown, folder)
        return super().tree_faults(shown, folder)

    def speculation_watch(self, page: Page, catalog: Catalog) -> SpeculationWatch:
        return DrafterWatch(page, catalog)


def _wait_for_stand_ins() -> None:
    """Until each has ended or listens, so that no result depends on who wins a race."""
    time.sleep(HANDOVER_SECONDS)
    deadline = time.monotonic() + STARTUP_SECONDS
    while any(map(_is_starting, psutil.process_iter())) and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_starting(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        is_stand_in = any("standins.programs" in word for word in process.cmdline()[:5])
        return is_stand_in and not ports.ports_of(process)
    return False
