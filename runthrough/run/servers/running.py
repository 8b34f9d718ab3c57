"""The servers that a route has started, as processes or in containers."""

import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

import psutil

from runthrough.programs.program import Program
from runthrough.run.docker.containers import Container, Containers
from runthrough.run.jobs import Job
from runthrough.run.logs import Log
from runthrough.run.processes import JOB_VARIABLE, Processes, name_of, variable_of
from runthrough.run.servers import ports

# A server gets this long to load where it is only likely, and not certain, that it is loading.
PATIENCE_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class RunningServer:
    port: int
    line: int  # of the command that started it
    host: psutil.Process | Container
    job: Job | None = field(default=None, compare=False)  # that command
    program: Program | None = field(default=None, compare=False)  # if it has a description
    found: float = field(default_factory=time.monotonic, compare=False)

    def is_ready(self) -> bool:
        """Asks the server at its readiness path."""
        status = ports.status_of(self.port, (self.program or Program()).server.ready)
        if status == ports.NOT_HTTP and self.program and self.job:
            # A model server's workers talk on such ports long before its API is up.
            return str(self.port) in self.job.command.text
        if status == HTTPStatus.BAD_REQUEST:  # KServe's answer while loading, and others' for ever
            return time.monotonic() - self.found > PATIENCE_SECONDS
        return status not in (None, HTTPStatus.SERVICE_UNAVAILABLE)

    def is_among(self, processes: set[psutil.Process]) -> bool:
        """A container counts if one of the processes is a Docker client that is attached to it."""
        if isinstance(self.host, Container):
            return self.host.attached and any(name_of(p).startswith("docker") for p in processes)
        return self.host in processes

    def log(self) -> str:
        """Returns what it has printed, even where the page has sent that to a file."""
        if isinstance(self.host, Container):
            return self.host.log()
        streams = self.job.output.streams() if self.job else []
        files = [Log(path).read() for path in redirected_output(self.host)]
        return "\n".join(dict.fromkeys([*streams, *files]))


def redirected_output(process: psutil.Process) -> list[Path]:
    """Returns the files that take the process's standard output and standard error."""
    with suppress(psutil.Error, OSError):
        if sys.platform == "linux":  # The file's own path may exist only in the sandbox.
            return [path for n in (1, 2) if (path := Path(f"/proc/{process.pid}/fd/{n}")).is_file()]
        return [Path(file.path) for file in process.open_files() if file.fd in (1, 2)]
    return []


class Servers:
    def __init__(self, processes: Processes, containers: Containers, jobs: list[Job]) -> None:
        self.programs: Mapping[int, Program] = {}  # the page's described servers, by line
        self.ports_used: set[int] = set()
        self.ports_asked: set[int] = set()
        self._processes = processes
        self._containers = containers
        self._jobs = jobs
        self._by_port: dict[int, RunningServer] = {}

    def running(self) -> list[RunningServer]:
        hosts: dict[int, list[psutil.Process | Container]] = {}
        processes = sorted(self._processes.alive(), key=lambda process: process.pid)
        for process, own in ports.ports_by_process(processes).items():
            for port in own:
                hosts.setdefault(port, []).append(process)
        for port, container in self._containers.published_ports().items():
            hosts.setdefault(port, []).append(container)
        self._by_port = {port: self._server_on(port, found) for port, found in hosts.items()}
        self.ports_used |= hosts.keys()
        return list(self._by_port.values())

    def note_asked(self, urls: Iterable[str]) -> None:
        self.ports_asked.update(port for url in urls for port in ports.loopback_ports(url))

    def proven(self) -> list[RunningServer]:
        """Returns those that have answered the page, and the described ones that are ready.

        An open port alone proves nothing, since a test suite may have opened it.
        """
        running = self.running()
        unasked = (each for each in running if each.port not in self.ports_asked)
        self.ports_asked.update([each.port for each in unasked if each.program and each.is_ready()])
        return [server for server in running if server.port in self.ports_asked]

    def may_open_another_port(self) -> bool:
        """Returns whether a server in the foreground has not yet answered on any of its ports."""
        proven = {server.job for server in self.proven()}
        jobs = {server.job for server in self._by_port.values()} - proven
        return any(job and job.holds_terminal for job in jobs)

    def _server_on(self, port: int, hosts: list[psutil.Process | Container]) -> RunningServer:
        known = self._by_port.get(port)
        if known and known.host in hosts:
            return known
        host, latest_first = hosts[0], self._jobs[::-1]
        if isinstance(host, Container):
            job = next((job for job in latest_first if job.line == host.line), None)
            return RunningServer(port, host.line, host, job, self._program_of(job) if job else None)
        name = variable_of(host, JOB_VARIABLE)
        job = next((job for job in latest_first if job.name == name), latest_first[0])
        job.has_served = True
        return RunningServer(port, job.line, host, job, self._program_of(job))

    def _program_of(self, job: Job) -> Program | None:
        lines = range(job.line, job.command.end_line + 1)
        return next((self.programs[line] for line in lines if line in self.programs), None)
