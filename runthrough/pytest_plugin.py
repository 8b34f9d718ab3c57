"""Pages as pytest tests, one for each route. Nothing is collected without `--runthrough`.

pytest imports this module on every start, so it imports the runner only when that is needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from runthrough.pages import Page, Route
    from runthrough.run.results import RouteResult

# Results travel as a property of the test's report, which pytest-xdist brings back from workers.
_PROPERTY = "runthrough"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("runthrough")
    group.addoption(
        "--runthrough", action="store_true", help="collect pages, one test for each route"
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
    for name in config.getoption("runthrough_require"):
        from runthrough.pages import ROUTE_SHELLS

        if name not in (known := ["all", *ROUTE_SHELLS]):
            raise pytest.UsageError(f"--runthrough-require {name}: choose from {', '.join(known)}")
    if config.getoption("runthrough"):
        _runs_on_host(config)
    if config.getoption("runthrough_stand_ins"):
        from runthrough.errors import UsageError
        from runthrough.run.stand_ins.route import require_extra

        try:
            require_extra("--runthrough-stand-ins")
        except UsageError as error:
            raise pytest.UsageError(str(error)) from error
    for path in config.getoption("runthrough_report"):
        from runthrough.reports.routes import why_not_a_report

        if reason := why_not_a_report(path):
            raise pytest.UsageError(f"--runthrough-report {path}: {reason}")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not parent.config.getoption("runthrough"):
        return None
    from runthrough.configuration import Configurations
    from runthrough.pages.formats import MARKDOWN, format_of
    from runthrough.pages.gitignore import GitIgnore

    if (own := format_of(file_path)) is None:
        return None
    if (settings := Configurations().of(file_path)).excludes(file_path):
        return None
    is_named = parent.session.isinitpath
    if not is_named(file_path):
        searched = next(filter(is_named, file_path.parents), file_path.parent)
        if GitIgnore(searched).covers(file_path):
            return None
        if own is not MARKDOWN and own not in settings.run_formats:
            return None
    return PageFile.from_parent(parent, path=file_path)


class PageFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from runthrough.configuration import Configurations
        from runthrough.pages import PageError, read_page
        from runthrough.run.selection import runnable_routes

        start = self.config.invocation_params.dir
        is_nearby = self.path.is_relative_to(start) and start == Path.cwd()
        try:
            page = read_page(self.path.relative_to(start) if is_nearby else self.path)
        except PageError as error:
            raise self.CollectError(str(error)) from error
        for route in runnable_routes(page, Configurations().of(page.path).catalog):
            yield RouteItem.from_parent(self, name=route.title, page=page, route=route)


class RouteItem(pytest.Item):
    def __init__(self, *, page: Page, route: Route, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._page, self._route = page, route

    def runtest(self) -> None:
        _run_as_test(self, self._page, self._route)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self._page.path} [{self.name}]"


@pytest.fixture
def run_page_route(request: pytest.FixtureRequest) -> Callable[[Page, Route], RouteResult]:
    """Runs a route within a test of your own, which fails or is skipped if the route is."""
    return partial(_run_as_test, request.node)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    reports = [report for reports in terminalreporter.stats.values() for report in reports]
    calls = [report for report in reports if getattr(report, "when", "") == "call"]
    documents = [text for call in calls for name, text in call.user_properties if name == _PROPERTY]
    if not documents:
        return
    from runthrough.reports.routes import write_report
    from runthrough.reports.routes_data import from_json
    from runthrough.reports.routes_terminal import new_console, print_summary

    routes = [route for document in documents for route in from_json(document)]
    routes.sort(key=lambda route: route.path)
    required = config.getoption("runthrough_require")
    terminalreporter.section("routes")
    terminalreporter.flush()
    print_summary(new_console(), routes, required)
    for path in config.getoption("runthrough_report"):
        write_report(path, routes, required)


def _runs_on_host(config: pytest.Config) -> bool:
    """Stops the run if that was not asked for, and there is no sandbox."""
    from runthrough.errors import UsageError
    from runthrough.run.options import on_host_by_default
    from runthrough.run.sandbox.start import require_sandbox

    if config.getoption("runthrough_on_host") or on_host_by_default():
        return True
    try:
        require_sandbox("--runthrough-on-host")
    except UsageError as error:
        pytest.exit(str(error), returncode=2)
    return False


def _run_as_test(item: pytest.Item, page: Page, route: Route) -> RouteResult:
    from runthrough.configuration import Configurations
    from runthrough.reports.routes_data import as_json
    from runthrough.reports.routes_terminal import TerminalProgress, describe_failure, new_console
    from runthrough.run.options import Options
    from runthrough.run.results import Status
    from runthrough.run.route import run_route

    is_watched = item.config.getoption("capture") == "no"
    progress = TerminalProgress(new_console()) if is_watched else None
    own, stand_ins = Configurations().of(page.path), item.config.getoption("runthrough_stand_ins")
    options = Options(on_host=_runs_on_host(item.config), stand_ins=stand_ins).with_settings(own)
    result = run_route(page, route, options, progress)
    required = item.config.getoption("runthrough_require")
    item.user_properties.append((_PROPERTY, as_json([result], required)))
    if result.failed_or_missing(required):
        pytest.fail(describe_failure(result), pytrace=False)
    if result.status is Status.NOT_RUN:
        pytest.skip(f"{page.path} [{result.title}]: {result.reason}")
    return result
