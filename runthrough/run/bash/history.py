"""History expansion, which bash applies to what a reader pastes but not to a script.

At a prompt, `sudo !!` repeats the last command, and `echo "Hello!world"` is an error.
"""

import re
import subprocess

from runthrough.run.isolation.workspace import find_program

_EXPAND = 'set -o history -H; shopt -s extglob; history -s -- "$1"; history -p -- "$2"'
_SWITCH = re.compile(r"\bset +([-+])(?:H|o +histexpand)\b")
# The text of a here-document is not expanded.
_UP_TO_HERE_DOCUMENT = re.compile(r".*?(?<!<)<<(?!<)[^\n]*|.*", re.DOTALL)


class EventNotFound(Exception):
    """bash refuses the command, since its `!` refers to no earlier one."""


class History:
    def __init__(self) -> None:
        self._previous = ""
        self._is_on = True

    def expand(self, text: str) -> str:
        """Returns the command that bash would run. A separate bash expands it, and runs nothing."""
        if self._is_on and "!" in text:
            text = _UP_TO_HERE_DOCUMENT.sub(lambda head: self._ask_bash(head[0]), text, count=1)
        for sign in _SWITCH.findall(text):
            self._is_on = sign == "-"
        self._previous = text
        return text

    def _ask_bash(self, text: str) -> str:
        command = [find_program("bash") or "bash", "-c", _EXPAND, "bash", self._previous, text]
        try:
            done = subprocess.run(command, capture_output=True, env={}, encoding="utf-8")
        except (OSError, ValueError):  # The text is too long for an argument, or holds a NUL.
            return text
        if done.returncode:
            raise EventNotFound("bash: event not found: at a prompt, `!` needs single quotes")
        return done.stdout.removesuffix("\n")
