"""Where a command was meant to end, judged by its words and not by its continuation marks."""

import re

from runthrough.syntax.guessing import KnownPrograms
from runthrough.syntax.syntax import Command

OPTION = re.compile(r"(?:--?|[\u2013\u2014])[A-Za-z][^\s)]*(?:\s|$)")
_HAS_FLAG_OR_CMDLET = re.compile(r"(?<!\S)--?[A-Za-z]|^\(?[A-Z][a-z]+-[A-Z]")
_OPERATOR = re.compile(r"(?:\|\|?|&&)\s")
_OPERAND = re.compile(r"""["']?(?:\$\{?\w+\}?|https?://\S+|[\w.-]+/[\w./:-]+)["']?(?:\s|$)""")
_SYNOPSIS = re.compile(r"\[[A-Za-z. -]{1,40}\](?:\.\.\.)?")
_DOTTED_SETTING = re.compile(r"\+{0,2}[a-z_]\w*(?:\.\w+)+=\S")
_SUBCOMMANDS = ("install", "serve", "run", "clone", "download")
_TAKE_NO_COMMAND = ("curl", "mkdir", "cd", "wget")


def belongs_to(command: Command, text: str, known: KnownPrograms) -> bool:
    """Whether the line `text` plainly goes on with `command`."""
    if OPTION.match(text):
        return command.name not in ("", "...", "\u2026") and not is_synopsis(command)
    if _OPERATOR.match(text):
        return not text.rstrip().endswith("|")  # a row of a table
    if _DOTTED_SETTING.match(text):  # no variable has a dot in its name
        return len(command.words) > 1 and "=" in command.words[-1].raw and "=" not in command.name
    if not command.words or not _OPERAND.match(text) or known.starts_command(text):
        return False
    if text.startswith(("http", "'http", '"http')):
        return command.name.startswith(("curl", "wget"))
    return not text.startswith(".") and known.awaits_operand([w.raw for w in command.words])


def is_synopsis(command: Command) -> bool:
    """`tool [options]`, below which they are listed."""
    return _SYNOPSIS.fullmatch(command.last.raw) is not None


def cannot_take(command: Command, following: str, known: KnownPrograms) -> bool:
    """Whether a continuation joins the next command onto one that cannot take it."""
    if not known.starts_command(following):
        return False
    name, (first, *rest) = command.name, following.split()
    if name == "export":
        return "=" not in first
    if "install" in [word.raw for word in command.words[1:4]]:
        return bool(rest) and rest[0] in _SUBCOMMANDS  # `acme` is a package, `acme serve` not.
    is_command = len(rest) > 1 and "=" not in first and "/" not in first
    return is_command and is_whole(command, known)


def is_whole(command: Command, known: KnownPrograms) -> bool:
    """Whether its program is known to take neither another command nor a stray mark."""
    return command.name in _TAKE_NO_COMMAND or known.takes_no_command(
        [w.raw for w in command.words]
    )


def is_surely_command(text: str, known: KnownPrograms) -> bool:
    """An apostrophe in pasted output is no fault."""
    return known.starts_command(text) or _HAS_FLAG_OR_CMDLET.search(text) is not None
