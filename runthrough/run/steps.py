"""Going through one page's steps in a session."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import assert_never

from runthrough.pages import Block, Page
from runthrough.pages.formats import as_directive
from runthrough.pages.model import Line
from runthrough.plan.steps import Kind, Step
from runthrough.plan.transcripts import Exchange, is_comment
from runthrough.run.complaints import complaint_in
from runthrough.run.events import BlockEnded, Returned
from runthrough.run.files import copy_into_shell, write_file
from runthrough.run.isolation.start import NO_SUDO
from runthrough.run.jobs import Command, Job
from runthrough.run.judge import judge
from runthrough.run.logs import MAX_OUTPUT_BYTES
from runthrough.run.options import Options, Progress
from runthrough.run.outputs.matching import WILDCARD, difference
from runthrough.run.outputs.shown import MAX_COMPARED_BYTES, TOO_LONG, Real, Shown
from runthrough.run.prompts import ShownAnswers
from runthrough.run.python.lint import undefined_names
from runthrough.run.remedies import remedy_for
from runthrough.run.results import (
    BlockResult,
    CannotRun,
    Failure,
    Mismatch,
    NotCompared,
    RouteResult,
    Status,
)
from runthrough.run.servers.restarting import replaced_server
from runthrough.run.servers.running import PATIENCE_SECONDS
from runthrough.run.servers.speculation import SpeculationWatch
from runthrough.run.session import Session, Terms
from runthrough.run.skipping import Skips
from runthrough.run.stand_ins.route import StandIns
from runthrough.run.terminal import Terminal
from runthrough.run.unset_variables.guard import UnsetVariables
from runthrough.run.waits import wait_for

LOOKUP_IS_NOT_COUNTED = "drafts were not counted: a stand-in repeats nothing that lookup could find"
MAX_REPORTED_CHARACTERS = 10_000
# A command before ^C runs for at least this long, so that it can fail.
SECONDS_BEFORE_INTERRUPT = 1.0

_SKIPPED = re.compile(r"#\s*doctest:.*\+SKIP")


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
        self._result = result
        self._options = options
        self._progress = progress
        self._stand_ins = stand_ins
        self._fill, self._mask = options.values.fill, options.secrets.mask
        self._is_strict = options.strict or page.is_strict
        self._skips = Skips(session, unset, options.from_line)
        self._speculation = SpeculationWatch(page, options.catalog, self._can_count_drafts)
        self._shown = Shown(page, session, result, options, stand_ins)
        self._awaiting_comparison: dict[Block, list[Real]] = {}
        self._latest: list[Returned] = []  # the commands of the last block that ran
        self._last_save = 0.0  # when the page last wrote a file

    def run(self, steps: list[Step], blocks: list[BlockResult], is_last: bool) -> None:
        """Raises a failure that ends the route, and adds any other to the result."""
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
            self._explain(failure)
            raise
        finally:
            self._result.speculation += self._speculation.confirmed
            for reading in self._speculation.uncounted:
                self._result.warn(reading.line, "speculation", LOOKUP_IS_NOT_COUNTED)

    def _take(self, step: Step, block: BlockResult) -> None:
        self._progress.block_started(block)
        started, failures_before = time.monotonic(), len(self._result.failures)
        block.status = Status.FAILED  # unless it gets to the end
        try:
            if reason := self._skips.reason_for(step):
                block.status, block.reason = Status.SKIPPED, reason
                return
            with self._checking_blame(step):
                self._perform(step, block)
            self._unset.note_passed(step)
            if len(self._result.failures) == failures_before:
                block.status = Status.PASSED
        except NotCompared as reason:
            block.status, block.reason = Status.SKIPPED, self._mask(str(reason))
        except CannotRun:
            block.status = Status.NOT_RUN
            raise
        except OSError as error:  # a full disk, or a page that removed the runner's own files
            raise Failure("runner", step.block.line, f"the runner cannot go on: {error}") from error
        finally:
            block.seconds = time.monotonic() - started
            self._progress.block_finished(block)

    def _perform(self, step: Step, block: BlockResult) -> None:
        self._follow_directives(step)
        match step.kind:
            case Kind.COMMANDS:
                self._run(step, block, self._session.use(step.shell))
            case Kind.PYTHON | Kind.DOCTEST:
                self._run(step, block, self._session.python)
                if self._page.separates_python:
                    self._session.python.leave_shell()
            case Kind.FILE | Kind.APPEND | Kind.PATCH:
                self._write(step)
            case Kind.OUTPUT:
                assert step.after
                with self._going_on_after_mismatch():
                    commands = self._awaiting_comparison.get(step.after, [])
                    self._shown.compare_output(step, step.block.lines, commands)
            case Kind.TREE:
                with self._going_on_after_mismatch():
                    self._shown.compare_tree(step)
            case Kind.TEXT:
                pass
            case _:
                assert_never(step.kind)

    def _follow_directives(self, step: Step) -> None:
        """Carries out those that act before their block."""
        if step.block.directive("stop-servers"):
            self._session.background.stop_servers()
            self._observe_servers()
        if (folder := step.argument("copy")) is not None:
            copy_into_shell(self._page.path.parent / folder, self._session.shell, step.block.line)
        for wait in step.waits:
            filled = wait._replace(url=self._fill(wait.url), text=self._fill(wait.text))
            wait_for(filled, self._session, self._timeout_of(step))

    def _run(self, step: Step, block: BlockResult, terminal: Terminal) -> None:
        terms = Terms(
            self._timeout_of(step),
            accepts_server=not step.block.directive("not-a-server"),
            inputs=list(map(self._fill, step.inputs)),
            on_progress=self._show_latest_output,
        )
        self._latest = []
        uncompared: list[Real] = []
        try:
            for exchange in _exchanges_of(step, terminal):
                commands = list(self._run_exchange(step, exchange, terminal, terms))
                uncompared += commands
                if shown := _output_shown(exchange, commands):
                    with suppress(NotCompared), self._going_on_after_mismatch():
                        self._shown.compare_output(step, shown, commands)
                    uncompared = []
        finally:
            block.output = _shortened("".join(each.printed.screen for each in self._latest))
            block.not_probed = next(filter(None, (c.job.not_probed for c in self._latest)), "")
        judge(BlockEnded(step, self._latest))
        if step.output:
            self._awaiting_comparison[step.block] = list(map(self._with_late_output, uncompared))
        if terms.inputs and terminal.has_console:
            self._warn(
                step.block.line, "input", "no prompt asked for the last `input` of this block"
            )

    def _run_exchange(
        self, step: Step, exchange: Exchange, terminal: Terminal, terms: Terms
    ) -> Iterator[Real]:
        lines = [Line(number, self._fill(text)) for number, text in exchange.command]
        if self._stand_ins:
            lines = list(map(self._stand_ins.override, lines))
        mode = "example" if step.kind is Kind.DOCTEST else "cell" if step.block.is_cell else ""
        commands = [each._replace(python_mode=mode) for each in terminal.split(lines)]
        shown = self._text_of(exchange.output or (step.output.lines if step.output else ()))
        terms = replace(terms, shown=ShownAnswers(shown))
        for command in commands:
            if exchange.is_interrupted and command is commands[-1]:
                before = self._text_of(exchange.output)
                terms = replace(terms, is_time_to_interrupt=_has_printed(before, step.varies))
            yield self._run_command(step, command, shown, terminal, terms)

    def _run_command(
        self, step: Step, command: Command, shown: str, terminal: Terminal, terms: Terms
    ) -> Real:
        job, outcome = self._session.run(terminal, command, terms)
        if outcome.status and step.argument("fails") is None and self._stop_replaced_server(job):
            job, outcome = self._session.run(terminal, command, terms)
        printed = job.printed(MAX_COMPARED_BYTES if shown else MAX_OUTPUT_BYTES)
        requests = self._session.take_requests()
        masked = printed.changed(self._mask)
        complaint = complaint_in(masked.stderr, job, self._page.text)
        returned = Returned(step, self._mask(shown), job, outcome, masked, requests, complaint)
        self._latest.append(returned)
        if self._stand_ins:
            self._stand_ins.check_supply(command.line)
        self._session.background.check()
        judge(returned)
        self._observe_servers()
        return Real(job, printed, requests, is_unfinished=job.holds_terminal)

    def _with_late_output(self, real: Real) -> Real:
        """A reader also sees what a job printed after its `&`, if the block has waited for it."""
        job = real.job
        has_printed_more = job.output.size() > job.printed_in_turn and not job.has_served
        if has_printed_more and job not in self._session.background.running():
            return real._replace(printed=job.printed(MAX_COMPARED_BYTES))
        return real

    def _stop_replaced_server(self, failed: Job) -> bool:
        """In a strict run, the page must say where its reader stops a server."""
        server = replaced_server(failed, self._session.servers, self._last_save)
        if server is None or self._is_strict:
            return False
        self._session.background.interrupt(server)
        directive = as_directive(self._page.path, "stop-servers")
        message = f"the server of line {server.line} held the port, and was stopped"
        self._warn(failed.line, "port-in-use", f"{message}; say so with {directive}")
        return True

    def _write(self, step: Step) -> None:
        shell = self._session.shell
        self._lint(step)
        if step.kind is Kind.APPEND and not shell.locate(step.file).exists():
            self._warn(step.block.line, "directive", f"`append` had to create {step.file}")
        write_file(step, self._fill(step.script), shell)
        self._last_save = time.monotonic()

    def _lint(self, step: Step) -> None:
        """A block that is run shows its own mistakes, so only a saved file is linted."""
        if step.kind is not Kind.FILE or not step.file.endswith(".py") or not step.lines:
            return
        try:
            undefined = undefined_names(self._fill(step.script), step.lines[0].number)
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", None) or step.block.line
            message = f"Python cannot run {step.file}: {error.args[0]}"
            raise Failure("python-lint", line, message) from error
        for line, message in undefined:
            self._warn(line, "python-lint", message)

    def _timeout_of(self, step: Step) -> float:
        return float(step.argument("timeout") or self._options.timeout)

    def _text_of(self, lines: Sequence[Line]) -> str:
        return self._fill("\n".join(line.text for line in lines))

    def _observe_servers(self) -> None:
        if self._page.method:
            self._speculation.observe(self._session.servers.running())

    def _can_count_drafts(self) -> bool:
        return not (self._stand_ins and self._stand_ins.are_used and self._page.method == "ngram")

    def _show_latest_output(self, job: Job) -> None:
        text = self._mask(job.output.text(20_000))
        self._progress.block_running(text.strip().rpartition("\n")[2])

    @contextmanager
    def _going_on_after_mismatch(self) -> Iterator[None]:
        try:
            yield
        except Mismatch as mismatch:
            if self._stand_ins:
                self._stand_ins.check_heads()
            self._report(mismatch)
        except NotCompared as reason:
            if str(reason).startswith(TOO_LONG):
                self._warn(self._session.jobs[-1].line, "output", str(reason))
            raise

    @contextmanager
    def _checking_blame(self, step: Step | None = None) -> Iterator[None]:
        """Turns a failure that is not the page's into CannotRun."""
        try:
            yield
        except Failure as failure:
            if step:
                self._unset.note_failed(step, failure.line)
            if cause := self._environment_cause(failure):
                raise CannotRun(f"line {failure.line}: {cause}") from failure
            if self._stand_ins:
                self._add_evidence(failure)
                requests = list(self._latest[-1].requests) if self._latest else []
                self._stand_ins.check_blame(failure, requests, self._session.shell)
            raise

    def _environment_cause(self, failure: Failure) -> str | None:
        """A block that the runner chose to skip may have made what the failed command needs."""
        if self._skips.first_unasked and failure.rule == "command-failed":
            return f"{failure.message}; before that, {self._skips.first_unasked}"
        return NO_SUDO if NO_SUDO in failure.message else None

    def _warn(self, line: int, rule: str, message: str) -> None:
        if self._is_strict:
            self._report(Failure(rule, line, message))
        else:
            self._result.warn(line, rule, self._mask(message))

    def _report(self, failure: Failure) -> None:
        self._explain(failure)
        self._result.failures.append(failure)

    def _explain(self, failure: Failure) -> None:
        self._add_evidence(failure)
        failure.page = failure.page or self._session.page
        if remedy := remedy_for(failure, self._session):
            failure.fix = as_directive(self._page.path, remedy)

    def _add_evidence(self, failure: Failure) -> None:
        failure.message = self._mask(failure.message)
        logs = self._session.background.logs()
        failure.logs = {name: self._mask(log) for name, log in logs.items()}
        if failure.command or failure.rule in ("directive", "python-lint", "tree", "wait-for"):
            return
        page = failure.page or self._session.page
        jobs = [job for job in self._session.jobs if job.page == page] or self._session.jobs
        if job := next((job for job in reversed(jobs) if job.line <= failure.line), None):
            failure.command = self._mask(job.command.text)
            failure.output = self._mask(job.printed().screen)
            failure.logs.pop(f"the server of line {job.line}", None)


def _output_shown(exchange: Exchange, commands: list[Real]) -> tuple[Line, ...]:
    """Last lines that look like comments are output if the real output ends with such a line."""
    last_lines = [each.printed.screen.strip().rpartition("\n")[2] for each in commands[-1:]]
    return exchange.output + (exchange.remarks if any(map(is_comment, last_lines)) else ())


def _exchanges_of(step: Step, terminal: Terminal) -> list[Exchange]:
    """An exchange that looks at the last status, as `$ echo $?` does, is joined to the last."""
    exchanges: list[Exchange] = []
    for exchange in step.exchanges or [Exchange(tuple(step.lines))]:
        text = "\n".join(line.text for line in exchange.command)
        if step.kind is Kind.DOCTEST and _SKIPPED.search(text):
            continue
        first_command = re.split("[;&|\n]", text)[0]
        reads_status = terminal.reads_status and terminal.reads_status.search(first_command)
        if reads_status and exchanges and not exchanges[-1].is_interrupted:
            last = exchanges.pop()
            command, output = last.command + exchange.command, last.output + exchange.output
            exchange = exchange._replace(command=command, output=output)
        exchanges.append(exchange)
    return exchanges


def _has_printed(shown: str, varies: Sequence[str]) -> Callable[[Job], bool]:
    """Returns a test of whether a reader would press Ctrl-C by now."""

    def test(job: Job) -> bool:
        seconds, printed = time.monotonic() - job.started, job.printed()
        texts = (printed.screen, printed.stdout)
        is_complete = not all(difference(shown + WILDCARD, text, varies) for text in texts)
        return seconds > (SECONDS_BEFORE_INTERRUPT if is_complete else PATIENCE_SECONDS)

    return test


def _shortened(output: str) -> str:
    extra, half = len(output) - MAX_REPORTED_CHARACTERS, MAX_REPORTED_CHARACTERS // 2
    if extra <= 0:
        return output
    return f"{output[:half]}\n[{extra:,} characters left out]\n{output[-half:]}"
