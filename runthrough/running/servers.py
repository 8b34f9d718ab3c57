"""The servers that a route has started, as processes or in containers."""

from dataclasses import dataclass

import psutil

from runthrough.running import ports
from runthrough.running.containers import Container, Containers
from runthrough.running.processes import JOB_VARIABLE, Processes, variable_of
from runthrough.running.terminals.base import Job


@dataclass(frozen=True, slots=True)
class Server:
    port: int
    line: int  # of the command that started it
    host: psutil.Process | Container


class Servers:
    def __init__(self, processes: Processes, containers: Containers, jobs: list[Job]) -> None:
        self.ports_used: set[int] = set()
        self._processes = processes
        self._containers = containers
        self._jobs = jobs
        self._by_port: dict[int, Server] = {}

    def running(self) -> list[Server]:
        hosts: dict[int, list[psutil.Process | Container]] = {}
        for process in sorted(self._processes.alive(), key=lambda process: process.pid):
            for port in ports.ports_of(process):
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
            return Server(port, host.line, host)
        name = variable_of(host, JOB_VARIABLE)
        job = next((job for job in self._jobs if job.name == name), self._jobs[-1])
        job.has_served = True
        return Server(port, job.command.line, host)
