"""Where a command runs, and what it sees of the World from there."""

import posixpath
import re
from dataclasses import dataclass

from runthrough.check.checkout import Miss
from runthrough.check.facts import Container, Use
from runthrough.check.files import Entry, is_under, resolve
from runthrough.check.world import ShellState, World
from runthrough.pages.model import Block, Line, Shell
from runthrough.programs.arguments import HOME, START, UNKNOWN, Argument
from runthrough.programs.catalog import Catalog
from runthrough.programs.effects import Purpose
from runthrough.programs.models import Model
from runthrough.syntax.syntax import Command

_RAW_FILE = re.compile(
    r"https://(?:raw\.githubusercontent|github)\.com/([\w.-]+/[\w.-]+)/(?:raw/)?(?:refs/heads/)?"
    r"(?:main|master)/((?:[\w-][\w.-]*/)*[\w.-]+)"
)
_IN_HERE_TEXT = re.compile(r"\$(?:(\w+)|\{(\w+)\}|\([^()]*\)|\{[^{}]*\})")


@dataclass(slots=True)
class CommandContext:
    world: World
    block: Block
    command: Command
    shell: Shell
    state: ShellState
    depth: int = 0  # of shells and containers within each other

    @property
    def container(self) -> Container | None:
        return self.state.container

    # What a program may look at

    @property
    def catalog(self) -> Catalog:
        return self.world.catalog

    def has(self, path: str) -> bool:
        return self.entry_at(path) is not None

    def model_at(self, path: str) -> Model | None:
        return entry.model if (entry := self.entry_at(path)) else None

    def text_of(self, path: str) -> list[Line] | None:
        if path != "-":
            return entry.text if (entry := self.entry_at(path)) else None
        lines = self.command.here_text
        if lines is None or not self.command.expands_here_text:
            return lines

        def value(found: re.Match[str]) -> str:
            known = self.state.variables.get(found[1] or found[2] or "")
            return known.text if known and len(known.text) < 500 else UNKNOWN

        return [Line.at(line.span, _IN_HERE_TEXT.sub(value, line.text)) for line in lines]

    def variable(self, name: str) -> str | None:
        """One that the text mentions, or that is set for this command alone, has some value."""
        if value := self.state.variables.get(name):
            return value.text
        is_own = any(assignment.name == name for assignment in self.command.assignments)
        is_mentioned = is_own or any(name in prose.text for prose in self.world.page.prose)
        return UNKNOWN if is_mentioned else None

    # Paths

    def seen_path(self, text: str) -> str | None:
        return resolve(text, self.state.folder, self.shell is not Shell.BASH and not self.container)

    def host_path(self, text: str) -> str | None:
        """None if the path is unknown, or in a container and outside its mounts."""
        seen = self.seen_path(text)
        if seen is None or self.container is None:
            return seen
        mount = self.container.mount_of(seen)
        if mount is None or mount.host is None:
            return None
        return posixpath.normpath(f"{mount.host}/{seen[len(mount.target) :]}")

    def entry_at(self, text: str) -> Entry | None:
        return self.world.files.get(self.host_path(text))

    def _places(self, text: str) -> tuple[list[str], bool]:
        """What this path may be in the repository, and whether the reader is surely there."""
        checkout, files = self.world.checkout, self.world.files
        path, here, text = self.host_path(text), self.host_path("."), text.replace("\\", "/")
        if checkout is None or (self.container and path is None):
            return [], False
        if path is None:
            return checkout.places_adrift(text), False
        places = checkout.places(path, files)
        if not places and not files.get(path) and self._is_adrift(path, text):
            return checkout.places_adrift(text), False
        if not places or checkout.clone_around(path):
            is_inside = True
        else:
            is_inside = any(map(checkout.repository.is_folder, checkout.places(here or "/", files)))
        # A later section often starts afresh, wherever the last `cd` led.
        afresh = checkout.from_starts(text) if places else []
        return (
            (places + afresh, True) if is_inside else (places + checkout.places_adrift(text), False)
        )

    def _is_adrift(self, path: str, text: str) -> bool:
        """A relative path, after a `cd` to some folder of the reader's that no step has filled."""
        is_outside = not path.startswith(START[:2]) and not text.startswith(("/", HOME))
        return is_outside and not self.world.files.is_in_unknown_folder(path, below="")

    def in_repository(self, text: str) -> str | None:
        """The path in the page's repository that this one names, if that has it."""
        checkout = self.world.checkout
        return (
            next(filter(checkout.repository.has, self._places(text)[0]), None) if checkout else None
        )

    def sources_of(self, path: str) -> list[str]:
        if (entry := self.entry_at(path)) and not entry.guessed:
            return ["\n".join(line.text for line in entry.text)] if entry.text else []
        checkout, places = self.world.checkout, dict.fromkeys(self._places(path)[0])
        return list(filter(None, map(checkout.repository.text_of, places))) if checkout else []

    def text_of_folder(self, path: str, holding: str) -> str:
        """A published copy counts too, if its address has the project's name."""
        checkout = self.world.checkout
        if checkout is None or not checkout.is_current:
            return ""
        repository, name = checkout.repository, posixpath.basename(path.rstrip("/"))
        folders = [found] if (found := self.in_repository(path)) else []
        if not folders and not repository.names.isdisjoint(path.lower().split("/")[:-1]):
            folders = repository.named(name)
        folders = [folder for folder in folders if repository.has(f"{folder}/{holding}")]
        return repository.text_under(folders[0]) if len(folders) == 1 else ""

    def look_up(self, argument: Argument, guessed: bool = False) -> str | None:
        """As `in_repository`, and records a miss."""
        checkout, entry = self.world.checkout, self.entry_at(argument.text)
        if checkout is None or (entry and not entry.guessed):
            return None
        if found := _RAW_FILE.fullmatch(argument.text):
            if found[1].lower() in checkout.repository.remotes and not checkout.repository.has(
                found[2]
            ):
                checkout.misses.append(Miss(argument, self.block, [found[2]], True, guessed))
            return None
        places, is_inside = self._places(argument.text)
        shipped = next(filter(checkout.repository.has, places), None)
        if places and not shipped and not self.command.conditional:
            is_cloned = checkout.clone_around(self.host_path(argument.text) or "") is not None
            miss = Miss(argument, self.block, places, is_cloned, guessed, not is_inside)
            checkout.misses.append(miss)
        return shipped

    def use(self, argument: Argument, purpose: Purpose) -> Use | None:
        """Records that the command names a path. None if nothing can be said of the path."""
        world, container = self.world, self.container
        if (seen := self.seen_path(argument.text)) is None:
            if purpose in (Purpose.READ, Purpose.RUN):
                self.look_up(argument)
            return None
        use = Use(argument, purpose, self.block, seen, self.host_path(argument.text), container)
        use.folder_line = self.state.folder_line
        use.mount = container.mount_of(seen) if container else None
        if use.path is not None:
            use.entry = world.files.get(use.path)
            if purpose in (Purpose.READ, Purpose.RUN):
                use.shipped = self.look_up(argument)
            elif use.entry is None:
                use.shipped = self.in_repository(argument.text)
            use.absence = world.files.absence(use.path, in_models=purpose is Purpose.DRAFT)
            if use.absence and self.state.may_be_elsewhere and not is_under(use.path, START):
                return None
            use.same_name_elsewhere = use.absence and use.absence.same_name_elsewhere
            made_by = use.absence.may_be_made_by if use.absence else use.entry and use.entry.line
            lines = [made_by, None if use.absence else use.folder_line]
            if entry := use.entry:  # a later step may have put another model there
                listed = [each.span.page_line for each in (entry.listed or {}).values()]
                lines += [*listed, entry.model.line if entry.model else None]
                if entry.made_again:
                    needs = ((use.line, line) for line in (entry.line, *listed))
                    world.also_met_by |= dict.fromkeys(needs, entry.made_again)
            world.needs += [(use.line, line) for line in lines if line]
        elif container:
            use.same_name_elsewhere = world.files.same_name_elsewhere(seen)
            # An image that may hold files of its own is doubted only about a model of the host's.
            is_models = use.same_name_elsewhere and use.same_name_elsewhere.model
            may_have = container.has_own_files and (purpose.writes or not is_models)
            if use.mount or may_have or any(is_under(seen, path) for path in container.written):
                return None
        if not self.command.conditional:
            world.uses.append(use)
        return use

    def make(self, argument: Argument, is_file: bool = False, opaque: bool = False) -> Entry | None:
        if path := self.host_path(argument.text):
            return self.world.files.make(path, argument.span, is_file, opaque)
        if self.container and (seen := self.seen_path(argument.text)):
            self.container.written.add(seen)
        self.mark_unknown_near(argument.text)
        return None

    def mark_unknown_near(self, text: str) -> None:
        """A path that is only partly known was written: its known folder may now hold anything."""
        known = re.split(rf"[{UNKNOWN}*{{]", text)[0]
        folder = posixpath.dirname(known.replace("\\", "/")) or "."
        if path := self.host_path(folder):
            self.world.files.mark_unknown(path, self.command.line)
            if folder != "." and (entry := self.world.files.make(path, self.command.span)).line:
                entry.opaque = True
