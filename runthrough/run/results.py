"""What became of a route and of each of its blocks."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from runthrough.findings import Finding, Severity
from runthrough.pages.spans import Span


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # blocks only
    NOT_RUN = "not-run"

    @property
    def rank(self) -> int:
        """Of two results for one route the worse stands, but any outranks one that did not run."""
        return {Status.PASSED: 1, Status.FAILED: 2}.get(self, 0)


@dataclass(eq=False)
class Failure(Exception):
    """The page did not do what it says."""

    rule: str
    line: int
    message: str
    related_lines: tuple[int, ...] = ()
    command: str = ""
    output: str = ""
    logs: dict[str, str] = field(default_factory=dict)  # by what wrote each
    page: str = ""  # whose command it was, where several pages run as one
    fix: str = ""  # the directive that would settle it, as the page would write it

    def __str__(self) -> str:
        return self.message


class Mismatch(Failure):
    """The page shows other output than the real one. The route goes on."""


class CannotRun(Exception):
    """The next step needs something that is not here. Ends the route, as not run."""


class NeedsMachineNetwork(Exception):
    """The route must start again, outside its own network. Any argument says why it got none."""


class NotCompared(Exception):
    """Nothing here could confirm or refute what a block shows. It counts as skipped."""


@dataclass(slots=True)
class BlockResult:
    line: int
    summary: str
    status: Status = Status.NOT_RUN
    seconds: float = 0.0
    reason: str = ""
    page: str = ""  # if it is not the route's own
    output: str | None = None  # what it printed in its turn; None unless it was run
    fix: str = ""  # the directive that would settle a skip, as the page would write it
    hidden: bool = False  # readers do not see it
    not_probed: str = ""  # why only the last status of one of its commands was seen
    ran: str = ""  # the text that really ran, if `--set` changed it


@dataclass(frozen=True, slots=True)
class Speculation:
    """What a server said about its drafter."""

    port: int
    line: int  # of the command that started the server
    method: str | None  # None where the server does not say
    steps: int
    drafted: int
    accepted: int

    @property
    def tokens_per_step(self) -> float:
        return 1 + self.accepted / self.steps if self.steps else 1.0


@dataclass(frozen=True, slots=True)
class Override:
    """Words of a command that were replaced, in a run with stand-ins."""

    line: int
    written: str
    used: str


@dataclass(slots=True)
class RouteResult:
    path: str
    route: str
    blocks: list[BlockResult]
    status: Status = Status.NOT_RUN
    reason: str = ""
    is_prevented: bool = False  # not run for want of something here, rather than by the page's wish
    ran_with: str = ""
    seconds: float = 0.0
    failures: list[Failure] = field(default_factory=list)  # in the order of their discovery
    warnings: list[Finding] = field(default_factory=list)
    speculation: list[Speculation] = field(default_factory=list)
    updates: dict[int, str] = field(default_factory=dict)  # new text, by a shown output's line
    stand_ins: list[str] = field(default_factory=list)  # the models that they replaced
    overrides: list[Override] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)  # the labels of those that it takes
    spans: dict[int, Span] = field(default_factory=dict)  # of the lines that its findings name
    is_sandboxed: bool = False

    @property
    def failure(self) -> Failure | None:
        """Returns the first failure."""
        return self.failures[0] if self.failures else None

    @property
    def where(self) -> str:
        """Names the shells of a route that ran, and says whether they were in the sandbox."""
        place = "in a sandbox" if self.is_sandboxed else "on the host"
        return self.ran_with and f"{self.ran_with}, {place}"

    @property
    def title(self) -> str:
        return ", ".join([self.route, *self.alternatives])

    @property
    def findings(self) -> list[Finding]:
        errors = (self.finding(f.line, f.rule, f.message, f.related_lines) for f in self.failures)
        return [*self.warnings, *errors]

    def place(self, line: int) -> Span:
        return self.spans.get(line, Span(line, 1, line, 1))

    def finding(
        self,
        line: int,
        rule: str,
        message: str,
        related: tuple[int, ...] = (),
        severity: Severity = Severity.ERROR,
    ) -> Finding:
        span, *others = map(self.place, (line, *related))
        return Finding(self.path, span, rule, severity, message, tuple(others), (self.route,))

    def warn(self, line: int, rule: str, message: str) -> None:
        warning = self.finding(line, rule, message, severity=Severity.WARNING)
        if warning not in self.warnings:
            self.warnings.append(warning)

    def failed_or_missing(self, required: Collection[str]) -> bool:
        """Returns whether it failed, or could not run although `required` names it or "all"."""
        is_in_all = self.route != "macos" or sys.platform == "darwin"
        is_required = self.route in required or ("all" in required and is_in_all)
        return self.status is Status.FAILED or (self.is_prevented and is_required)

    def count(self, status: Status) -> int:
        return sum(block.status is status for block in self.blocks)
