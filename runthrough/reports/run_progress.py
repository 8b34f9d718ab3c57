"""While a route runs, each of its blocks gets a line in the terminal or the CI log."""

import sys
import time
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from runthrough.reports.console import styled
from runthrough.reports.run_text import describe_failures, describe_stand_ins, notes_on, title_of
from runthrough.run.options import Progress
from runthrough.run.results import BlockResult, RouteResult, Status

HEARTBEAT_SECONDS = 30

_MARKS = {
    Status.PASSED: ("ok  ", "green"),
    Status.FAILED: ("FAIL", "bold red"),
    Status.SKIPPED: ("skip", "yellow"),
    Status.NOT_RUN: ("--  ", "yellow"),
}
_INDENT_OF_NOTES = " " * 17


class TerminalProgress(Progress):
    _route: RouteResult

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: Live | None = None
        self._finished: set[tuple[str, int]] = set()
        self._title = ""
        self._last_printed_at = 0.0

    def route_started(self, route: RouteResult) -> None:
        self._route, self._finished = route, set()
        self._console.print()
        self._print(f"{route.path} [{route.title}]", "bold")

    def waiting_for_port(self, port: int) -> None:
        self._print(f"  waiting for another route to finish with port {port}", "yellow")

    def block_started(self, block: BlockResult) -> None:
        self._title = title_of(self._route, block)
        self._last_printed_at = time.monotonic()
        if self._console.is_interactive:
            self._live = Live(self._spinner(""), console=self._console, transient=True)
            self._live.start()

    def block_running(self, latest_output: str) -> None:
        if self._live:
            self._live.update(self._spinner(latest_output))
        elif time.monotonic() - self._last_printed_at > HEARTBEAT_SECONDS:
            self._last_printed_at = time.monotonic()
            self._console.print(Text("  ... ") + self._activity(latest_output))

    def block_finished(self, block: BlockResult) -> None:
        if self._live:
            self._live.stop()
            self._live = None
        self._finished.add((block.page, block.line))
        title = styled(title_of(self._route, block))
        title.truncate(self._console.width - 17, overflow="ellipsis")
        took = f"  {block.seconds:.1f} s" if block.seconds >= 0.05 else ""
        self._console.print(Text.assemble("  ", _MARKS[block.status], " ", title, (took, "dim")))
        for note in notes_on(block):
            self._print(_INDENT_OF_NOTES + note, "dim")

    def route_finished(self, route: RouteResult) -> None:
        for block in route.blocks:  # Some had no turn, as when the page skips a whole route.
            if block.status is Status.SKIPPED and (block.page, block.line) not in self._finished:
                self.block_finished(block)
        for warning in route.warnings:
            self._print(f"  warning: {warning.span.name}: {warning.message}", "yellow")
        for line in describe_stand_ins(route):
            self._print(f"  {line}", "cyan")
        if route.failures:
            self._console.print(f"\n{describe_failures(route)}")
        elif route.status is Status.NOT_RUN:
            self._print(f"  not run: {route.reason}", "yellow")
        elif route.updates:
            places = ", ".join(route.place(line).name for line in route.updates)
            self._print(f"  updating the output shown at {places}", "cyan")

    def routes_running(self, titles: list[str]) -> None:
        self._print(f"... running: {'; '.join(titles)}", "dim")

    def hold(self, folder: Path, ports: list[int]) -> None:
        self._print(f"  The folder is kept: {folder}", "cyan")
        if ports:
            addresses = ", ".join(f"127.0.0.1:{port}" for port in ports)
            self._print(f"  Serving on {addresses}. Press Enter to stop.", "cyan")
            sys.stdin.readline()

    def _activity(self, latest_output: str) -> Text:
        text = styled(f" {self._title[:56]}  ") + styled(latest_output, "dim")
        text.truncate(self._console.width - 7, overflow="ellipsis")
        return text

    def _spinner(self, latest_output: str) -> Spinner:
        return Spinner("line", Text("    ") + self._activity(latest_output))

    def _print(self, line: str, style: str) -> None:
        self._console.print(styled(line, style))
