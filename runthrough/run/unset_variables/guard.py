"""Skipping a block that needs a variable of a block that did not run.

With `OUT` unset, `rm -rf "$OUT/"*` names the root folder.
"""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from runthrough.pages import Page, Shell
from runthrough.pages.files import decode
from runthrough.pages.model import Line
from runthrough.plan.routes import Route
from runthrough.plan.steps import Kind, Step
from runthrough.plan.tutorials import around
from runthrough.run.batch.selection import same_route_on
from runthrough.run.options import Options
from runthrough.run.terminal import Terminal
from runthrough.run.unset_variables.blocks import mentions_in
from runthrough.run.unset_variables.mention import ANY, Mention, Scope
from runthrough.run.values import Values

# The shells provide these, and do not list them among the page's variables.
_COMPUTED = re.compile(
    r"BASH\w*|S?RANDOM|E?UID|PPID|SECONDS|EPOCH\w+|LINENO|PIPESTATUS|FUNCNAME|GROUPS|REPLY|_|IFS"
    r"|HOSTNAME|OSTYPE|MACHTYPE|CD|DATE|TIME|ERRORLEVEL|true|false|null|args|input|this|HOME|PWD"
    r"|PID|PROFILE|Host|Error|Matches|LASTEXITCODE|PS\w+|Is(?:Windows|Linux|MacOS)|\w+Preference",
    re.IGNORECASE,
)
# The language of a script, by its suffix. Python has no shell.
_SHELLS = {
    ".sh": Shell.BASH,
    ".bat": Shell.CMD,
    ".cmd": Shell.CMD,
    ".ps1": Shell.POWERSHELL,
    ".py": None,
}


@dataclass(eq=False)
class _Turn:
    """One step of one of the session's pages."""

    page: Page
    step: Step
    values: Values
    ran_before: float = 0  # the lines before this one have run
    has_failed: bool = False

    @cached_property
    def mentions(self) -> list[Mention]:
        step = self.step
        if step.kind in (Kind.OUTPUT, Kind.TREE):
            return []
        lines = [Line(number, self.values.fill(text)) for number, text in step.lines]
        shell = step.parsed.shell if step.parsed else step.block.shell or step.shell or Shell.BASH
        return mentions_in(lines, None if step.block.is_python else shell)

    @property
    def sets(self) -> list[Mention]:
        """A saved file sets nothing, and a full stop in plain text is no `source` command."""
        is_code = self.step.is_run or self.step.parsed
        found = () if self.step.writes_file else self.mentions
        return [each for each in found if each.sets and (is_code or each.name != ANY)]


class _Setter(NamedTuple):
    turn: _Turn
    mention: Mention

    @property
    def has_run(self) -> bool:
        return self.mention.line < self.turn.ran_before


class UnsetVariables:
    """Follows the steps of all the pages of one session. A step has not run until it is noted."""

    def __init__(self, page: Page, route: Route, options: Options) -> None:
        pages = options.around or around(page)
        before, after = (
            [(part.page, same_route_on(part.page, route, options.catalog)) for part in parts]
            for parts in (pages.before, pages.after)
        )
        self._given = options.values.variables
        self._turns = {
            step.block: _Turn(each, step, options.values)
            for each, taken in (*before, (page, route), *after)
            for step in (taken.all_steps if taken else ())
        }

    def note_passed(self, step: Step) -> None:
        self._turns[step.block].ran_before = math.inf

    def note_failed(self, step: Step, line: int) -> None:
        """`line` is where the failure was. A server of another block may have caused it."""
        turn = self._turns[step.block]
        turn.ran_before = line if line <= step.block.end_line else 0
        turn.has_failed = True

    def reason_to_skip(self, step: Step, shell: Terminal | None) -> str | None:
        """`shell` is the one that would run the step, or start its Python. A dry run has none."""
        if not step.is_run:
            return None
        turn, turns = self._turns[step.block], list(self._turns.values())
        earlier = turns[: turns.index(turn)]
        if not any(each.sets for each in earlier if each.ran_before < math.inf):
            return None
        setters = [_Setter(each, mention) for each in earlier for mention in each.sets]
        for read in _reads_of(turn, earlier, shell):
            if missed := self._missed_setter(read, turn, setters, shell):
                return _describe(read, turn, missed)
        return None

    def _missed_setter(
        self, read: Mention, turn: _Turn, setters: list[_Setter], shell: Terminal | None
    ) -> _Setter | None:
        """Returns the line that would have set the variable, if nothing else has."""
        fold = str if turn.step.shell is Shell.BASH or read.scope is Scope.PYTHON else str.upper
        name = fold(read.name)
        own = [s for s in setters if (fold(s.mention.name), s.mention.scope) == (name, read.scope)]
        ran, missed = [s for s in own if s.has_run], [s for s in own if not s.has_run]
        if read.scope is Scope.ENVIRONMENT and name in map(fold, self._given):
            return None
        if shell is None or read.scope is Scope.PYTHON:
            return missed[-1] if missed and not ran else None
        if turn.step.block.is_python and any(each.turn.step.block.is_python for each in ran):
            return None  # `os.environ` has it, although the shell does not
        live = _live_variables(shell, read.scope, is_exported=turn.step.block.is_python)
        value = {fold(key): text for key, text in live.items()}.get(name)
        if not missed:
            unknown = [s for s in setters if s.mention.name == ANY and not s.has_run]
            is_needed = value is None and not (read.is_quoted or _COMPUTED.fullmatch(read.name))
            return unknown[-1] if unknown and is_needed else None
        # The user's own `OUT` is not the page's, and a failed `OUT=$(...)` leaves an empty one.
        is_inherited = any(fold(key) == name and text == value for key, text in os.environ.items())
        is_void = value == "" and missed[-1].turn.has_failed
        return missed[-1] if value is None or is_void or (is_inherited and not ran) else None


def _reads_of(turn: _Turn, earlier: list[_Turn], shell: Terminal | None) -> Iterator[Mention]:
    """Yields the step's own, and those of each script that it starts, even through another."""
    yield from (each for each in turn.mentions if not each.sets)
    own = {each.name for each in turn.sets}
    saved = {
        PurePath(each.step.file).name: each.step.script
        for each in earlier
        if each.step.kind is Kind.FILE
    }
    seen: set[str] = set()
    for line, text in turn.step.lines:
        for name, script in _scripts_named(text, saved, shell, seen):
            lines = [Line(line, row) for row in script.splitlines()]
            for each in mentions_in(lines, _SHELLS.get(PurePath(name).suffix, Shell.BASH)):
                if not each.sets and each.scope is Scope.ENVIRONMENT and each.name not in own:
                    yield each._replace(line=line, is_quoted=True)


def _scripts_named(
    text: str, saved: Mapping[str, str], shell: Terminal | None, seen: set[str]
) -> Iterator[tuple[str, str]]:
    """Yields each one's name and text: as the page has saved it, or as it is on the disk."""
    words = set(re.findall(r"[\w./\\-]+", text))
    for word in (words | {f"{word.title()}file" for word in words}) - seen:  # `make` reads Makefile
        seen.add(word)
        script = saved.get(PurePath(word).name)
        if shell and not script and (PurePath(word).suffix in _SHELLS or word.endswith("file")):
            with suppress(OSError, UnicodeError):
                script = decode(shell.locate(word).read_bytes())[0]
        if script:
            yield word, script
            yield from _scripts_named(script, saved, shell, seen)


def _live_variables(shell: Terminal, scope: Scope, is_exported: bool) -> Mapping[str, str]:
    if scope is Scope.POWERSHELL:
        return shell.own_variables()
    environment = shell.state().environment
    is_one_namespace = not is_exported and shell.language is not Shell.POWERSHELL
    return shell.own_variables() | environment if is_one_namespace else environment


def _describe(read: Mention, turn: _Turn, missed: _Setter) -> str:
    place = f"line {missed.mention.line}"
    place += "" if missed.turn.page is turn.page else f" of {missed.turn.page.path.as_posix()}"
    verb = "may set" if missed.mention.name == ANY else "sets"
    fate = "failed" if missed.turn.has_failed else "was not run"
    return f"line {read.line} uses `{read.name}`, which {place} {verb}, in a block that {fate}"
