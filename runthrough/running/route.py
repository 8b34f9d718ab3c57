"""Running one route, from a fresh folder to nothing left."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

from runthrough.pages import Page, Route
from runthrough.running import ports
from runthrough.running.backend import Backend
from runthrough.running.options import Options, Progress
from runthrough.running.results import (
    BlockResult,
    CannotRun,
    Failure,
    RouteResult,
    Status,
    worst_of,
)
from runthrough.running.session import Session
from runthrough.running.steps import AFTER_A_SKIP, StepRunner
from runthrough.running.workspace import Workspace
from runthrough.simulation.analysis import analyse_page
from runthrough.simulation.steps import build_world
from runthrough.walkthrough.steps import Step

_STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def run_route(
    page: Page,
    route: Route,
    options: Options | None = None,
    progress: Progress | None = None,
    backend: Backend | None = None,
) -> RouteResult:
    """A route that has not yet taken its alternatives is run with each of them."""
    options, progress, backend = options or Options(), progress or Progress(), backend or Backend()
    if route.taken is None:
        routes = analyse_page(page, options.catalog).routes_within(route)
        return worst_of(run_route(page, each, options, progress, backend) for each in routes)
    steps = route.plan
    blocks = [BlockResult(step.block.line, options.secrets.mask(step.summary)) for step in steps]
    result = RouteResult(page.path.as_posix(), route.name, blocks, alternatives=route.alternatives)
    result.spans = {n: page.place(page.span_of_line(n)) for n in range(1, len(page.lines) + 1)}
    progress.route_started(result)
    if page.problems:
        result.failure = Failure("directive", *page.problems[0])
    elif all(step.block.directive("skip") for step in steps if step.is_run):
        for step, block in zip(steps, blocks, strict=True):
            block.status, block.reason = Status.SKIPPED, step.argument("skip") or AFTER_A_SKIP
    elif reason := backend.why_cannot_run(route):
        result.reason, result.is_prevented = reason, True
    else:
        _run_in_fresh_workspace(page, route, steps, result, options, progress, backend)
    _conclude(result, steps)
    progress.route_finished(result)
    return result


def _run_in_fresh_workspace(
    page: Page,
    route: Route,
    steps: list[Step],
    result: RouteResult,
    options: Options,
    progress: Progress,
    backend: Backend,
) -> None:
    servers = build_world(page, route, options.catalog).servers
    described = {s.line: s.invocation.description for s in servers if s.invocation}
    with _cleaning_up() as stack:
        reservation = stack.enter_context(
            ports.reserved(ports.ports_in(steps), progress.waiting_for_port)
        )
        started = time.monotonic()
        workspace = Workspace()
        workspace.environment |= reservation
        if not options.keep:
            stack.callback(workspace.remove)
        try:
            backend.set_up(workspace, result, stack)
            session = Session(workspace, route, options.shared_ports, described, stack)
        except OSError as error:
            result.reason, result.is_prevented = f"its shell could not be set up: {error}", True
            return
        result.ran_with = session.shell.description
        try:
            StepRunner(page, session, result, options, progress, backend).through(steps)
        except Failure as failure:
            result.failure = failure
        except CannotRun as reason:
            result.reason, result.is_prevented = options.secrets.mask(str(reason)), True
        result.seconds = time.monotonic() - started
        if options.keep:
            progress.hold(workspace.folder, sorted(s.port for s in session.servers.running()))


def _conclude(result: RouteResult, steps: list[Step]) -> None:
    if failure := result.failure:
        result.status, result.reason = (
            Status.FAILED,
            f"{result.place(failure.line).name}: {failure.message}",
        )
        for step, block in zip(steps, result.blocks, strict=True):
            # A later command may bring the fault of an earlier one to light.
            if step.block.line <= failure.line <= step.block.end_line:
                block.status, block.reason = Status.FAILED, failure.message
    elif result.count(Status.PASSED) and not result.is_prevented:
        result.status = Status.PASSED
    elif not result.reason:
        reasons = (block.reason for block in result.blocks if block.status is Status.SKIPPED)
        result.reason = next((f"every block is skipped: {why}" for why in reasons), "no block ran")


@contextmanager
def _cleaning_up() -> Iterator[ExitStack]:
    """A stack that closes on any request to stop, and that a second one cannot cut short."""
    requests: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        requests.append(number)
        if len(requests) == 1 and not is_closing:
            raise KeyboardInterrupt

    is_closing = False
    with _handling_stop_signals(stop), ExitStack() as stack:
        try:
            yield stack
        finally:
            is_closing = True
    if requests:
        raise KeyboardInterrupt


@contextmanager
def _handling_stop_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    can_handle = threading.current_thread() is threading.main_thread()
    # `nohup` asks, by ignoring SIGHUP, that the run outlive its terminal.
    numbers = [n for n in _STOP_SIGNALS if can_handle and signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
