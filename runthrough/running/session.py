"""One reader's sitting: the terminals, the servers they start, and clearing it all away."""

import os
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field

import psutil

from runthrough.pages import Route, Shell
from runthrough.programs.description import Description
from runthrough.running import ports
from runthrough.running.containers import Container, Containers
from runthrough.running.processes import Processes, interrupt
from runthrough.running.request_log import Request, RequestLog
from runthrough.running.results import Failure
from runthrough.running.servers import Server, Servers
from runthrough.running.terminals.base import Command, Job, Outcome, Terminal
from runthrough.running.terminals.bash import Bash
from runthrough.running.terminals.cmd import Cmd
from runthrough.running.terminals.powershell import PowerShell
from runthrough.running.terminals.python import Python
from runthrough.running.wine.terminal import WineCmd
from runthrough.running.workspace import Workspace

LOOK_EVERY_SECONDS = 0.4
# A command that has served for this long without returning is a server in the foreground.
SETTLE_SECONDS = 1.0
MAX_PRINTED_BYTES = 500_000_000


@dataclass(frozen=True, slots=True)
class Timeout:
    seconds: float
    accepts_server: bool = True
    started: float = field(default_factory=time.monotonic)

    @property
    def has_expired(self) -> bool:
        return time.monotonic() - self.started > self.seconds


@dataclass(frozen=True, slots=True)
class Ran:
    job: Job
    outcome: Outcome
    requests: list[Request]


class Session:
    def __init__(
        self,
        workspace: Workspace,
        route: Route,
        shared_ports: Collection[int],
        described: Mapping[int, Description],
        stack: ExitStack,
    ) -> None:
        """Whatever it starts is ended when `stack` closes. `described` has servers by line."""
        self._described = described
        self.jobs: list[Job] = []
        self._shared_ports = {*shared_ports, *ports.proxy_ports()}
        self._terminals: list[Terminal] = []
        self._foreground: list[tuple[set[psutil.Process], list[Server]]] = []

        stack.callback(self._close_terminals)
        self._containers = Containers(workspace)
        stack.callback(self._containers.close)
        self._processes = Processes(workspace.id)
        stack.callback(self._processes.close)  # first, so that none can start another container
        self.servers = Servers(self._processes, self._containers, self.jobs)
        self._requests = RequestLog(workspace)
        if Shell.POWERSHELL in route.shells and os.name != "nt":
            self._requests.watch_curl_as("curl.exe")
        self._shells = {
            shell: _terminal_for(shell)(workspace, self._processes) for shell in route.shells
        }
        self.shell = self._shells[route.shell]  # the one that was used last
        self.python = Python(self.shell)
        self._terminals += [*self._shells.values(), self.python]

    def use(self, shell: Shell | None) -> Terminal:
        """A reader opens another shell, for a step given only in that one, in the same folder."""
        terminal = self._shells[shell] if shell else self.shell
        if terminal is not self.shell:
            terminal.open_in(self.shell.state().folder)
            self.shell = self.python.beside = terminal
        return terminal

    def run(
        self, terminal: Terminal, command: Command, timeout: Timeout, tick: Callable[[Job], None]
    ) -> Ran:
        """Returns when the command does, or when it has turned out to be a server and is ready."""
        earlier = set(self.servers.running())
        self._hold_back_requests()
        self._containers.line = command.line
        job = terminal.start(command)
        self.jobs.append(job)

        next_look = time.monotonic() + LOOK_EVERY_SECONDS
        serving_since = None
        while (outcome := terminal.poll(job)) is None:
            time.sleep(0.02)
            if (now := time.monotonic()) < next_look:
                continue
            next_look = now + LOOK_EVERY_SECONDS
            tick(job)
            self.check_containers()
            new = [server for server in self.servers.running() if server not in earlier]
            serving = self._serving(terminal, job, new) if timeout.accepts_server else []
            serving_since = (serving_since or now) if serving else None
            if serving_since and now - serving_since >= SETTLE_SECONDS:
                self._foreground.append((terminal.foreground(job), serving))
                terminal.leave_to_server()
                return Ran(job, Outcome(0), self._requests.take())
            if job.printed() > MAX_PRINTED_BYTES:
                message = f"the command printed more than the limit of {MAX_PRINTED_BYTES:,} bytes"
                raise Failure("command-failed", command.line, message)
            if timeout.has_expired and not serving:
                message = f"the block did not finish within {timeout.seconds:g} s"
                raise Failure("timeout", command.line, message)
        terminal.note_return(job)
        return Ran(job, outcome, self._requests.take())

    def stop_servers(self) -> None:
        """Presses Ctrl-C in each server's terminal."""
        for processes, servers in self._foreground:
            containers = [server.host for server in servers if isinstance(server.host, Container)]
            interrupt(processes)
            for container in containers:
                if container in self._containers.published_ports().values():
                    self._containers.remove(container)
        self._foreground.clear()

    def check_ports(self, named: dict[int, int]) -> None:
        """`named` gives the line that first names each port."""
        listening = set(ports.listeners())
        for port, line in named.items():
            if port not in self._shared_ports and (port in listening or not ports.is_free(port)):
                raise port_in_use(port, line)

    def check_containers(self) -> None:
        for container in self._containers.all():
            if container.crashed:
                last_words = (container.log().strip().splitlines() or ["it logged nothing"])[-1]
                hints = [
                    f"; its {inside} is mounted from {source}, which is empty"
                    for inside, source in container.empty_binds().items()
                ]
                raise Failure(
                    "server-exited",
                    container.line,
                    f"the container that line {container.line} started exited with status "
                    f"{container.exit_status}: {last_words.rstrip('.')}{''.join(hints)}",
                )

    def logs(self) -> dict[str, str]:
        """What the containers wrote, and the commands that went on after their turn."""
        logs = {
            f"the server of line {job.command.line}": job.stdout.read() + job.stderr.read()
            for job in self.jobs[:-1]
            if job.printed() > job.printed_in_turn
        }
        for container in self._containers.all():
            logs[f"the container of line {container.line}"] = container.log()
        return logs

    def _close_terminals(self) -> None:
        for terminal in self._terminals:
            terminal.close()

    def _hold_back_requests(self) -> None:
        listening = set(ports.listeners())
        self.servers.running()  # after the listing, so that a port just opened is known as ours
        self._requests.hold_back(listening - self.servers.ports_used - self._shared_ports)

    def _serving(self, terminal: Terminal, job: Job, servers: list[Server]) -> list[Server]:
        """Those of the servers that the job is waiting for, if one of them is ready."""
        foreground = terminal.foreground(job) if servers else set()
        is_docker = any(_name_of(process).startswith("docker") for process in foreground)
        serving = [
            server
            for server in servers
            if server.host in foreground
            or (isinstance(server.host, Container) and server.host.attached and is_docker)
        ]
        first, last = job.command.line, job.command.line + job.command.text.count("\n")
        known = (each for line, each in self._described.items() if first <= line <= last)
        path = next(known, Description()).server.ready
        return serving if any(ports.is_ready(server.port, path) for server in serving) else []


def port_in_use(port: int, line: int) -> Failure:
    return Failure(
        "port-in-use",
        line,
        f"port {port} is already in use by {ports.holder_of(port)}, so no request was sent; "
        f"stop that program, or pass --share-port {port} if the page is meant to talk to it",
    )


def _terminal_for(shell: Shell) -> type[Terminal]:
    if shell is Shell.CMD:
        return Cmd if os.name == "nt" else WineCmd
    return Bash if shell is Shell.BASH else PowerShell


def _name_of(process: psutil.Process) -> str:
    try:
        return process.name()
    except psutil.Error:
        return ""
