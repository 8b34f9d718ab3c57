"""What goes on after its command has had its turn: servers, jobs and containers."""

import time
from collections.abc import Callable, Iterator

import psutil

from runthrough.run.docker.containers import Container, Containers
from runthrough.run.events import ContainerExited, Event, JobExited, PrintedTooMuch
from runthrough.run.jobs import Job, Outcome
from runthrough.run.judge import judge
from runthrough.run.logs import Log
from runthrough.run.polling import ticks
from runthrough.run.processes import JOB_VARIABLE, Processes, end, interrupt, variable_of
from runthrough.run.servers.running import Servers, redirected_output
from runthrough.run.terminal import Terminal

MAX_PRINTED_BYTES = 500_000_000
# A job or a container that no later command has used gets this long to show that it fails.
GRACE_SECONDS = 5.0


class Background:
    def __init__(
        self,
        jobs: list[Job],
        processes: Processes,
        containers: Containers,
        servers: Servers,
        mask: Callable[[str], str],
    ) -> None:
        self._jobs = jobs
        self._processes, self._containers, self._servers = processes, containers, servers
        self._mask = mask
        self._watched: dict[Job, Terminal] = {}
        self._judged: set[tuple[Job, Outcome]] = set()
        self._foreground: dict[Job, set[psutil.Process]] = {}  # those that hold a terminal

    def watch(self, job: Job, terminal: Terminal, outcome: Outcome) -> None:
        """Follows whatever a command that has returned has left running."""
        self._watched[job] = terminal
        if outcome.status:
            self._judged.update((job, each) for each in [outcome, *job.outcomes(".failed")])

    def leave_running(self, job: Job, terminal: Terminal) -> None:
        """The command keeps its terminal, and the reader opens another."""
        self._watched[job], self._foreground[job] = terminal, terminal.foreground(job)
        job.holds_terminal, job.printed_in_turn = True, job.output.size()
        terminal.leave_shell()

    def interrupt(self, job: Job) -> None:
        """Presses Ctrl-C in the terminal that the job holds."""
        self._watched.pop(job, None)
        attached = [
            each
            for each in self._containers.running()
            if each.attached and (each.page, each.line) == (job.page, job.line)
        ]
        interrupt(self._foreground.pop(job))
        for container in set(attached).intersection(self._containers.running()):
            self._containers.remove(container)

    def holding_terminals(self) -> list[Job]:
        return list(self._foreground)

    def stop_servers(self) -> None:
        self.check()
        for job in self.holding_terminals():
            self.interrupt(job)

    def forget(self) -> None:
        """After a failure, the same death must not stop the route's clean-up page too."""
        self._watched.clear()
        for container in self._containers.all():
            container.was_stopped = True

    def check(self) -> None:
        """Gives the judge everything that has happened since the last check."""
        for event in self._events():
            judge(event)

    def finish(self) -> None:
        """Gives whatever the last command left running the time to fail."""
        for _ in ticks(GRACE_SECONDS, longest_pause=0.1):
            if all(time.monotonic() - each.started > GRACE_SECONDS for each in self._unproven()):
                break
            self.check()
        self._collect_behind_servers()
        self.collect()

    def collect(self) -> None:
        """Has each idle shell say how its jobs have ended, and then checks."""
        for terminal in dict.fromkeys(self._watched.values()):
            terminal.collect_background()
        self._containers.refresh()
        self.check()

    def running(self) -> list[Job | Container]:
        """Returns the jobs of which something still runs, and the running containers."""
        names = {variable_of(each, JOB_VARIABLE) for each in self._processes.alive()}
        jobs = (j for j, shell in self._watched.items() if j.name in names or shell.left_running(j))
        return [*jobs, *self._containers.running()]

    def live_logs(self) -> Iterator[str]:
        """Yields the log of all that still runs, even where the page has sent it to a file."""
        for each in self.running():
            yield from [each.log()] if isinstance(each, Container) else each.output.streams()
        for process in self._processes.alive():
            yield from (Log(path).read() for path in redirected_output(process))

    def logs(self) -> dict[str, str]:
        """Returns what the containers wrote, and the commands that went on after their turn."""
        logs = {
            f"the server of line {job.line}": job.output.text()
            for job in self._jobs[:-1]
            if job.output.size() > job.printed_in_turn
        }
        for container in self._containers.all():
            logs[f"the container of line {container.line}"] = container.log()
        return logs

    def _events(self) -> Iterator[Event]:
        for job, terminal in self._watched.items():
            if job.output.size() > MAX_PRINTED_BYTES:
                yield PrintedTooMuch(job, MAX_PRINTED_BYTES)
            for outcome in terminal.late_failures(job):
                if (job, outcome) not in self._judged:
                    self._judged.add((job, outcome))
                    later_jobs = self._jobs[self._jobs.index(job) + 1 :]
                    yield JobExited(job, outcome, self._mask(terminal.cause_of(job)), later_jobs)
        for container in self._containers.all():
            if container.has_crashed:
                yield ContainerExited(container, self._mask(container.log()))

    def _unproven(self) -> list[Job | Container]:
        """Returns whatever still runs, less the servers that have answered a request."""
        proven = {server.line for server in self._servers.proven()}
        return [each for each in self.running() if each.line not in proven]

    def _collect_behind_servers(self) -> None:
        """A shell that waits for a server says how its other jobs ended only once that has."""
        for job, processes in self._foreground.items():
            beside = (each for each in self._jobs if each.shell is job.shell)
            pids = (int(pid) for each in beside for pid in each.rows(".pids"))
            if not all(map(self._processes.pid_exists, pids)):
                self.check()
                terminal = self._watched.pop(job, None)
                end(processes)
                for _ in ticks(GRACE_SECONDS):
                    if terminal is None or terminal.outcome_of(job):
                        break
