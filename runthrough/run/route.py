"""Running one route, from a fresh folder to nothing left."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import FrameType

from runthrough.check.analysis import analyse_page
from runthrough.check.steps import build_world
from runthrough.pages import Page, Route
from runthrough.plan.steps import Step
from runthrough.plan.tutorials import Part, around
from runthrough.run import leftovers, resuming
from runthrough.run.availability import why_cannot_run
from runthrough.run.isolation import isolate
from runthrough.run.options import Options, Progress
from runthrough.run.results import (
    BlockResult,
    CannotRun,
    Failure,
    RouteResult,
    Status,
    worst_of,
)
from runthrough.run.sandbox.start import require_sandbox
from runthrough.run.selection import same_route_on
from runthrough.run.servers import ports
from runthrough.run.session import Session
from runthrough.run.stand_ins.route import StandIns, require_extra
from runthrough.run.steps import AFTER_A_SKIP, StepRunner, idle_directives
from runthrough.run.unset_variables import UnsetVariables
from runthrough.run.workspace import Workspace

_STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def run_route(
    page: Page,
    route: Route,
    options: Options | None = None,
    progress: Progress | None = None,
) -> RouteResult:
    """A route that has not yet taken its alternatives is run with each of them."""
    options, progress = options or Options(), progress or Progress()
    if route.taken is None:
        routes = analyse_page(page, options.catalog).routes_within(route)
        return worst_of(run_route(page, each, options, progress) for each in routes)
    if not options.on_host:
        require_sandbox()
    if options.stand_ins:
        require_extra()
    steps = list(route.all_steps)
    blocks = [BlockResult(step.block.line, options.secrets.mask(step.summary)) for step in steps]
    result = RouteResult(page.path.as_posix(), route.name, blocks, alternatives=route.alternatives)
    result.spans = {n: page.place(page.span_of_line(n)) for n in range(1, len(page.lines) + 1)}
    progress.route_started(result)
    if problems := [*page.problems, *idle_directives(steps)]:
        result.failures.append(Failure("directive", *problems[0]))
    elif all(step.block.directive("skip") for step in steps if step.is_run):
        for step, block in zip(steps, blocks, strict=True):
            block.status = Status.SKIPPED
            block.reason = step.argument("skip") or step.why_passed_over or AFTER_A_SKIP
    elif reason := why_cannot_run(route):
        result.reason, result.is_prevented = reason, True
    else:
        _run_in_fresh_workspace(page, route, steps, result, options, progress)
    _conclude(result, steps)
    result.blocks += _for_no_route(page, options)
    progress.route_finished(result)
    return result


def _run_in_fresh_workspace(
    page: Page,
    route: Route,
    steps: list[Step],
    result: RouteResult,
    options: Options,
    progress: Progress,
) -> None:
    pages = options.around or around(page)
    before, after = (
        [_Visit(part, same_route_on(part.page, route, options.catalog), options) for part in parts]
        for parts in (() if options.from_line else pages.before, pages.after)
    )
    own = _Visit(Part("", page), route, options, result.blocks)
    result.blocks = [block for visit in (*before, own, *after) for block in visit.blocks]
    if missing := next((visit.part.page.path for visit in before + after if not visit.route), None):
        result.reason, result.is_prevented = f"{missing} has no {route.name} route", True
        return
    shells = {shell for visit in before + after if visit.route for shell in visit.route.shells}
    until = options.until_line
    due = [step for step in steps if until is None or step.block.line <= until]
    named = ports.ports_in(due, options.values.fill)
    earlier = ports.ports_in((step for each in before for step in each.steps), options.values.fill)
    named |= dict.fromkeys(earlier.keys() - named, 1)
    with _cleaning_up() as stack:
        reservation = stack.enter_context(ports.reserved(named, progress.waiting_for_port))
        started = time.monotonic()
        leftovers.sweep()
        root, kept = resuming.latest_kept(page, route) if options.from_line else (None, {})
        text = "".join(visit.text for visit in (*before, own, *after))
        workspace = Workspace(options.keep, root, kept.get("id", ""), text)
        stack.callback(workspace.close)
        given = {**options.values.variables, **reservation}
        try:
            spawner = isolate(workspace, text, options, stack)
            workspace.environment |= given
            stand_ins = None
            if options.stand_ins:
                stand_ins = StandIns(workspace, route, result, options.values.variables, stack)
            session = Session(
                workspace, spawner, route, options.shared_ports, stack, shells, options.secrets.mask
            )
            session.resume(kept.get("shells", {}), given)
        except OSError as error:
            result.reason, result.is_prevented = f"its shell could not be set up: {error}", True
            return
        result.ran_with, result.is_sandboxed = session.describe_shells(), not options.on_host
        unset = UnsetVariables(page, route, replace(options, around=pages))
        with _noting_the_end(result, options):
            session.check_ports(named)
            for visit in (*before, own):
                visit.make(session, unset, result, progress, stand_ins)
        for visit in after if session.jobs and not options.keep else ():
            session.forget_background()
            with _noting_the_end(result, options):
                visit.make(session, unset, result, progress, stand_ins)
        result.seconds = time.monotonic() - started
        if options.keep and not stand_ins:  # A real run must not go on from stand-ins.
            resuming.note_kept(workspace, page, route, session.last_jobs())
        if options.keep:
            progress.hold(workspace.folder, sorted(s.port for s in session.servers.running()))


class _Visit:
    """One page's turn in the session."""

    def __init__(
        self,
        part: Part,
        route: Route | None,
        options: Options,
        blocks: list[BlockResult] | None = None,
    ) -> None:
        self.part, self.route = part, route
        self.steps = list(route.all_steps) if route else []
        self.text = "\n".join([part.page.text, *(step.block.text for step in self.steps)])
        whole = replace(options, until_line=None, from_line=None, updatable=())
        self._options = whole if part.role else options
        path, mask = part.page.path.as_posix(), options.secrets.mask
        self.blocks = blocks or [
            BlockResult(step.block.line, f"({part.role} {path}) {mask(step.summary)}", page=path)
            for step in self.steps
        ]

    def make(
        self,
        session: Session,
        unset: UnsetVariables,
        result: RouteResult,
        progress: Progress,
        stand_ins: StandIns | None,
    ) -> None:
        assert self.route
        page, warned = self.part.page, len(result.warnings)
        world = build_world(page, self.route, self._options.catalog)
        if stand_ins:
            stand_ins.begin_page(world)
        servers = world.servers
        session.described = {s.line: s.invocation.description for s in servers if s.invocation}
        try:
            if problems := [*page.problems, *idle_directives(self.steps)]:
                raise Failure("directive", *problems[0])
            runner = StepRunner(page, session, unset, result, self._options, progress, stand_ins)
            runner.through(self.steps, self.blocks, is_last=not self.part.role)
        except Failure as failure:
            failure.page = failure.page or page.path.as_posix()
            raise
        finally:
            if self.part.role:  # they would name lines of the wrong page
                del result.warnings[warned:]


@contextmanager
def _noting_the_end(result: RouteResult, options: Options) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if failure.page not in ("", result.path):
            failure.message = f"{failure.page}:{failure.line}: {failure.message}"
            failure.line, failure.related_lines = 1, ()
        result.failures.append(failure)
    except CannotRun as reason:
        result.reason, result.is_prevented = options.secrets.mask(str(reason)), not result.failure


def _for_no_route(page: Page, options: Options) -> list[BlockResult]:
    """Such as those in a tab for macOS, which no other report would mention."""
    systems = analyse_page(page, options.catalog).walkthrough.systems
    seen = {block for route in systems for block in route.blocks}
    reason = "it is for a system that has no route"
    others = (block for block in page.blocks if block not in seen)
    return [BlockResult(b.line, f"({b.language})", Status.SKIPPED, reason=reason) for b in others]


def _conclude(result: RouteResult, steps: list[Step]) -> None:
    own = [block for block in result.blocks if not block.page]
    if failure := result.failure:
        result.status = Status.FAILED
        result.reason = f"{result.place(failure.line).name}: {failure.message}"
        for step, block in zip(steps, own, strict=True):
            # A later command may bring the fault of an earlier one to light.
            is_here = failure.page in ("", result.path)
            if is_here and step.block.line <= failure.line <= step.block.end_line:
                block.status, block.reason = Status.FAILED, failure.message
    elif any(block.status is Status.PASSED for block in own) and not result.is_prevented:
        result.status = Status.PASSED
    elif not result.reason:
        ran = (block for step, block in zip(steps, own, strict=True) if step.is_run)
        reasons = (block.reason for block in ran if block.status is Status.SKIPPED)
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
