"""A command's words as a program is given them, with a mark for what only a run would reveal."""

import re

from runthrough.asking.programs.installed import CannotJudge
from runthrough.check.launches import Launch
from runthrough.pages.model import Shell
from runthrough.programs.arguments import HOME, START, UNKNOWN, Argument
from runthrough.programs.invocation import is_flag

_SYNOPSIS = re.compile(r"\[(?:-|[A-Za-z_<]\S*\]$|[A-Za-z_]+$)|\{[{%]|\|$")
_NOT_AS_WRITTEN = re.compile(rf"[{UNKNOWN}{HOME[1]}{START[1]}{START[-1]}\u2026\0]|\.\.\.")
_EXPANDED = re.compile(r"""[^'"]*(?:[*?]|\{[^'"]*(?:,|\.\.)[^'"]*\})[^'"]*""")


def words_of(launch: Launch) -> list[Argument]:
    """Returns the words after the program's name."""
    words = launch.words[1:]
    if any(_SYNOPSIS.match(word.word.raw) for word in words):
        raise CannotJudge("it is a synopsis or a template")
    return [blanked(word) if _is_unknown(word, launch.shell) else word for word in words]


def _is_unknown(word: Argument, shell: Shell) -> bool:
    if shell is Shell.POWERSHELL and '"' in word.text:
        return True  # Its versions pass quotes on differently.
    return bool(_NOT_AS_WRITTEN.search(word.text) or _EXPANDED.fullmatch(word.word.raw))


def blanked(word: Argument) -> Argument:
    flag, equals, _ = word.text.partition("=")
    keeps_flag = equals and is_flag(flag) and not _NOT_AS_WRITTEN.search(flag)
    return word.with_text(f"{flag}={UNKNOWN}" if keeps_flag else UNKNOWN)


def variables_of(launch: Launch) -> dict[str, str]:
    return {
        name: UNKNOWN if _NOT_AS_WRITTEN.search(text) else text
        for name, text in launch.variables.items()
        if name.isidentifier()
    }


def quotes(message: str, word: str) -> bool:
    return bool(word) and re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", message) is not None
