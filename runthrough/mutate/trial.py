"""Tries mutants: `check` first, and `run` only for those that get past it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from runthrough.check.checking import check_page
from runthrough.configuration import Configuration
from runthrough.findings import Finding, Severity, new_findings
from runthrough.mutate.mutant import Mutant
from runthrough.pages import Page, parse_page
from runthrough.plan.routes import Route, Walkthrough
from runthrough.run.options import Options
from runthrough.run.results import RouteResult, Status

# A mutant may wait for a server that never comes. It gets this much longer than the sound page.
TIME_FACTOR, GRACE_SECONDS = 2, 15


@dataclass(frozen=True, slots=True)
class Outcome:
    page: Page
    mutant: Mutant
    caught_by: str | None = None  # "check" or "run"
    detail: str = ""  # what caught it, or why it could not be run
    was_run: bool = False


class Trial:
    """This holds one page, and what `check` and `run` say of it before any fault is planted."""

    def __init__(
        self, page: Page, configuration: Configuration, options: Options | None = None
    ) -> None:
        self.page = page
        self.catalog, self.rules = configuration.catalog, configuration.rules_for(page.path)
        self.configuration, self.options = configuration, options or Options()
        self.known_errors = self._errors(page)
        self.time_limits: dict[str, float] = {}
        self.reasons: dict[str, str] = {}

    def mutated(self, mutant: Mutant) -> Page:
        return parse_page(mutant.text(self.page), self.page.path)

    def check(self, mutant: Mutant) -> Outcome:
        """Only an error counts: a warning would not stop a build."""
        for finding in new_findings(self.known_errors, self._errors(self.mutated(mutant))):
            return Outcome(self.page, mutant, "check", f"{finding.rule}: {finding.message}")
        return Outcome(self.page, mutant)

    def _errors(self, page: Page) -> list[Finding]:
        findings = check_page(page, self.catalog, self.rules).findings
        return [finding for finding in findings if finding.severity is Severity.ERROR]

    def run(self, mutant: Mutant, chosen: Collection[str]) -> Outcome:
        """Runs the routes that pass through the change, until one fails."""
        mutated = self.mutated(mutant)
        routes = {route.name: route for route in Walkthrough(mutated).systems}
        was_run, reason = False, "no chosen route passes through it"
        for sound in self._routes_through(mutant):
            if sound.name not in routes or (chosen and sound.name not in chosen):
                continue
            if not self._passes(sound):
                reason = self.reasons[sound.name]
                continue
            result = self._run(mutated, routes[sound.name], self.time_limits[sound.name])
            if result.failure:
                detail = f"{sound.name}, {result.reason}"
                return Outcome(self.page, mutant, "run", detail, was_run=True)
            if result.is_prevented:
                reason = f"{sound.name}, {result.reason}"
                continue
            was_run = True
            if not self._is_in_commands(mutant):
                break  # Python, output and prose fare the same on every route
        return Outcome(self.page, mutant, None, "" if was_run else reason, was_run)

    def _run(self, page: Page, route: Route, timeout: float | None = None) -> RouteResult:
        from runthrough.run.route import run_route  # `--static` has no need of the runner

        options = self.options.with_settings(self.configuration)
        return run_route(page, route, replace(options, timeout=timeout or options.timeout))

    def _is_in_commands(self, mutant: Mutant) -> bool:
        return any(block.is_commands and mutant.touches(block) for block in self.page.blocks)

    def _routes_through(self, mutant: Mutant) -> list[Route]:
        routes = Walkthrough(self.page).systems
        return [route for route in routes if any(map(mutant.touches, route.blocks))] or routes

    def _passes(self, route: Route) -> bool:
        """A failure proves nothing on a route that fails without the fault."""
        if route.name not in self.time_limits and route.name not in self.reasons:
            result = self._run(self.page, route)
            if result.status is Status.PASSED:
                slowest = max(block.seconds for block in result.blocks)
                self.time_limits[route.name] = TIME_FACTOR * slowest + GRACE_SECONDS
            else:
                cause = f"the sound page does not pass on {route.name}: {result.reason}"
                self.reasons[route.name] = cause
        return route.name in self.time_limits
