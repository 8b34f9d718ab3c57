"""One reader's sitting: the terminals, the servers they start, and clearing it all away."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import psutil

from runthrough.pages import Route, Shell
from runthrough.programs.description import Description
from runthrough.run.background import Background
from runthrough.run.bash.terminal import Bash
from runthrough.run.cmd.terminal import Cmd
from runthrough.run.cmd.wine.terminal import WineCmd
from runthrough.run.docker.containers import Container, Containers
from runthrough.run.inner_shells import cannot_type, opens_shell
from runthrough.run.judge import Ran, unannounced
from runthrough.run.powershell.terminal import PowerShell
from runthrough.run.processes import JOB_VARIABLE, Processes, end, interrupt, variable_of
from runthrough.run.python.terminal import Python
from runthrough.run.results import Failure
from runthrough.run.servers import ports
from runthrough.run.servers.running import Server, Servers
from runthrough.run.spawning import Spawner
from runthrough.run.terminal import Command, Job, Outcome, Terminal
from runthrough.run.traffic.log import RequestLog, refusals
from runthrough.run.traffic.watch import hub_ports
from runthrough.run.workspace import Workspace

LOOK_EVERY_SECONDS = 0.4
LONGEST_PAUSE_SECONDS = 3.0
# A command that has served for this long without returning is a server in the foreground.
SETTLE_SECONDS = 1.0
# How long a job or a container that no later command has used gets to show that it works.
GRACE_SECONDS = 5.0
# The last request may be the one that a server does not survive.
LAST_LOOK_SECONDS = 0.5
MAX_PRINTED_BYTES = 500_000_000


@dataclass(frozen=True, slots=True)
class Timeout:
    seconds: float
    accepts_server: bool = True
    started: float = field(default_factory=time.monotonic)

    @property
    def has_expired(self) -> bool:
        return time.monotonic() - self.started > self.seconds


class Session:
    def __init__(
        self,
        workspace: Workspace,
        spawner: Spawner,
        route: Route,
        shared_ports: Collection[int],
        stack: ExitStack,
        other_shells: Collection[Shell] = (),
        mask: Callable[[str], str] = str,
    ) -> None:
        """Whatever it starts is ended when `stack` closes."""
        self.described: Mapping[int, Description] = {}  # the page's servers, by line
        self.jobs: list[Job] = []
        self._shared_ports = {
            *shared_ports,
            *ports.proxy_ports(),
            *hub_ports(workspace.environment),
        }
        self._terminals: list[Terminal] = []
        self._foreground: list[tuple[Job, set[psutil.Process], list[Server]]] = []
        self._background = Background(self.jobs, mask)
        self._mask = mask
        self._asked: set[int] = set()  # ports
        self.page = ""  # the path of the one being run

        stack.callback(self._close_terminals)
        self._containers = Containers(workspace)
        stack.callback(self._containers.close)
        self._processes = Processes(workspace, spawner)
        stack.callback(self._processes.close)  # first, so that none can start another container
        self.servers = Servers(self._processes, self._containers, self.jobs)
        self._requests = RequestLog(workspace)
        shells = {*route.shells, *other_shells}
        if Shell.POWERSHELL in shells and os.name != "nt":
            self._requests.watch_curl_as("curl.exe")
        self._shells = {shell: _terminal_for(shell)(workspace, self._processes) for shell in shells}
        self.shell = self._shells[route.shell]  # the one that was used last
        self.python = Python(self.shell)
        self._terminals += [*self._shells.values(), self.python]

    def describe_shells(self) -> str:
        """All of them, since a step that is given only for cmd brings in Wine."""
        others = {each.description for each in self._shells.values() if each is not self.shell}
        return "; and ".join([self.shell.description, *sorted(others)])

    def last_jobs(self) -> dict[str, str]:
        """By shell, with the one in use last."""
        shells = sorted(self._shells.items(), key=lambda item: item[1] is self.shell)
        return {shell: each.last_finished.name for shell, each in shells if each.last_finished}

    def resume(self, last_jobs: Mapping[str, str], variables: Mapping[str, str]) -> None:
        for shell, name in last_jobs.items():
            if terminal := self._shells.get(Shell(shell)):
                terminal.resume_after(name, variables)
                self.shell = self.python.beside = terminal

    def forget_background(self) -> None:
        """Once the route has failed, so that the same death does not stop its clean-up."""
        for job in self.jobs:
            self._background.forget(job)
        for container in self._containers.all():
            container.was_stopped = True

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
        if terminal is not self.python and opens_shell(command.text):
            raise cannot_type(command.line)
        earlier = set(self.servers.running())
        self._hold_back_requests()
        self._containers.line, self._containers.page = command.line, self.page
        terminal.workspace.view.refresh()
        job = terminal.start(command)
        job.page = self.page
        self.jobs.append(job)

        next_look = time.monotonic() + LOOK_EVERY_SECONDS
        serving_since = None
        while (outcome := terminal.poll(job)) is None:
            time.sleep(0.02)
            if (now := time.monotonic()) < next_look:
                continue
            tick(job)
            terminal.workspace.view.refresh()
            self.check_background()
            self._refuse_prompt(job)
            new = [server for server in self.servers.running() if server not in earlier]
            next_look = _next_look_after(now)
            serving = self._serving(terminal, job, new) if timeout.accepts_server else []
            serving_since = (serving_since or now) if serving else None
            if serving_since and now - serving_since >= SETTLE_SECONDS:
                self._foreground.append((job, terminal.foreground(job), serving))
                terminal.leave_to_server()
                job.holds_terminal = True
                self._background.watch(job, terminal)
                return self._ran(job, Outcome(0))
            if job.printed() > MAX_PRINTED_BYTES:
                message = f"the command printed more than the limit of {MAX_PRINTED_BYTES:,} bytes"
                raise Failure("command-failed", command.line, message)
            if timeout.has_expired and not serving:
                message = f"the block did not finish within {timeout.seconds:g} s"
                raise Failure("timeout", command.line, message)
        terminal.note_return(job)
        self._refuse_prompt(job)
        self._background.watch(job, terminal, outcome)
        return self._ran(job, outcome)

    def _refuse_prompt(self, job: Job) -> None:
        """An image's own command may be a shell, which the page's words do not show."""
        line, is_fed = job.command.line, re.search("[|<]", job.command.text)
        if not is_fed and any(c.is_at_prompt and c.line == line for c in self._containers.all()):
            raise cannot_type(line)

    def _ran(self, job: Job, outcome: Outcome) -> Ran:
        requests = self._requests.take()
        self._asked.update(int(n) for each in requests for n in re.findall(r":(\d+)", each.url))
        return Ran(job, outcome, requests)

    def finish(self) -> None:
        """After the last command: whatever it left running must not be about to fail."""
        if self.servers.running():
            time.sleep(LAST_LOOK_SECONDS)
        while any(time.monotonic() - started < GRACE_SECONDS for started in self._unproven()):
            time.sleep(0.1)
            self.check_background()
        for terminal in self._shells.values():
            terminal.collect_background()
        self._collect_behind_servers()
        self._containers.refresh()
        self.check_background()
        for request in refusals(self._requests.take()):  # sent from the background
            if not request.noticed:
                raise unannounced(request, self.jobs[-1].command.line, None, "")

    def _unproven(self) -> list[float]:
        """When each job and container started that still runs, and is not known to work."""
        used = list(filter(self._has_answered, self.servers.running()))
        names = {variable_of(each, JOB_VARIABLE) for each in self._processes.alive()}
        jobs = [job for job in self.jobs if job.name in names or self._still_runs(job)]
        starts = [(job.command.line, job.started) for job in jobs]
        starts += [(each.line, each.started) for each in self._containers.running()]
        return [started for line, started in starts if all(line != each.line for each in used)]

    def _has_answered(self, server: Server) -> bool:
        """The page; or the runner, if it is a described server and not, say, a test suite."""
        if server.port not in self._asked:
            own = (self.description_of(job) for job in self.jobs if job.command.line == server.line)
            known = (each for each in own if each in self.described.values())
            if any(ports.is_ready(server.port, each.server.ready) for each in known):
                self._asked.add(server.port)
        return server.port in self._asked

    def _still_runs(self, job: Job) -> bool:
        """A subshell or a Python session does not show its job's name in its environment."""
        is_serving = job.holds_terminal and job.shell is not None and job.shell.poll() is None
        own = (each for each in self._terminals if each.suffix == job.script.suffix)
        return is_serving or next(own).left_running(job)

    def _collect_behind_servers(self) -> None:
        """A shell that waits for a server says how its other jobs ended only once that has."""
        for job, processes, _ in self._foreground:
            pids = [
                pid for each in self.jobs if each.shell is job.shell for pid in each.rows(".pids")
            ]
            if job.shell and not all(self._processes.pid_exists(int(pid)) for pid in pids):
                self.check_background()
                self._background.forget(job)
                end(processes)
                with suppress(subprocess.TimeoutExpired):
                    job.shell.wait(GRACE_SECONDS)

    def stop_servers(self) -> None:
        """Presses Ctrl-C in each server's terminal."""
        self.check_background()
        for job, processes, servers in self._foreground:
            self._background.forget(job)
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
                raise ports.port_in_use(port, line)

    def check_background(self) -> None:
        self._background.check()
        for container in self._containers.all():
            if container.crashed:
                log = self._mask(container.log())
                last_words = (log.strip().splitlines() or ["it logged nothing"])[-1]
                hints = [
                    f"; its {inside} is mounted from {source}, which is empty"
                    for inside, source in container.empty_binds().items()
                ]
                raise Failure(
                    "server-exited",
                    container.line,
                    f"the container that line {container.line} started exited with status "
                    f"{container.exit_status}: {last_words.rstrip('.')}{''.join(hints)}",
                    page=container.page,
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

    def description_of(self, job: Job) -> Description:
        """Of the server that the job starts. Empty if that is not described."""
        first, last = job.command.line, job.command.line + job.command.text.count("\n")
        known = (each for line, each in self.described.items() if first <= line <= last)
        return next(known, Description())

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
        path = self.description_of(job).server.ready
        return serving if any(ports.is_ready(server.port, path) for server in serving) else []


def _next_look_after(began: float) -> float:
    """Slow looks come less often, or they would take the page's processor time, as under Wine."""
    now = time.monotonic()
    return max(began + LOOK_EVERY_SECONDS, now + min(5 * (now - began), LONGEST_PAUSE_SECONDS))


def _terminal_for(shell: Shell) -> type[Terminal]:
    if shell is Shell.CMD:
        return Cmd if os.name == "nt" else WineCmd
    return Bash if shell is Shell.BASH else PowerShell


def _name_of(process: psutil.Process) -> str:
    try:
        return process.name()
    except (psutil.Error, OSError):  # the second under Wine
        return ""
