"""Going through a route's steps in one session."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from runthrough.pages import Block, Page
from runthrough.pages.model import Line
from runthrough.plan.steps import Kind, Step
from runthrough.run.availability import why_missing
from runthrough.run.copying import copy_checkout
from runthrough.run.inner_shells import opens_shell
from runthrough.run.isolation import NO_SUDO
from runthrough.run.judge import Verdict
from runthrough.run.options import Options, Progress
from runthrough.run.outputs.shown import MAX_COMPARED_BYTES, Printed, Shown
from runthrough.run.python.lint import lint_python
from runthrough.run.results import (
    BlockResult,
    CannotRun,
    Failure,
    NotCompared,
    RouteResult,
    Status,
)
from runthrough.run.servers.speculation import SpeculationWatch
from runthrough.run.session import Session, Timeout
from runthrough.run.stand_ins.route import StandIns
from runthrough.run.terminal import MAX_OUTPUT_BYTES, Job
from runthrough.run.unset_variables import UnsetVariables

AFTER_A_SKIP = "it shows the result of a skipped block"
LOOKUP_IS_NOT_COUNTED = "drafts were not counted: a stand-in repeats nothing that lookup could find"
MAX_REPORTED_CHARACTERS = 10_000


def idle_directives(steps: list[Step]) -> list[Line]:
    """Those that could do nothing where they stand, and so would mislead."""
    return [
        Line(directive.line, f"`{directive.name}` stands before a block that {fault}")
        for step in steps
        for directive in step.block.directives
        if (fault := _why_idle(directive.name, step)) and not step.block.directive("skip")
    ]


def _why_idle(name: str, step: Step) -> str:
    if name in ("fails", "http-error", "timeout", "not-a-server") and not step.is_run:
        return "is not run"
    if name in ("stop-servers", "copy") and step.why_passed_over:
        return "is not run"
    return ""


def _shortened(output: str) -> str:
    extra, half = len(output) - MAX_REPORTED_CHARACTERS, MAX_REPORTED_CHARACTERS // 2
    if extra <= 0:
        return output
    return f"{output[:half]}\n[{extra:,} characters left out]\n{output[-half:]}"


class StepRunner:
    def __init__(
        self,
        page: Page,
        session: Session,
        unset: UnsetVariables,
        result: RouteResult,
        options: Options,
        progress: Progress,
        stand_ins: StandIns | None,
    ) -> None:
        self._page = page
        self._session = session
        self._unset = unset
        self._skipped_shell: int | None = None  # the line that would have opened it
        self._first_unasked_skip: str | None = None  # its reason
        self._result = result
        self._options = options
        self._progress = progress
        self._stand_ins = stand_ins
        self._speculation = SpeculationWatch(page, options.catalog, self._can_count_drafts)
        self._skipped: set[Block] = set()
        self._shown = Shown(page, session, result, options, stand_ins)
        self._printed: list[Printed] = []  # by the last block's commands

    def through(self, steps: list[Step], blocks: list[BlockResult], is_last: bool) -> None:
        """Raises the first Failure, with all that is needed to understand it."""
        until = self._options.until_line
        due = [step for step in steps if until is None or step.block.line <= until]
        self._session.page = self._page.path.as_posix()
        try:
            for step, block in zip(due, blocks, strict=False):
                self._take(step, block)
            with self._checking_blame():
                if is_last:
                    self._session.finish()
                if self._stand_ins:
                    self._stand_ins.check_heads()
                if len(due) == len(steps) and self._session.jobs and not self._options.from_line:
                    self._speculation.finish()
        except Failure as failure:
            self._add_evidence(failure)
            raise
        finally:
            self._result.speculation += self._speculation.confirmed
            for reading in self._speculation.uncounted:
                self._result.warn(reading.line, "speculation", LOOKUP_IS_NOT_COUNTED)
            mask, warnings = self._options.secrets.mask, self._result.warnings
            warnings[:] = [replace(each, message=mask(each.message)) for each in warnings]

    def _take(self, step: Step, block: BlockResult) -> None:
        self._progress.block_started(block)
        started = time.monotonic()
        block.status = Status.FAILED  # unless it gets to the end
        if step.is_run:
            self._printed = []
        try:
            if reason := self._reason_to_skip(step):
                self._skipped.add(step.block)
                self._follow_skipped_shell(step)
                block.status, block.reason = Status.SKIPPED, reason
            else:
                with self._checking_blame(step):
                    self._perform(step)
                self._unset.note_passed(step)
                block.status = Status.PASSED
        except NotCompared as reason:
            block.status, block.reason = Status.SKIPPED, self._options.secrets.mask(str(reason))
        except CannotRun:
            block.status = Status.NOT_RUN
            raise
        except OSError as error:  # a full disk, or a page that removed the runner's own files
            raise Failure("runner", step.block.line, f"the runner cannot go on: {error}") from error
        finally:
            if step.is_run and block.status in (Status.PASSED, Status.FAILED):
                block.output = _shortened("".join("".join(each.masked) for each in self._printed))
            block.seconds = time.monotonic() - started
            self._progress.block_finished(block)

    @contextmanager
    def _checking_blame(self, step: Step | None = None) -> Iterator[None]:
        """Turns a failure that is not the page's into CannotRun."""
        try:
            yield
        except Failure as failure:
            if step:
                self._unset.note_failed(step, failure.line)
            if lack := self._environment_cause(failure):
                raise CannotRun(f"line {failure.line}: {lack}") from failure
            if self._stand_ins:
                self._add_evidence(failure)
                requests = list(self._printed[-1].requests) if self._printed else []
                self._stand_ins.check_blame(failure, requests, self._session.shell)
            raise

    def _can_count_drafts(self) -> bool:
        return not (self._stand_ins and self._stand_ins.are_used and self._page.method == "ngram")

    def _follow_skipped_shell(self, step: Step) -> None:
        """What the reader types in a container must not run here because its start was skipped."""
        for text in re.sub(r"[\\^`]\n", " ", step.script).splitlines() if step.is_run else ():
            if opens_shell(text):
                self._skipped_shell = step.block.line
            elif text.strip() == "exit":
                self._skipped_shell = None

    def _reason_to_skip(self, step: Step) -> str | None:
        if step.block.end_line < (self._options.from_line or 0):
            return "it comes before --from"
        if step.after in self._skipped:
            return AFTER_A_SKIP
        if step.why_passed_over:
            return step.argument("skip") or step.why_passed_over
        if self._skipped_shell and step.is_run and not step.block.directive("skip"):
            return f"it is typed in the container of line {self._skipped_shell}, which is skipped"
        needs = (d.argument for d in step.block.directives if d.name == "needs")
        missing = filter(None, map(why_missing, needs))
        if reason := step.argument("skip") or next(missing, None):
            return reason
        is_pasted = step.kind is Kind.COMMANDS and not step.saved_as
        shell = self._session.use(step.shell if is_pasted else None)
        reason = self._unset.reason_to_skip(step, shell)
        self._first_unasked_skip = self._first_unasked_skip or reason
        return reason

    def _environment_cause(self, failure: Failure) -> str | None:
        """A block that the runner chose to skip may have made what the failed command needs."""
        if self._first_unasked_skip and failure.rule == "command-failed":
            return f"{failure.message}; before that, {self._first_unasked_skip}"
        return NO_SUDO if NO_SUDO in failure.message else None

    def _perform(self, step: Step) -> None:
        if step.block.directive("stop-servers"):
            self._session.stop_servers()
            self._observe_servers()
        if (folder := step.argument("copy")) is not None:
            self._copy(step, self._page.path.parent / folder)
        is_whole = self._options.values.fill(step.block.text) == step.block.text
        if step.block.is_python and step.kind is not Kind.OUTPUT and is_whole:
            self._lint(step.block)
        match Kind.FILE if step.saved_as else step.kind:
            case Kind.COMMANDS | Kind.PYTHON:
                self._run(step)
            case Kind.FILE:
                self._save(step)
            case Kind.OUTPUT:
                self._shown.compare_output(step, step.block.text, self._printed)
            case Kind.TREE:
                self._shown.compare_tree(step)

    def _run(self, step: Step) -> None:
        session = self._session
        terminal = session.python if step.block.is_python else session.use(step.shell)
        seconds = float(step.argument("timeout") or self._options.timeout)
        timeout = Timeout(seconds, accepts_server=not step.block.directive("not-a-server"))
        verdict = Verdict(step)
        fill = self._options.values.fill
        limit = MAX_COMPARED_BYTES if step.output or step.output_within else MAX_OUTPUT_BYTES
        lines = [Line(n, fill(text)) for n, text in step.lines]
        if self._stand_ins:
            lines = list(map(self._stand_ins.override, lines))
        for command in terminal.split(lines):
            ran = session.run(terminal, command, timeout, self._show_latest_output)
            printed = self._output_of(ran.job, limit)._replace(requests=ran.requests)
            self._printed.append(printed)
            if self._stand_ins:
                self._stand_ins.check_supply(command.line)
            session.check_background()
            verdict.judge(ran, *printed.masked)
            self._observe_servers()
        verdict.close()
        if step.block.is_python and self._page.separates_python:
            session.python.end_session()
        if step.block.is_commands and (shown := step.output_within):
            text = "\n".join(line.text for line in shown)
            if text.strip():
                with suppress(NotCompared):  # the commands did run
                    self._shown.compare_output(step, text, self._printed)

    def _observe_servers(self) -> None:
        self._speculation.observe(self._session.servers.running(), self._session.description_of)

    def _save(self, step: Step) -> None:
        name, shell = str(step.saved_as), self._session.shell
        try:
            path = shell.workspace.view.locate_for_writing(shell.absolute(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self._options.values.fill(step.block.text), encoding="utf-8")
        except OSError as error:
            raise Failure("directive", step.block.line, f"cannot save {name}: {error}") from error

    def _copy(self, step: Step, source: Path) -> None:
        shell = self._session.shell
        try:
            if not source.is_dir():
                raise OSError("no such folder")
            if shell.workspace.root.is_relative_to(source.resolve()):
                raise OSError("it holds the route's own folder")
            copy_checkout(source, shell.absolute("."), shell.workspace.view.locate_for_writing)
        except OSError as error:
            raise Failure("directive", step.block.line, f"cannot copy {source}: {error}") from error

    def _lint(self, block: Block) -> None:
        is_last = block is [other for other in self._page.blocks if other.is_python][-1]
        stands_alone = self._page.separates_python or bool(block.directive("file"))
        lint = lint_python(block, self._page.path, is_last or stands_alone)
        if lint.mistakes:
            raise Failure("python-lint", block.line + 1, f"ruff objects: {lint.mistakes}")
        if lint.layout:
            message = "black would lay this block out differently"
            self._result.warn(block.line + 1, "python-layout", message)

    def _output_of(self, job: Job, limit: int = MAX_OUTPUT_BYTES) -> Printed:
        script, page, mask = str(job.script), str(self._page.path), self._options.secrets.mask
        out, err = (log.read(limit).replace(script, page) for log in (job.stdout, job.stderr))
        return Printed((out, err), (mask(out), mask(err)))

    def _show_latest_output(self, job: Job) -> None:
        text = self._options.secrets.mask(job.stdout.read(20_000) + job.stderr.read(20_000))
        self._progress.block_running(text.strip().rpartition("\n")[2])

    def _add_evidence(self, failure: Failure) -> None:
        mask = self._options.secrets.mask
        failure.message = mask(failure.message)
        failure.logs = {name: mask(log) for name, log in self._session.logs().items()}
        if failure.rule in ("directive", "python-lint", "tree") or not self._session.jobs:
            return
        page = failure.page or self._session.page
        jobs = [job for job in self._session.jobs if job.page == page] or self._session.jobs
        job = next((job for job in jobs if job.command.line == failure.line), jobs[-1])
        failure.command = mask(job.command.text)
        failure.output = "".join(self._output_of(job).masked)
        failure.logs.pop(f"the server of line {job.command.line}", None)
