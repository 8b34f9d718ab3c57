"""The stand-in for fetching a repository with Git."""

import re
from pathlib import Path

from runthrough.programs.behaviours import effects_of
from runthrough.programs.effects import Write
from runthrough.programs.invocation import Invocation
from runthrough.standins.notes import Kind, note, settings
from runthrough.standins.placeholders import CLONE_MARK, clone_around
from runthrough.standins.programs.described import invocation_of
from runthrough.standins.programs.errors import Refusal
from runthrough.standins.programs.machines import Host
from runthrough.standins.programs.performing import perform
from runthrough.standins.programs.real import run_real

_REMOTE = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")
_NEEDS_ORIGIN = ("checkout", "switch", "pull", "fetch", "submodule", "sparse-checkout", "reset")
_GIT_ERROR = 128


def git(name: str, arguments: list[str]) -> None:
    found = settings().catalog.for_command([name, *arguments])
    if found and any(map(_REMOTE.match, arguments)):
        note(Kind.USED, found[0].name)
        _clone(invocation_of(found[0], arguments[found[1] - 1 :]))
        return
    verb = "".join(arguments[:1])
    if verb == "lfs" or (verb in _NEEDS_ORIGIN and clone_around(Path.cwd())):
        note(Kind.USED, f"git {verb}")
    else:
        run_real(name, arguments)


def _clone(invocation: Invocation) -> None:
    for effect in effects_of(invocation, Host()):
        folder = Host().find(effect.path.text) if isinstance(effect, Write) else None
        if folder and (folder.is_file() or (folder.is_dir() and any(folder.iterdir()))):
            raise Refusal(f"`{folder.name}` already exists and is not an empty folder", _GIT_ERROR)
        perform(effect, invocation, Host())
        if folder:
            (folder / CLONE_MARK).touch()
