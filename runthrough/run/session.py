"""A session holds one reader's terminals, and everything that their commands start."""

import math
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from runthrough.pages import Shell
from runthrough.run import background
from runthrough.run.background import Background
from runthrough.run.bash.terminal import Bash
from runthrough.run.cmd.terminal import Cmd
from runthrough.run.cmd.wine.terminal import WineCmd
from runthrough.run.docker.containers import Containers
from runthrough.run.events import AnsweredLate, PrintedTooMuch, Prompted, TimedOut
from runthrough.run.inner_shells import cannot_type, opens_shell
from runthrough.run.isolation.spawning import Spawner
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.jobs import Command, Job, Outcome
from runthrough.run.judge import judge
from runthrough.run.options import Options
from runthrough.run.polling import ticks
from runthrough.run.powershell.terminal import PowerShell
from runthrough.run.processes import Processes
from runthrough.run.prompts import (
    PYTHON_PROMPT,
    PromptWatch,
    ShownAnswers,
    is_relayed,
    obvious_answer,
)
from runthrough.run.python.terminal import Python
from runthrough.run.servers import ports
from runthrough.run.servers.running import PATIENCE_SECONDS, RunningServer, Servers
from runthrough.run.terminal import Terminal
from runthrough.run.traffic.log import Request, RequestLog
from runthrough.run.traffic.watch import hub_ports

LOOK_EVERY_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 3.0
# A program with no description is a server once it has served for this long without returning.
SETTLE_SECONDS = 1.0
# The last request may be the one that a server does not survive.
LAST_LOOK_SECONDS = 0.5
# A reader takes about this long to paste the next block, and a background server starts meanwhile.
BETWEEN_BLOCKS_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class Terms:
    """The terms on which the commands of one block run."""

    timeout: float
    accepts_server: bool = True
    inputs: list[str] = field(default_factory=list)  # Each is removed once it has been typed.
    shown: ShownAnswers = field(default_factory=ShownAnswers)  # for when the inputs are used up
    on_progress: Callable[[Job], None] = lambda job: None
    # If the page shows ^C, this tells whether the command has printed all that stands before it.
    is_time_to_interrupt: Callable[[Job], bool] | None = None
    started: float = field(default_factory=time.monotonic)

    @property
    def has_expired(self) -> bool:
        return time.monotonic() - self.started > self.timeout


class Session:
    def __init__(
        self,
        workspace: Workspace,
        spawner: Spawner,
        shells: Collection[Shell],
        options: Options,
        stack: ExitStack,
    ) -> None:
        """It starts in the first of `shells`. Whatever it starts is ended when `stack` closes."""
        self.workspace = workspace
        self.jobs: list[Job] = []
        self.page = ""  # the path of the one being run
        self._mask = options.secrets.mask
        self._shared_ports = {
            *options.shared_ports,
            *ports.proxy_ports(),
            *hub_ports(workspace.environment),
        }
        # The processes end first, so that none can start another container.
        terminals = stack.enter_context(ExitStack())
        self._containers = Containers(workspace, options.has_own_network)
        stack.callback(self._containers.close)
        stack.callback(self._containers.check_network)  # A refusal may have ended the route first.
        processes = stack.enter_context(closing(Processes(workspace, spawner)))
        self.servers = Servers(processes, self._containers, self.jobs)
        self.background = Background(
            self.jobs, processes, self._containers, self.servers, self._mask
        )
        self._requests = RequestLog(workspace)
        if Shell.POWERSHELL in shells and os.name != "nt":
            self._requests.watch_curl_as("curl.exe")
        self._shells = {
            shell: terminals.enter_context(closing(_terminal_for(shell)(workspace, processes)))
            for shell in dict.fromkeys(shells)
        }
        self.shell = next(iter(self._shells.values()))  # the one that was used last
        self.python = terminals.enter_context(closing(Python(self.shell)))

    def describe_shells(self) -> str:
        """Names them all, since a step that is given only for cmd brings in Wine."""
        others = {each.description for each in self._shells.values() if each is not self.shell}
        return "; and ".join([self.shell.description, *sorted(others)])

    def last_jobs(self) -> dict[str, str]:
        """Returns the name of each shell's last job, with the shell in use last."""
        shells = sorted(self._shells.items(), key=lambda item: item[1] is self.shell)
        return {shell: each.last_finished for shell, each in shells if each.last_finished}

    def resume(self, last_jobs: Mapping[str, str], variables: Mapping[str, str]) -> None:
        for shell, name in last_jobs.items():
            if terminal := self._shells.get(Shell(shell)):
                terminal.resume_after(name, variables)
                self.shell = self.python.beside = terminal

    def use(self, shell: Shell | None) -> Terminal:
        """For a step that is given only in another shell, a reader opens it in the same folder."""
        terminal = self._shells[shell] if shell else self.shell
        if terminal is not self.shell:
            terminal.open_in(self.shell.state().folder)
            self.shell = self.python.beside = terminal
        return terminal

    def run(self, terminal: Terminal, command: Command, terms: Terms) -> tuple[Job, Outcome]:
        """Returns when the command does, or when it has turned out to be a server and is ready."""
        if terminal.language and opens_shell(command.text, terminal.language):
            raise cannot_type(command.line)
        self._await_ports(ports.loopback_ports(command.text) - self._shared_ports, terms.started)
        self._requests.hold_back(self.foreign_ports())
        earlier = set(self.servers.running())
        self._containers.line, self._containers.page = command.line, self.page
        self.workspace.view.refresh()
        job = terminal.start(command, terms.inputs)
        job.page = self.page
        self.jobs.append(job)
        if terminal.console is None:
            self._count_typed_lines(terminal, job, terms.inputs)

        outcome = self._follow(terminal, job, terms, earlier)
        self._check_containers(job)
        if outcome:
            self.background.watch(job, terminal, outcome)
        elif not job.is_python_prompt:
            self.background.leave_running(job, terminal)
            if terms.is_time_to_interrupt:
                self.background.interrupt(job)
        return job, outcome or Outcome(0)

    def take_requests(self) -> list[Request]:
        """Returns the HTTP requests that the page has sent since the last call."""
        requests = self._requests.take()
        self.servers.note_asked(request.url for request in requests)
        return requests

    def finish(self) -> None:
        """After the last command, whatever it left running must not be about to fail."""
        if not all(server.program and server.is_ready() for server in self.servers.running()):
            time.sleep(LAST_LOOK_SECONDS)
        self.background.finish()
        if self.jobs:
            judge(AnsweredLate(self.jobs[-1], self.take_requests()))

    def foreign_ports(self) -> set[int]:
        """Returns the ports on which other programs listen, and which the page must not ask."""
        listening = ports.listening_ports()
        self.servers.running()  # after the listing, so that a port just opened is known as ours
        return listening - self.servers.ports_used - self._shared_ports

    def check_ports(self, first_lines: Mapping[int, int]) -> None:
        """Fails if any of these ports is taken. Each comes with the line that first names it."""
        listening = ports.listening_ports()
        for port, line in first_lines.items():
            if port not in self._shared_ports and (port in listening or not ports.is_free(port)):
                raise ports.port_in_use(port, line)

    def _follow(
        self, terminal: Terminal, job: Job, terms: Terms, earlier: set[RunningServer]
    ) -> Outcome | None:
        """Returns None for a command that is to be left running."""
        prompts, ready_since = PromptWatch(terminal, job), math.inf
        for now in _looks_until(lambda: terminal.poll(job)):
            terms.on_progress(job)
            self.workspace.view.refresh()
            self.background.check()
            self._check_containers(job)
            if job.output.size() > background.MAX_PRINTED_BYTES:
                judge(PrintedTooMuch(job, background.MAX_PRINTED_BYTES))
            if terms.is_time_to_interrupt and terms.is_time_to_interrupt(job):
                return None
            new = [server for server in self.servers.running() if server not in earlier]
            foreground = terminal.foreground(job) if new and terms.accepts_server else set()
            serving = [server for server in new if server.is_among(foreground)]
            if not serving:
                ready_since = math.inf
                prompt = prompts.prompt()
                if prompt is not None and not self._answer(prompt, terminal, job, terms):
                    self.python.take_over(terminal, job)
                    return None
            elif ready_since == math.inf and any(server.is_ready() for server in serving):
                ready_since = now
            is_described = any(server.program for server in serving)
            if now - ready_since >= (0 if is_described else SETTLE_SECONDS):
                return None
            if terms.has_expired and ready_since == math.inf:
                judge(TimedOut(job, terms.timeout))
        return terminal.outcome_of(job)

    def _answer(self, prompt: str, terminal: Terminal, job: Job, terms: Terms) -> bool:
        """Returns False at a Python prompt, where the reader types the page's next examples."""
        assert terminal.console
        answer = terms.inputs.pop(0) if terms.inputs else None
        if answer is None and not terminal.console.hides_input():
            answer = terms.shown.answer_to(prompt)
        if answer is None:
            is_local = isinstance(terminal, Bash) and not is_relayed(terminal.foreground(job))
            if prompt == PYTHON_PROMPT and is_local:
                return False
            answer = obvious_answer(prompt)
        if answer is None:
            judge(Prompted(job, self._mask(prompt)))
        else:
            terminal.console.type(answer)
        return True

    def _count_typed_lines(self, terminal: Terminal, job: Job, inputs: list[str]) -> None:
        """Without a console, only the command's text tells which of the lines it takes."""
        count = terminal.lines_read_by(job.command)
        if count > len(inputs):
            judge(Prompted(job, ""))
        del inputs[:count]

    def _await_ports(self, wanted: set[int], block_started: float) -> None:
        """Waits for a server that has opened only another port, or is new in the background."""
        for _ in ticks(PATIENCE_SECONDS if wanted else 0, LOOK_EVERY_SECONDS):
            if wanted <= self.foreign_ports() | self.servers.ports_used:
                return
            is_starting = any(
                time.monotonic() - BETWEEN_BLOCKS_SECONDS < each.started < block_started
                for each in self.background.running()
                if isinstance(each, Job) and not each.has_served
            )
            if not (is_starting or self.servers.may_open_another_port()):
                return
            self.background.check()

    def _check_containers(self, job: Job) -> None:
        self._containers.check_network()
        # An image's own command may be a shell, which the page's words do not show.
        is_fed = re.search("[|<]", job.command.text)
        if not is_fed and any(
            c.is_at_prompt and c.line == job.line for c in self._containers.all()
        ):
            raise cannot_type(job.line)


def _looks_until(is_done: Callable[[], object]) -> Iterator[float]:
    """Yields the time whenever a look at a running command is due.

    Slow looks come less often, or they would take the page's processor time, as under Wine.
    """
    due = time.monotonic() + LOOK_EVERY_SECONDS
    for _ in ticks():
        if is_done():
            return
        if (began := time.monotonic()) >= due:
            yield began
            now = time.monotonic()
            due = now + min(max(10 * (now - began), LOOK_EVERY_SECONDS), LONGEST_PAUSE_SECONDS)


def _terminal_for(shell: Shell) -> type[Terminal]:
    if shell is Shell.CMD:
        return Cmd if os.name == "nt" else WineCmd
    return Bash if shell is Shell.BASH else PowerShell
