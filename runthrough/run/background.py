"""What goes on after its command has had its turn: servers in the foreground, and jobs."""

import re
import signal
from collections.abc import Callable

from runthrough.run.judge import last_words
from runthrough.run.results import Failure
from runthrough.run.terminal import Job, Outcome, Terminal

_STOPS = re.compile(
    r"""(?<![a-z"'])(?:p?kill(?! -0)|killall|taskkill|fuser|stop|shutdown|down|terminate|rm -f)"""
    r"(?![a-z])",
    re.IGNORECASE,
)
_ASKED_TO_END = (129, 128 + signal.SIGINT, 128 + signal.SIGTERM)
_KILLED = 137  # by the page, or for want of memory
_NEVER_STARTED = (126, 127)


class Background:
    def __init__(self, jobs: list[Job], mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._jobs = jobs
        self._watched: dict[Job, Terminal] = {}
        self._judged: set[tuple[Job, Outcome]] = set()

    def watch(self, job: Job, terminal: Terminal, judged: Outcome | None = None) -> None:
        self._watched[job] = terminal
        if judged and judged.status:
            self._judged.update((job, each) for each in [judged, *job.failures(".failed")])

    def forget(self, job: Job) -> None:
        self._watched.pop(job, None)

    def check(self) -> None:
        """Raises a Failure for the first that has ended badly, and not at the page's wish."""
        for job, terminal in self._watched.items():
            for outcome in terminal.late_failures(job):
                if (job, outcome) not in self._judged and not self._was_stopped(job, outcome):
                    raise _failure(job, outcome, self._mask)
                self._judged.add((job, outcome))

    def _was_stopped(self, job: Job, outcome: Outcome) -> bool:
        since = self._jobs[self._jobs.index(job) :]
        if outcome.status in _ASKED_TO_END or outcome.status in _NEVER_STARTED:
            return outcome.status in _ASKED_TO_END
        if outcome.status != _KILLED:  # a server may take its time, and exit with any status
            since = [each for each in since[-2:] if job.has_served and each is not job]
        return any(_STOPS.search(each.command.text) for each in since)


def _failure(job: Job, outcome: Outcome, mask: Callable[[str], str]) -> Failure:
    line = outcome.line or job.command.line
    what = "server" if job.holds_terminal or job.has_served else "background job"
    cause = last_words(mask(job.cause() or job.stderr.read() or job.stdout.read()))
    cause = cause.replace(str(job.script), job.page)
    message = f"the {what} that line {line} started exited with status {outcome.status}{cause}"
    return Failure("server-exited", line, message, command=job.command.text, page=job.page)
