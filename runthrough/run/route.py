"""Running one route, from a fresh folder to nothing left."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from runthrough.check.analysis import analyse_page
from runthrough.check.steps import build_world
from runthrough.pages import Page
from runthrough.pages.formats import as_directive
from runthrough.pages.model import Line
from runthrough.plan.routes import Route
from runthrough.plan.steps import Kind, Step
from runthrough.plan.tutorials import Part, around
from runthrough.run import resuming
from runthrough.run.availability import why_cannot_run
from runthrough.run.batch.selection import same_route_on
from runthrough.run.isolation import leftovers
from runthrough.run.isolation.start import isolate
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.options import Options, Progress
from runthrough.run.results import BlockResult, CannotRun, Failure, RouteResult, Status
from runthrough.run.sandbox.start import require_sandbox
from runthrough.run.servers import ports
from runthrough.run.session import Session
from runthrough.run.skipping import AFTER_A_SKIP
from runthrough.run.stand_ins.route import StandIns, require_extra
from runthrough.run.steps import StepRunner
from runthrough.run.stopping import cleaning_up
from runthrough.run.unset_variables.guard import UnsetVariables

_NEED_A_RUN = ("fails", "http-error", "timeout", "not-a-server", "input")
_NEED_A_STEP = ("stop-servers", "copy", "wait-for")


def run_route(
    page: Page,
    route: Route,
    options: Options | None = None,
    progress: Progress | None = None,
) -> RouteResult:
    options, progress = options or Options(), progress or Progress()
    if not options.on_host:
        require_sandbox()
    if options.stand_ins:
        require_extra()
    own = _Visit(Part("", page), route, options)
    result = RouteResult(own.path, route.name, own.blocks, alternatives=route.alternatives)
    result.spans = {n: page.place(page.span_of_line(n)) for n in range(1, len(page.lines) + 1)}
    progress.route_started(result)
    if problem := own.directive_problem():
        result.failures.append(problem)
    elif all(step.block.directive("skip") for step in own.steps if step.is_run):
        for step, block in zip(own.steps, own.blocks, strict=True):
            block.status = Status.SKIPPED
            block.reason = step.argument("skip") or step.why_passed_over or AFTER_A_SKIP
    elif reason := why_cannot_run(route):
        result.reason, result.is_prevented = reason, True
    else:
        with _noting_the_end(result, options):
            _Run(own, result, progress).carry_out()
    if options.strict or page.is_strict:
        result.failures += _passed_over(own)
    _conclude(result, own)
    result.blocks = [*result.blocks, *_for_no_route(page, options)]
    progress.route_finished(result)
    return result


class _Visit:
    """One page's turn in the session. Only the route's own page has no role."""

    def __init__(self, part: Part, route: Route, options: Options) -> None:
        self.page, self.role, self.route = part.page, part.role, route
        self.path = part.page.path.as_posix()
        self.steps = list(route.all_steps)
        self.text = "\n".join([part.page.text, *(step.block.text for step in self.steps)])
        whole = replace(options, until_line=None, from_line=None, updatable=())
        self.options = whole if part.role else options
        self.blocks = list(map(self._result_for, self.steps))

    def directive_problem(self) -> Failure | None:
        """A directive that could do nothing where it stands would mislead, so it counts too."""
        idle = (
            Line(directive.line, f"`{directive.name}` stands before a block that is not run")
            for step in self.steps
            for directive in step.block.directives
            if _is_idle(directive.name, step)
        )
        problems = [*self.page.problems, *idle]
        return Failure("directive", *problems[0], page=self.path) if problems else None

    def _result_for(self, step: Step) -> BlockResult:
        fill, mask = self.options.values.fill, self.options.secrets.mask
        block = BlockResult(step.block.line, mask(fill(step.summary)), hidden=step.block.is_hidden)
        if (step.is_run or step.writes_file) and fill(step.script) != step.script:
            block.ran = mask(fill(step.script))
        if step.is_passed_over_by_tester:
            block.fix = as_directive(self.page.path, step.remedy or "skip REASON")
        if self.role:
            block.summary, block.page = f"({self.role} {self.path}) {block.summary}", self.path
        return block


class _Run:
    """The route's own page and the pages around it run in one workspace and one session."""

    def __init__(self, own: _Visit, result: RouteResult, progress: Progress) -> None:
        self._own, self._result, self._progress = own, result, progress
        pages = own.options.around or around(own.page)
        self._options = replace(own.options, around=pages)
        self._before = [] if own.options.from_line else list(map(self._visit_to, pages.before))
        self._after = list(map(self._visit_to, pages.after))
        self._visits = [*self._before, own, *self._after]
        self._unset = UnsetVariables(own.page, own.route, self._options)
        self._stand_ins: StandIns | None = None
        result.blocks = [block for visit in self._visits for block in visit.blocks]

    def carry_out(self) -> None:
        options, result, named = self._options, self._result, self._named_ports()
        with cleaning_up() as stack:
            shared = () if options.has_own_network else named
            reserved = stack.enter_context(ports.reserved(shared, self._progress.waiting_for_port))
            started = time.monotonic()
            try:
                session = self._open_session({**options.values.variables, **reserved}, stack)
            except OSError as error:
                raise CannotRun(f"its shell could not be set up: {error}") from error
            result.ran_with, result.is_sandboxed = session.describe_shells(), not options.on_host
            with _noting_the_end(result, options):
                session.check_ports(named)
                for visit in (*self._before, self._own):
                    self._make(visit, session)
            for visit in self._after if session.jobs and not options.keep else ():
                session.background.forget()
                with _noting_the_end(result, options):
                    self._make(visit, session)
            result.seconds = time.monotonic() - started
            if options.keep:
                self._keep(session)

    def _visit_to(self, part: Part) -> _Visit:
        route = same_route_on(part.page, self._own.route, self._options.catalog)
        if route is None:
            raise CannotRun(f"{part.page.path} has no {self._own.route.name} route")
        return _Visit(part, route, self._options)

    def _named_ports(self) -> dict[int, int]:
        """Returns each port that the route uses, with the line that first names it."""
        until, fill = self._options.until_line, self._options.values.fill
        due = (step for step in self._own.steps if until is None or step.block.line <= until)
        earlier = ports.ports_in((step for visit in self._before for step in visit.steps), fill)
        own = ports.ports_in(due, fill)
        return own | dict.fromkeys(earlier.keys() - own, 1)

    def _open_session(self, given: dict[str, str], stack: ExitStack) -> Session:
        options, own = self._options, self._own
        leftovers.sweep()
        root, kept = resuming.latest_kept(own.page, own.route) if options.from_line else (None, {})
        text = "".join(visit.text for visit in self._visits)
        workspace = Workspace(options.keep, root, kept.get("id", ""), text)
        stack.callback(workspace.close)
        spawner = isolate(workspace, text, options, stack)
        workspace.environment |= given
        if options.stand_ins:
            variables = options.values.variables
            self._stand_ins = StandIns(workspace, own.route, self._result, variables, stack)
        shells = [own.route.shell, *(each for visit in self._visits for each in visit.route.shells)]
        session = Session(workspace, spawner, shells, options, stack)
        session.resume(kept.get("shells", {}), given)
        return session

    def _make(self, visit: _Visit, session: Session) -> None:
        if problem := visit.directive_problem():
            raise problem
        world = build_world(visit.page, visit.route, self._options.catalog)
        if self._stand_ins:
            self._stand_ins.begin_page(world)
        session.servers.programs = {
            server.line: server.invocation.program for server in world.servers if server.invocation
        }
        runner = StepRunner(
            visit.page,
            session,
            self._unset,
            self._result,
            visit.options,
            self._progress,
            self._stand_ins,
        )
        warned = len(self._result.warnings)
        try:
            runner.run(visit.steps, visit.blocks, is_last=not visit.role)
        finally:
            if visit.role:  # They would name lines of the wrong page.
                del self._result.warnings[warned:]

    def _keep(self, session: Session) -> None:
        if not self._stand_ins:  # A real run must not go on from stand-ins.
            own = self._own
            resuming.note_kept(session.workspace, own.page, own.route, session.last_jobs())
        open_ports = sorted(server.port for server in session.servers.running())
        self._progress.hold(session.workspace.folder, open_ports)


@contextmanager
def _noting_the_end(result: RouteResult, options: Options) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        result.failures.append(failure)
    except CannotRun as reason:
        result.reason, result.is_prevented = options.secrets.mask(str(reason)), not result.failures


def _is_idle(directive: str, step: Step) -> bool:
    if step.block.directive("skip") or (directive == "timeout" and step.waits):
        return False
    if directive in _NEED_A_RUN:
        return not step.is_run
    return directive in _NEED_A_STEP and bool(step.why_passed_over)


def _passed_over(own: _Visit) -> Iterator[Failure]:
    """In a strict run, the author must say what is to be done with every block."""
    for step, block in zip(own.steps, own.blocks, strict=True):
        if step.is_passed_over_by_tester and block.reason == step.why_passed_over:
            message = f"the block is not tested: {block.reason}"
            yield Failure("strict", block.line, message, page=own.path, fix=block.fix)


def _for_no_route(page: Page, options: Options) -> list[BlockResult]:
    """Returns the blocks that no route takes, which no other report would mention."""
    systems = analyse_page(page, options.catalog).walkthrough.systems
    seen = {block for route in systems for block in route.blocks}
    reason = "it is for a system that has no route"
    others = (block for block in page.blocks if block not in seen)
    return [
        BlockResult(b.line, Step(b, Kind.TEXT).summary, Status.SKIPPED, reason=reason)
        for b in others
    ]


def _conclude(result: RouteResult, own: _Visit) -> None:
    steps = list(zip(own.steps, own.blocks, strict=True))
    for failure in result.failures:
        if failure.page not in ("", own.path):
            failure.message = f"{failure.page}:{failure.line}: {failure.message}"
            failure.line, failure.related_lines = 1, ()
            continue
        for step, block in steps:  # A later command may bring an earlier one's fault to light.
            if step.block.line <= failure.line <= step.block.end_line:
                block.status, block.reason = Status.FAILED, failure.message
    if first := result.failure:
        result.status = Status.FAILED
        result.reason = f"{result.place(first.line).name}: {first.message}"
    elif any(block.status is Status.PASSED for block in own.blocks) and not result.is_prevented:
        result.status = Status.PASSED
    elif not result.reason:
        reasons = (b.reason for step, b in steps if step.is_run and b.status is Status.SKIPPED)
        result.reason = next((f"every block is skipped: {why}" for why in reasons), "no block ran")
