"""The verdict of a careful reader on each thing that happens during a route.

A command that fails is a failure, unless the page tests, handles, announces or shows that. The
probes have already left out each status that the page's own commands test.
"""

import re
from collections.abc import Iterator
from typing import assert_never

from runthrough.run.events import (
    AnsweredLate,
    BlockEnded,
    ContainerExited,
    Event,
    JobExited,
    PrintedTooMuch,
    Prompted,
    Returned,
    TimedOut,
)
from runthrough.run.outputs.matching import shows_line
from runthrough.run.results import Failure
from runthrough.run.servers.ports import port_in_use
from runthrough.run.traffic.log import Request, refusals

_ASKED_TO_END = (129, 130, 143)  # by SIGHUP, SIGINT and SIGTERM
_KILLED = 137  # by the page, or for want of memory
_NEVER_STARTED = (126, 127)
_CAUSE_LENGTH = 300
_TELLING_LINES, _LAST_LINES = 100, 8

# For these programs, status 1 means "they differ" or "none found", and goes with their output.
_STATUS_IS_AN_ANSWER = re.compile(
    r"(?:(?:git )?(?:diff|[efp]?grep)|cmp|rg|expr|fc) ", re.IGNORECASE
)
_ERROR_WORDS = re.compile(
    r"error|traceback|fatal|fail|cannot|no such|not found|denied|invalid|usage:", re.IGNORECASE
)
_STATES_AN_ERROR = re.compile(r"(?:\S+ )?\S*(?:error|exception|fatal)\S*:", re.IGNORECASE)
_STOPS_SOMETHING = re.compile(
    r"""(?<![a-z"'])(?:p?kill(?! -0)|killall|taskkill|fuser|stop|shutdown|down|terminate|rm -f)"""
    r"(?![a-z])",
    re.IGNORECASE,
)
_SHELL_TESTS_SOMETHING = re.compile(
    r"(?:^|[;&|({!]|\b(?:do|then|else))\s*"
    r"(?:(?:if|case|test|while|until|grep|findstr|switch|Select-String)[\s(]|\[\[? )",
    re.MULTILINE | re.IGNORECASE,
)
_PYTHON_TESTS_STATUS = re.compile(
    r"\braise_for_status\b|\.status(?:_code)?\s*(?:[=!]=|[<>]|(?:not )?in\b)"
    r"|\b(?:if|elif|while|assert|match)\b[^:;\n]*\.(?:ok|is_success|is_error|status(?:_code)?)\b"
)
_POWERSHELLS_REMARK = re.compile(
    r'^(?:Program ".*" ended with non-zero exit code|Check the spelling of the name).*', re.M
)


def judge(event: Event) -> None:
    """Raises a Failure if the page's reader would conclude from this that it is broken."""
    for failure in _failures(event):
        raise failure


def _failures(event: Event) -> Iterator[Failure]:
    match event:
        case Returned():
            yield from _refused_requests(event)
            yield from _failed_command(event)
        case BlockEnded():
            yield from _missing_errors(event)
        case Prompted(job, prompt):
            where = f'at the prompt "{prompt[-_CAUSE_LENGTH:]}"' if prompt else "for typed input"
            message = f"the command waits {where}"
            yield Failure("prompt", job.line, message, fix='input "ANSWER"')
        case TimedOut(job, seconds):
            message = f"the block did not finish within {seconds:g} s"
            yield Failure("timeout", job.line, message, fix=f"timeout {2 * seconds:g}")
        case PrintedTooMuch(job, limit):
            message = f"the command printed more than the limit of {limit:,} bytes"
            yield Failure("command-failed", job.line, message, page=job.page)
        case JobExited():
            yield from _failed_job(event)
        case ContainerExited():
            yield from _failed_container(event)
        case AnsweredLate(job, requests):
            unnoticed = (request for request in refusals(requests) if not request.noticed)
            yield from (_http_error(request, job.line) for request in unnoticed)
        case _:
            assert_never(event)


def _refused_requests(event: Returned) -> Iterator[Failure]:
    announced, line = event.step.argument("http-error"), _line_of(event)
    yield from (port_in_use(each.taken_port, line) for each in event.requests if each.taken_port)
    has_failed = event.outcome.status and event.step.argument("fails") is None
    for request in refusals(event.requests):
        if str(request.status) != announced and (has_failed or not _is_handled(request, event)):
            yield _http_error(request, line, announced, event.printed.stdout)


def _is_handled(request: Request, event: Returned) -> bool:
    """Returns whether the client fails on the status, or the page tests or shows it."""
    step, command = event.step, event.job.command
    if request.noticed:
        return True
    if request.source is not None and _PYTHON_TESTS_STATUS.search(command.text + request.source):
        return True
    onward = "\n".join(text for number, text in step.lines if number >= command.line)
    if request.hands_on_status and _SHELL_TESTS_SOMETHING.search(onward):
        return True
    is_shown = re.search(rf"(?<![\w/.-]){request.status}(?![\w/-]|\.\d)", event.shown)
    return bool(is_shown) and step.argument("http-error") is None


def _failed_command(event: Returned) -> Iterator[Failure]:
    status, announced = event.outcome.status, event.step.argument("fails")
    if not event.has_failed or announced in ("", str(status)) or _got_announced_http_error(event):
        return
    if announced is None and _shows_failure(event):
        return
    if status == 0:
        message = f"the shell reported an error: {event.complaint[:_CAUSE_LENGTH]}"
        yield Failure("command-failed", _line_of(event), message, fix="fails")
        return
    expected = f", not {announced}" if announced else ""
    cause = last_words(event.printed.stderr.strip() or event.printed.stdout)
    message = f"the command failed with status {status}{expected}{cause}"
    yield Failure("command-failed", _line_of(event), message, fix=f"fails {status}")


def _shows_failure(event: Returned) -> bool:
    """Returns whether the page shows the command's error message, or the answer of a `diff`."""
    if event.outcome.status == 0:
        return shows_line(event.shown, event.complaint)
    stdout, stderr = event.printed.stdout.strip(), event.printed.stderr.strip()
    if _ERROR_WORDS.search(stderr) or not stdout:
        return shows_line(event.shown, stderr.rpartition("\n")[2])
    lines = stdout.splitlines()
    telling = lines[:_TELLING_LINES] if _is_an_answer(event) else []
    telling += filter(_ERROR_WORDS.search, lines[-_TELLING_LINES:])
    return any(shows_line(event.shown, line) for line in telling)


def _is_an_answer(event: Returned) -> bool:
    return event.outcome.status == 1 and any(
        _STATUS_IS_AN_ANSWER.match(" ".join(word.raw for word in command.words))
        for statement in event.step.statements
        for command in statement.commands
        if event.job.line <= command.line <= event.job.command.end_line
    )


def _missing_errors(event: BlockEnded) -> Iterator[Failure]:
    step, commands = event
    line, http_error = step.block.line + 1, step.argument("http-error")
    if http_error and not any(map(_got_announced_http_error, commands)):
        statuses = [request.status for each in commands for request in each.requests]
        got = f"got HTTP {statuses[-1]}" if statuses else "sent no request"
        message = f"the page says this is refused with HTTP {http_error}, but it {got}"
        yield Failure("announced-error", line, message)
    announced = step.argument("fails")
    failed = {str(each.outcome.status) for each in commands if each.has_failed}
    if announced is not None and not (announced in failed if announced else failed):
        yield Failure("announced-error", line, "the page says this fails, but it succeeded")


def _got_announced_http_error(event: Returned) -> bool:
    announced = event.step.argument("http-error")
    return any(str(request.status) == announced for request in refusals(event.requests))


def _failed_job(event: JobExited) -> Iterator[Failure]:
    job, (status, line), printed, _ = event
    if not _was_stopped(event):
        line = line or job.line
        what = "server" if job.holds_terminal or job.has_served else "background job"
        message = f"the {what} that line {line} started exited with status {status}"
        yield Failure("server-exited", line, message + last_words(printed), page=job.page)


def _was_stopped(event: JobExited) -> bool:
    """Returns whether the job ended because the page asked it to."""
    job, (status, _), _, later_jobs = event
    if status in _ASKED_TO_END or status in _NEVER_STARTED:
        return status in _ASKED_TO_END
    if status == _KILLED:
        suspects = [job, *later_jobs]
    else:  # A server that is asked to stop may take its time, and exit with any status.
        suspects = [*later_jobs[-2:]] if job.has_served else []
    return any(_STOPS_SOMETHING.search(each.command.text) for each in suspects)


def _failed_container(event: ContainerExited) -> Iterator[Failure]:
    container, log = event
    cause = (log.strip().splitlines() or ["it logged nothing"])[-1].rstrip(".")
    hints = "".join(
        f"; its {inside} is mounted from {source}, which is empty"
        for inside, source in container.empty_binds().items()
    )
    message = (
        f"the container that line {container.line} started exited with status "
        f"{container.exit_status}: {cause}{hints}"
    )
    yield Failure("server-exited", container.line, message, page=container.page)


def _http_error(
    request: Request, line: int, announced: str | None = None, body: str = ""
) -> Failure:
    instead = f"HTTP {announced}" if announced else "no error"
    message = f"{request.url} answered HTTP {request.status}, where the page announces {instead}"
    return Failure(
        "http-error", line, message + last_words(body), fix=f"http-error {request.status}"
    )


def _line_of(event: Returned) -> int:
    return event.outcome.line or event.job.line


def last_words(output: str) -> str:
    """Returns all of a JSON answer, or the last line that tells of an error, or the very last."""
    output = _POWERSHELLS_REMARK.sub("", output).strip()
    if not output or output.startswith("<"):  # A page of HTML has no telling line.
        return ""
    lines = output.splitlines()[-_LAST_LINES:]
    errors = (line for line in reversed(lines) if _STATES_AN_ERROR.match(line))
    last = next(errors, lines[-1]).strip()
    cause = " ".join(output.split()) if output[0] == "{" else last
    return ": " + cause[:_CAUSE_LENGTH]
