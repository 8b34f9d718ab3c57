"""Where a command runs, and what it can see and do from there.

A path given to a method is as the program sees it: from its working folder, and in its container.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from runthrough.check.checkout import Miss, Places
from runthrough.check.facts import Container, JsonText, Purpose, Server, Use
from runthrough.check.files import Entry, is_under, resolve
from runthrough.check.launches import Launch, StartedAs
from runthrough.check.world import ShellState, World
from runthrough.pages.model import Block, Line, Shell
from runthrough.programs.arguments import START, UNKNOWN, Argument, read_json
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Model
from runthrough.programs.refusals import Refusal
from runthrough.programs.usage import usage_refusals
from runthrough.syntax.syntax import Command

_RAW_FILE = re.compile(
    r"https://(?:raw\.githubusercontent|github)\.com/([\w.-]+/[\w.-]+)/(?:raw/)?(?:refs/heads/)?"
    r"(?:main|master)/((?:[\w-][\w.-]*/)*[\w.-]+)"
)
_EXPANDED_IN_HERE_TEXT = re.compile(
    r"\$(?:(\w+)|\{(\w+)\}|\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\})|(?<!\\)`[^`]*`"
)


class Interpreter(Protocol):
    """A behaviour calls back into this when its program runs another, as `sudo` does."""

    def run_program(self, context: "CommandContext", words: Sequence[Argument]) -> None: ...

    def run_script(self, context: "CommandContext", lines: Sequence[Line]) -> None: ...


class CommandContext(Struct, eq=False):
    interpreter: Interpreter
    world: World
    block: Block
    command: Command
    shell: Shell
    state: ShellState
    environment: Mapping[str, str] = {}  # Only this command has these.
    depth: int = 0  # This counts the programs around it, such as shells and containers.
    started_as: StartedAs = "command"
    source_file: str | None = None  # This is the program's source in the page's repository.

    @property
    def container(self) -> Container | None:
        return self.state.container

    # These run another program.

    def run(
        self,
        words: Sequence[Argument],
        started_as: StartedAs = "command",
        source_file: str | None = None,
    ) -> None:
        inner = replace(self, depth=self.depth + 1, started_as=started_as, source_file=source_file)
        self.interpreter.run_program(inner, words)

    def run_in(self, state: ShellState, words: Sequence[Argument]) -> None:
        """Runs a command in a container's shell."""
        replace(self, state=state, shell=Shell.BASH, environment={}).run(words)

    def run_script(self, lines: Sequence[Line]) -> None:
        """Runs commands in a new bash."""
        inner = replace(self, state=self.state.fork(), depth=self.depth + 1)
        self.interpreter.run_script(inner, lines)

    # These look at the World.

    def variable(self, name: str) -> str | None:
        value = self.state.variables.get(name)
        return self.environment.get(name, value.text if value else None)

    def may_be_set(self, name: str) -> bool:
        """The reader may have set any variable, but a container has only those it is given."""
        container = self.container
        if container is None or self.variable(name) is not None:
            return True
        run = container.invocation
        return not container.is_described or run.open_ended or "--env-file" in run.given

    def seen_path(self, text: str) -> str | None:
        return resolve(text, self.state.folder, self.shell is not Shell.BASH and not self.container)

    def host_path(self, text: str) -> str | None:
        """Returns None if the path is unknown, or is in a container and outside its mounts."""
        seen = self.seen_path(text)
        if seen is None or self.container is None:
            return seen
        mount = self.container.mount_of(seen)
        if mount is None or mount.host is None:
            return None
        return posixpath.normpath(f"{mount.host}/{seen[len(mount.target) :]}")

    def entry_at(self, text: str) -> Entry | None:
        return self.world.files.get(self.host_path(text))

    def has(self, path: str) -> bool:
        return self.entry_at(path) is not None

    def model_at(self, path: str) -> Model | None:
        return entry.model if (entry := self.entry_at(path)) else None

    def lines_of(self, path: str) -> list[Line] | None:
        """Returns the lines that the page has put in a file, or with `-` on standard input."""
        if path != "-":
            return entry.text if (entry := self.entry_at(path)) else None
        lines = self.command.here_text
        if lines is None or not self.command.expands_here_text:
            return lines

        def value(found: re.Match[str]) -> str:
            known = self.state.variables.get(found[1] or found[2] or "")
            return known.text if known and len(known.text) < 500 else UNKNOWN

        return [Line.at(line.span, _EXPANDED_IN_HERE_TEXT.sub(value, line.text)) for line in lines]

    def text_of(self, path: str) -> str | None:
        """Returns the text of a file that a step has saved, or that the repository has."""
        if (entry := self.entry_at(path)) and not entry.guessed:
            return "\n".join(line.text for line in entry.text) if entry.text else None
        shipped, checkout = self.in_repository(path), self.world.checkout
        return checkout.repository.text_of(shipped) if checkout and shipped else None

    # These look at the page's repository.

    def in_repository(self, text: str) -> str | None:
        """Returns the path in the repository that this one names, if the repository has it."""
        checkout = self.world.checkout
        paths = self._places(text).paths
        return next(filter(checkout.repository.has, paths), None) if checkout else None

    def look_up(self, argument: Argument, guessed: bool = False) -> str | None:
        """Does the same as `in_repository`, and records a miss unless a step has made the path."""
        checkout, entry = self.world.checkout, self.entry_at(argument.text)
        if checkout is None or (entry and not entry.guessed):
            return None
        self.look_up_address(argument)
        places = self._places(argument.text)
        paths = places.paths
        shipped = next(filter(checkout.repository.has, paths), None)
        is_new = all(miss.argument != argument for miss in checkout.misses[-20:])
        if paths and not shipped and is_new and not self.command.conditional:
            miss = Miss(
                argument, self.block, paths, places.is_anchored, guessed, places.cwd_unknown
            )
            checkout.misses.append(miss)
        return shipped

    def look_up_address(self, url: Argument) -> None:
        """Records a miss for the raw URL of a file that the repository's main branch lacks."""
        checkout, found = self.world.checkout, _RAW_FILE.fullmatch(url.text)
        if checkout is None or found is None or checkout.repository.has(found[2]):
            return
        if found[1].lower() in checkout.repository.remotes:
            checkout.misses.append(Miss(url, self.block, [found[2]], True, guessed=False))

    def _places(self, text: str) -> Places:
        checkout, path = self.world.checkout, self.host_path(text)
        if checkout is None or (self.container and path is None):
            return Places([])
        return checkout.places(text, path, self.host_path("."))

    # These change the World.

    def refuse(self, refusals: Refusal | Iterable[Refusal]) -> None:
        """A block that is meant to fail has no refusals."""
        if not self.block.directive("fails"):
            self.world.refusals += [refusals] if isinstance(refusals, Refusal) else refusals

    def check_usage(self, invocation: Invocation) -> None:
        if self.world.checks_usage:
            self.refuse(usage_refusals(invocation, self.may_be_set))

    def read_json(self, argument: Argument, reader: str, needs_object: bool = False) -> None:
        if self.world.checks_usage:
            json = read_json(argument.text)
            text = JsonText(argument, reader, json, self.shell, self.command, needs_object)
            self.world.json_texts.append(text)

    def listen(self, ports: tuple[int, ...] | None = None) -> Server:
        """Records that the command may listen on these ports of the host, or on any port."""
        server = Server(self.command.first.span, self.block, self.command, self.container)
        server.ports = None if self.container else ports
        self.world.servers.append(server)
        return server

    def note_launch(self, words: Sequence[Argument]) -> None:
        """Records the command for `--ask-programs`."""
        if not self.world.checks_usage:
            return
        state = self.state
        variables = {name: value.text for name, value in state.variables.items()}
        launch = Launch(
            started_as=self.started_as,
            words=list(words),
            file=self.source_file,
            block=self.block,
            command=self.command,
            shell=self.shell,
            variables={**variables, **self.environment},
            variables_known=state.variables_known,
            packages=self.world.packages,
            is_elsewhere=state.may_be_elsewhere or state.container is not None,
        )
        self.world.launches.append(launch)

    def use(self, argument: Argument, purpose: Purpose, in_model: bool = False) -> Use | None:
        """Records that the command needs a path. Returns None if nothing can be said of it.

        With `in_model`, the path leads from a model's folder, to which only steps add a draft.
        """
        container, seen = self.container, self.seen_path(argument.text)
        is_input = purpose in (Purpose.READ, Purpose.RUN)
        shipped = self.look_up(argument) if is_input else None
        if seen is None:
            return None
        use = Use(argument, purpose, self.block, seen, self.host_path(argument.text), container)
        use.folder_line = self.state.folder_line
        use.mount = container.mount_of(seen) if container else None
        files = self.world.files
        if use.path is None:
            use.same_name_elsewhere = files.same_name_elsewhere(seen)
        else:
            use.entry = files.get(use.path)
            use.shipped = shipped if is_input or use.entry else self.in_repository(argument.text)
            use.absence = files.absence(use.path, in_models=in_model)
            use.same_name_elsewhere = use.absence.same_name_elsewhere if use.absence else None
        if self._may_exist_unseen(use):
            return None
        if not self.command.conditional:
            self.world.uses.append(use)
        return use

    def _may_exist_unseen(self, use: Use) -> bool:
        """Says whether the path may be in an image, in an unknown mount, or on another machine."""
        if use.path is not None:
            is_absolute = not is_under(use.path, START)
            return use.absence is not None and is_absolute and self.state.may_be_elsewhere
        assert use.container
        if use.mount or any(is_under(use.seen, path) for path in use.container.written):
            return True
        # An image that holds files of its own is doubted only about a model that is on the host.
        is_hosts_model = use.same_name_elsewhere and use.same_name_elsewhere.model
        return use.container.has_own_files and (use.purpose.writes or not is_hosts_model)

    def make(self, argument: Argument, is_file: bool = False, opaque: bool = False) -> Entry | None:
        if path := self.host_path(argument.text):
            return self.world.files.make(path, argument.span, is_file, opaque)
        if self.container and (seen := self.seen_path(argument.text)):
            self.container.written.add(seen)
        self.may_write_near(argument.text)
        return None

    def may_write_near(self, text: str = "") -> None:
        """The path's known folder, or else the working folder, may now hold anything."""
        known = re.split(rf"[{UNKNOWN}*{{]", text)[0]
        folder = posixpath.dirname(known.replace("\\", "/")) or "."
        if path := self.host_path(folder):
            self.world.files.mark_unknown(path, self.command.line)
            if folder != "." and (entry := self.world.files.make(path, self.command.span)).line:
                entry.opaque = True
