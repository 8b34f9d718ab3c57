"""Whether a command did what its block says: succeed, or fail in the way announced."""

import re
from dataclasses import dataclass

from runthrough.plan.steps import Step
from runthrough.run.results import Failure
from runthrough.run.servers.ports import port_in_use
from runthrough.run.terminal import Job, Outcome
from runthrough.run.traffic.log import Request, refusals

_CAUSE_LENGTH = 300
_POWERSHELLS_REMARK = re.compile(
    r'^(?:Program ".*" ended with non-zero exit code|Check the spelling of the name).*', re.M
)
_TESTS_SOMETHING = re.compile(
    r"(?:^|[;&|({!]|\b(?:do|then|else))\s*"
    r"(?:(?:if|case|test|while|until|grep|findstr|switch|Select-String)[\s(]|\[\[? )",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Ran:
    job: Job
    outcome: Outcome
    requests: list[Request]


class Verdict:
    """Follows the commands of one block."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._http_error = step.argument("http-error")
        self._exit_status = step.argument("fails")
        self._got_http_error = self._got_failure = False
        self._statuses: list[int] = []

    def judge(self, ran: Ran, stdout: str, stderr: str) -> None:
        command = ran.job.command
        status = ran.outcome.status
        line = ran.outcome.line or command.line
        self._statuses += [request.status for request in ran.requests]
        for request in ran.requests:
            if request.taken_port:
                raise port_in_use(request.taken_port, command.line)

        is_announced = False
        for request in refusals(ran.requests):
            if str(request.status) == self._http_error:
                self._got_http_error = is_announced = True
            elif not self._is_handled(request, command.line) or (
                status and self._exit_status is None
            ):
                raise unannounced(request, line, self._http_error, stdout)
        if status and self._exit_status in ("", str(status)):
            self._got_failure = True
        elif status and not is_announced:
            expected = f", not {self._exit_status}" if self._exit_status else ""
            message = (
                f"the command failed with status {status}{expected}{last_words(stderr or stdout)}"
            )
            raise Failure("command-failed", line, message)

    def _is_handled(self, request: Request, line: int) -> bool:
        """The client fails on it, the page tests the status, or the output shown has it."""
        step = self._step
        onward = "\n".join(text for number, text in step.lines if number >= line)
        if request.noticed or (request.hands_on_status and _TESTS_SOMETHING.search(onward)):
            return True
        shown = step.output.lines if step.output else step.output_within
        status = re.compile(rf"(?<![\w/.-]){request.status}(?![\w/-]|\.\d)")
        return self._http_error is None and any(status.search(line.text) for line in shown)

    def close(self) -> None:
        line = self._step.block.line + 1
        if self._http_error and not self._got_http_error:
            got = f"got HTTP {self._statuses[-1]}" if self._statuses else "sent no request"
            message = f"the page says this is refused with HTTP {self._http_error}, but it {got}"
            raise Failure("announced-error", line, message)
        if self._exit_status is not None and not self._got_failure:
            raise Failure("announced-error", line, "the page says this fails, but it succeeded")


def unannounced(request: Request, line: int, announced: str | None, output: str) -> Failure:
    instead = f"HTTP {announced}" if announced else "no error"
    message = f"{request.url} answered HTTP {request.status}, where the page announces {instead}"
    return Failure("http-error", line, message + last_words(output))


def last_words(output: str) -> str:
    """A program's last words, or all of a JSON answer, which may be spread over lines."""
    output = _POWERSHELLS_REMARK.sub("", output).strip()
    if not output:
        return ""
    last = " ".join(output.split()) if output[0] == "{" else output.splitlines()[-1].strip()
    return ": " + last[:_CAUSE_LENGTH]
