"""What the shells, servers and containers report. judge.py decides what each event means."""

from collections.abc import Sequence
from typing import NamedTuple

from runthrough.plan.steps import Step
from runthrough.run.docker.containers import Container
from runthrough.run.jobs import Job, Outcome
from runthrough.run.logs import Printed
from runthrough.run.traffic.log import Request


class Returned(NamedTuple):
    """A command has returned, or has turned out to be a server and is ready."""

    step: Step
    shown: str  # what the page shows as the output of this command, or of its whole block
    job: Job
    outcome: Outcome
    printed: Printed  # with secrets masked, like all text in an event
    requests: Sequence[Request]
    complaint: str  # of a shell, among what the command printed

    @property
    def has_failed(self) -> bool:
        return bool(self.outcome.status or self.complaint)


class BlockEnded(NamedTuple):
    step: Step
    commands: Sequence[Returned]


class Prompted(NamedTuple):
    """A command waits for the reader to type, and the page gives no more input."""

    job: Job
    prompt: str


class TimedOut(NamedTuple):
    job: Job
    seconds: float


class PrintedTooMuch(NamedTuple):
    job: Job
    limit: int


class JobExited(NamedTuple):
    """Something that a command left running has ended with a status other than 0."""

    job: Job
    outcome: Outcome
    printed: str
    later_jobs: Sequence[Job]


class ContainerExited(NamedTuple):
    container: Container
    log: str


class AnsweredLate(NamedTuple):
    """Background jobs have sent these requests since the last command."""

    job: Job
    requests: Sequence[Request]


Event = (
    Returned
    | BlockEnded
    | Prompted
    | TimedOut
    | PrintedTooMuch
    | JobExited
    | ContainerExited
    | AnsweredLate
)
