"""A run, as it goes and when it is over, for a person at a terminal or reading a CI log."""

import io
import re
import sys
import time
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from runthrough.run.options import Progress
from runthrough.run.results import BlockResult, Failure, RouteResult, Status

HEARTBEAT_SECONDS = 30
EVIDENCE_LINES = 40

_MARKS = {
    Status.PASSED: ("ok  ", "green"),
    Status.FAILED: ("FAIL", "bold red"),
    Status.SKIPPED: ("skip", "yellow"),
    Status.NOT_RUN: ("--  ", "yellow"),
}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def new_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if isinstance(console.file, io.TextIOWrapper):  # a pipe on Windows cannot take all of Unicode
        console.file.reconfigure(errors="replace")
    if not console.is_terminal:
        console.width = 120
    return console


class TerminalProgress(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: Live | None = None
        self._title = ""
        self._last_word = 0.0

    def route_started(self, route: RouteResult) -> None:
        self._console.print()
        self._console.print(_text(f"{route.path} [{route.title}]", "bold"), soft_wrap=True)

    def waiting_for_port(self, port: int) -> None:
        self._say(_text(f"  waiting for another route to finish with port {port}", "yellow"))

    def block_started(self, block: BlockResult) -> None:
        self._title = f"{block.line:>4}  {block.summary}"
        self._last_word = time.monotonic()
        if self._console.is_interactive:
            self._live = Live(self._spinner(""), console=self._console, transient=True)
            self._live.start()

    def block_running(self, latest_output: str) -> None:
        if self._live:
            self._live.update(self._spinner(latest_output))
        elif time.monotonic() - self._last_word > HEARTBEAT_SECONDS:
            self._last_word = time.monotonic()
            self._say(_text(f"  ...  {self._title[:46]:<46}  {latest_output}", "dim"))

    def block_finished(self, block: BlockResult) -> None:
        if self._live:
            self._live.stop()
            self._live = None
        detail = _text(block.reason or block.summary)
        detail.truncate(self._console.width - 24, overflow="ellipsis")
        took = f"  {block.seconds:.1f} s" if block.seconds >= 0.05 and not block.reason else ""
        self._say(
            Text.assemble("  ", _MARKS[block.status], f" {block.line:>4}  ", detail, (took, "dim"))
        )

    def route_finished(self, route: RouteResult) -> None:
        for warning in route.warnings:
            self._console.print(
                _text(f"  warning: {warning.span.name}: {warning.message}", "yellow")
            )
        for line in describe_stand_ins(route):
            self._console.print(_text(f"  {line}", "cyan"), soft_wrap=True)
        if route.failure:
            self._console.print()
            self._console.print(_text(describe_failure(route)), soft_wrap=True)
        elif route.status is Status.NOT_RUN:
            self._console.print(_text(f"  not run: {route.reason}", "yellow"), soft_wrap=True)
        elif route.updates:
            lines = ", ".join(route.place(line).name for line in route.updates)
            self._console.print(_text(f"  updating the output shown at {lines}", "cyan"))

    def hold(self, folder: Path, ports: list[int]) -> None:
        self._console.print(_text(f"  The folder is kept: {folder}", "cyan"), soft_wrap=True)
        if ports:
            addresses = ", ".join(f"127.0.0.1:{port}" for port in ports)
            self._console.print(_text(f"  Serving on {addresses}. Press Enter to stop.", "cyan"))
            sys.stdin.readline()

    def _spinner(self, latest_output: str) -> Spinner:
        text = Text.assemble("     ", _text(self._title[:52]), "  ", _text(latest_output, "dim"))
        text.truncate(self._console.width - 3, overflow="ellipsis")
        return Spinner("line", text)

    def _say(self, line: Text) -> None:
        self._console.print(line, no_wrap=True, overflow="ellipsis")


def describe_stand_ins(route: RouteResult) -> list[str]:
    """Returns a line for each override, and one that names the models."""
    lines = [
        f"{route.place(each.line).name}: `{each.written}` was replaced by `{each.used}`"
        for each in route.overrides
    ]
    if route.stand_ins and route.status is not Status.NOT_RUN:
        lines.append(f"{_result(route)}: {', '.join(route.stand_ins)}")
    return lines


def describe_failure(route: RouteResult) -> str:
    """The page line, the cause, the command, its output and the servers' logs."""
    failure: Failure | None = route.failure
    if failure is None:
        return f"{route.path}: the {route.title} route was not run: {route.reason}"
    place = route.place(failure.line).after(route.path)
    parts = [f"{place}: error [{failure.rule}] {route.title}: {failure.message}"]
    logs = {f"log of {source}": log for source, log in failure.logs.items()}
    for title, text in {"command": failure.command, "output": failure.output, **logs}.items():
        if lines := text.strip("\n").splitlines():
            cut = f" (last {EVIDENCE_LINES} lines)" if len(lines) > EVIDENCE_LINES else ""
            parts += [f"  {title}{cut}:", *(f"    | {line}" for line in lines[-EVIDENCE_LINES:])]
    return "\n".join(parts)


def print_summary(
    console: Console, routes: Sequence[RouteResult], required: Collection[str]
) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("Page", "Route", "Result", "Blocks", "Time", "Tokens a step", "Ran with"):
        table.add_column(heading, overflow="fold")
    for route in routes:
        skipped = route.count(Status.SKIPPED)
        table.add_row(
            _text(route.path),
            _text(route.title),
            Text(_result(route), _MARKS[route.status][1]),
            f"{route.count(Status.PASSED)}" + (f", {skipped} skipped" if skipped else ""),
            f"{route.seconds:.0f} s",
            ", ".join(f"{s.tokens_per_step:.2f}" if s.steps else "?" for s in route.speculation),
            route.where,
        )
    console.print()
    if routes:
        console.print(table)
        console.print()
    for route in routes:
        if _outcome(route) in (Status.FAILED, Status.NOT_RUN):
            is_error = route.failed_or_missing(required)
            verb = "failed" if route.failure else "required, but not run" if is_error else "not run"
            line = f"{route.path} [{route.title}] {verb}: {route.reason}"
            console.print(_text(line, "red" if is_error else "yellow"), soft_wrap=True)
    counts = Counter(map(_outcome, routes))
    skipped = sum(route.count(Status.SKIPPED) for route in routes)
    by_pages = f", {counts[Status.SKIPPED]} skipped by the page" if counts[Status.SKIPPED] else ""
    stood_in = sum(route.status is Status.PASSED and bool(route.stand_ins) for route in routes)
    passed = f"{counts[Status.PASSED] - stood_in} passed"
    if stood_in:
        really = f"{passed}, " if stood_in < counts[Status.PASSED] else ""
        passed = f"{really}{stood_in} passed with stand-ins"
    console.print(
        f"Routes: {passed}, {counts[Status.FAILED]} failed, "
        f"{counts[Status.NOT_RUN]} not run{by_pages}. Blocks skipped: {skipped}.",
        style="bold",
    )


def _result(route: RouteResult) -> str:
    has_run = route.status is not Status.NOT_RUN
    return f"{route.status} with stand-ins" if route.stand_ins and has_run else _outcome(route)


def _outcome(route: RouteResult) -> Status:
    """Tells a route that its page skips from one that this machine could not run."""
    is_skipped = route.status is Status.NOT_RUN and not route.is_prevented
    return Status.SKIPPED if is_skipped else route.status


def _text(words: str, style: str = "") -> Text:
    """A page's words and a program's output are shown, and do not steer the terminal."""
    return Text(_CONTROL_CHARACTERS.sub("?", words), style)
