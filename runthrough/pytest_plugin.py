"""With `--runthrough`, pytest collects pages, and each route is a test.

pytest imports this module on every start, so each function imports what it needs.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from runthrough.errors import UsageError

if TYPE_CHECKING:
    from runthrough.configuration import Configuration
    from runthrough.pages import Page
    from runthrough.plan.routes import Route
    from runthrough.run.options import Options, Progress
    from runthrough.run.results import RouteResult

# A result travels as a property of the test's report, which pytest-xdist brings back from workers.
_PROPERTY = "runthrough"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("runthrough")
    group.addoption(
        "--runthrough", action="store_true", help="collect pages, one test for each route"
    )
    group.addoption(
        "--runthrough-strict",
        action="store_true",
        help="fail on a warning, and on a block that is skipped though no directive says so",
    )
    group.addoption(
        "--runthrough-on-host",
        action="store_true",
        help="run without the sandbox, so that a page can change whatever you can",
    )
    group.addoption(
        "--runthrough-stand-ins",
        action="store_true",
        help="run the real programs on tiny stand-ins for the hub's models",
    )
    group.addoption(
        "--runthrough-require",
        action="append",
        default=[],
        metavar="ROUTE",
        help="fail, rather than skip, if this route (or `all`) cannot run here",
    )
    group.addoption(
        "--runthrough-report",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="write runthrough's own report: JSON (FILE.json) or JUnit (FILE.xml)",
    )


def pytest_configure(config: pytest.Config) -> None:
    for name in config.option.runthrough_require:
        from runthrough.plan.labels import ROUTE_SHELLS

        if name not in (known := ["all", *ROUTE_SHELLS]):
            raise pytest.UsageError(f"--runthrough-require {name}: choose from {', '.join(known)}")
    if config.option.runthrough:
        _runs_on_host(config)
    if config.option.runthrough_stand_ins:
        from runthrough.run.stand_ins.route import require_extra

        try:
            require_extra("--runthrough-stand-ins")
        except UsageError as error:
            raise pytest.UsageError(str(error)) from error
    for path in config.option.runthrough_report:
        from runthrough.reports.run_files import why_not_writable

        if reason := why_not_writable(path):
            raise pytest.UsageError(f"--runthrough-report {path}: {reason}")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collects the pages that `runthrough run` would take from the same arguments."""
    if not parent.config.option.runthrough:
        return None
    from runthrough.pages.formats import MARKDOWN, format_of
    from runthrough.repository import ignored_under

    if (page_format := format_of(file_path)) is None:
        return None
    settings = _settings_of(file_path)
    if settings.excludes(file_path):
        return None
    is_named = parent.session.isinitpath
    if not is_named(file_path):
        searched = next(filter(is_named, file_path.parents), file_path.parent)
        is_searched_for = page_format in (MARKDOWN, *settings.run_formats)
        if not is_searched_for or ignored_under(searched)(file_path, False):
            return None
    return PageFile.from_parent(parent, path=file_path)


class PageFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from runthrough.pages import read_page

        is_nearby = self.path.is_relative_to(Path.cwd())
        try:
            page = read_page(self.path.relative_to(Path.cwd()) if is_nearby else self.path)
        except UsageError as error:
            raise self.CollectError(str(error)) from error
        for route in _routes_of(page):
            yield RouteItem.from_parent(self, name=route.title, page=page, route=route)


class RouteItem(pytest.Item):
    def __init__(self, *, page: Page, route: Route, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._page, self._route = page, route

    def runtest(self) -> None:
        _run_as_test(self, self._page, [self._route])

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self._page.path} [{self.name}]"


@pytest.fixture
def run_page_route(
    request: pytest.FixtureRequest,
) -> Callable[[Page | Path | str, Route | str], RouteResult]:
    """Runs a route in a test of your own, as in `run_page_route("README.md", "linux")`.

    The test fails or is skipped if the route is. A name covers each of the route's alternatives.
    """
    from runthrough.pages import Page, read_page

    def run(page: Page | Path | str, route: Route | str) -> RouteResult:
        if not isinstance(page, Page):
            page = read_page(Path(page))
        routes = _routes_named(page, route) if isinstance(route, str) else [route]
        return _run_as_test(request.node, page, routes)

    return run


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    reports = [report for reports in terminalreporter.stats.values() for report in reports]
    calls = [report for report in reports if getattr(report, "when", "") == "call"]
    records = [value for call in calls for name, value in call.user_properties if name == _PROPERTY]
    if not records:
        return
    from runthrough.reports.console import new_console
    from runthrough.reports.run_files import write_report
    from runthrough.reports.run_summary import print_summary
    from runthrough.run.records import from_record

    routes = sorted((from_record(json.loads(each)) for each in records), key=lambda r: r.path)
    terminalreporter.section("routes")
    terminalreporter.flush()
    print_summary(new_console(), routes, config.option.runthrough_require)
    for path in config.option.runthrough_report:
        write_report(path, routes, config.option.runthrough_require)


def _settings_of(path: Path) -> Configuration:
    from runthrough.configuration import Configurations

    return Configurations().of(path)


def _routes_of(page: Page) -> list[Route]:
    from runthrough.run.batch.selection import runnable_routes

    return runnable_routes(page, _settings_of(page.path).catalog)


def _routes_named(page: Page, name: str) -> list[Route]:
    routes = _routes_of(page)
    if named := [route for route in routes if name in (route.name, route.title)]:
        return named
    known = "; ".join(route.title for route in routes) or "none"
    pytest.fail(f"{page.path} has no route `{name}`. Its routes: {known}", pytrace=False)


def _runs_on_host(config: pytest.Config) -> bool:
    """Stops pytest if the pages need a sandbox, and this machine has none."""
    from runthrough.run.options import on_host_by_default
    from runthrough.run.sandbox.start import require_sandbox

    if config.option.runthrough_on_host or on_host_by_default():
        return True
    try:
        require_sandbox("--runthrough-on-host")
    except UsageError as error:
        pytest.exit(str(error), returncode=2)
    return False


def options_for(config: pytest.Config, page: Page) -> Options:
    from runthrough.run.options import Options

    return Options(
        strict=config.option.runthrough_strict,
        on_host=_runs_on_host(config),
        stand_ins=config.option.runthrough_stand_ins,
    ).with_settings(_settings_of(page.path))


def progress_for(config: pytest.Config) -> Progress:
    from runthrough.reports.console import new_console
    from runthrough.reports.run_progress import TerminalProgress
    from runthrough.run.options import Progress

    return TerminalProgress(new_console()) if config.option.capture == "no" else Progress()


def conclude_test(item: pytest.Item, results: list[RouteResult]) -> None:
    """Adds the results to the report, and fails or skips the test with them."""
    from runthrough.reports.run_text import describe_failures
    from runthrough.run.records import to_record
    from runthrough.run.results import Status

    item.user_properties += [(_PROPERTY, json.dumps(to_record(result))) for result in results]
    required = item.config.option.runthrough_require
    if failed := [each for each in results if each.failed_or_missing(required)]:
        pytest.fail("\n\n".join(map(describe_failures, failed)), pytrace=False)
    for result in results:
        if result.status is Status.NOT_RUN:
            pytest.skip(f"{result.path} [{result.title}]: {result.reason}")


def _run_as_test(item: pytest.Item, page: Page, routes: list[Route]) -> RouteResult:
    """Returns the first route's result, if all of them passed."""
    from runthrough.run.route import run_route

    options, progress = options_for(item.config, page), progress_for(item.config)
    results = [run_route(page, route, options, progress) for route in routes]
    conclude_test(item, results)
    return results[0]
