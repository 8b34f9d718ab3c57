"""What a route runs against: this machine's own programs, unless a subclass stands in for them."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from runthrough.pages import Page, Route
from runthrough.pages.model import Line
from runthrough.programs.description import Catalog
from runthrough.running import availability
from runthrough.running.folders import tree_differences
from runthrough.running.isolation import NO_SUDO
from runthrough.running.results import Failure, RouteResult
from runthrough.running.speculation import SpeculationWatch
from runthrough.running.terminals.base import Command, Terminal
from runthrough.running.verdicts import Ran
from runthrough.running.workspace import Workspace
from runthrough.walkthrough.trees import Entry


class Backend:
    lint_fails = True

    def why_cannot_run(self, route: Route) -> str | None:
        return availability.why_cannot_run(route)

    def why_missing(self, need: str) -> str | None:
        return availability.why_missing(need)

    def set_up(self, workspace: Workspace, result: RouteResult, stack: ExitStack) -> None:
        """Before the shell starts."""

    def before_block(self) -> None:
        pass

    def before_command(self, command: Command, terminal: Terminal) -> None:
        pass

    def after_command(self, ran: Ran, terminal: Terminal, output: str) -> None:
        """Before the command is judged. It may raise a Failure, or Prevented."""

    def why_not_the_pages(self, failure: Failure, terminal: Terminal) -> str | None:
        """What this machine lacks, if that is why something failed."""
        return NO_SUDO if NO_SUDO in failure.message else None

    def output_fault(self, shown: str, printed: list[str], fault: str) -> str | None:
        """What is left of a difference from the output shown. It may raise NotCompared."""
        return fault

    def tree_faults(self, shown: Entry, folder: Path) -> Iterator[Line]:
        return tree_differences(shown, folder)

    def speculation_watch(self, page: Page, catalog: Catalog) -> SpeculationWatch:
        return SpeculationWatch(page, catalog)
