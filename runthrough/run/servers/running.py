"""The servers that a route has started, as processes or in containers."""

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from runthrough.run.docker.containers import Container, Containers
from runthrough.run.processes import JOB_VARIABLE, Processes, variable_of
from runthrough.run.servers import ports
from runthrough.run.terminal import Job, Log


@dataclass(frozen=True, slots=True)
class Server:
    port: int
    line: int  # of the command that started it
    host: psutil.Process | Container
    job: Job | None = field(default=None, compare=False)  # that command

    def log(self) -> str:
        """What it has printed, also where the page has sent that to a file."""
        if isinstance(self.host, Container):
            return self.host.log()
        logs = [self.job.stdout, self.job.stderr] if self.job else []
        with suppress(psutil.Error, OSError):
            for path in _output_files(self.host):
                if not any(log.path.exists() and path.samefile(log.path) for log in logs):
                    logs.append(Log(path))
        return "\n".join(log.read() for log in logs)


def _output_files(process: psutil.Process) -> list[Path]:
    if sys.platform == "linux":  # the file's own path may exist only in the sandbox
        return [path for n in (1, 2) if (path := Path(f"/proc/{process.pid}/fd/{n}")).is_file()]
    return [Path(file.path) for file in process.open_files() if file.fd in (1, 2)]


class Servers:
    def __init__(self, processes: Processes, containers: Containers, jobs: list[Job]) -> None:
        self.ports_used: set[int] = set()
        self._processes = processes
        self._containers = containers
        self._jobs = jobs
        self._by_port: dict[int, Server] = {}

    def running(self) -> list[Server]:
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

    def _server_on(self, port: int, hosts: list[psutil.Process | Container]) -> Server:
        known = self._by_port.get(port)
        if known and known.host in hosts:
            return known
        host = hosts[0]
        if isinstance(host, Container):
            starts = (job for job in reversed(self._jobs) if job.command.line == host.line)
            return Server(port, host.line, host, next(starts, None))
        name = variable_of(host, JOB_VARIABLE)
        job = next((job for job in self._jobs if job.name == name), self._jobs[-1])
        job.has_served = True
        return Server(port, job.command.line, host, job)
