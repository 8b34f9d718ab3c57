"""Telling a command that the sandbox cannot run from one that would fail for a reader too."""

import re

from runthrough.pages import Shell
from runthrough.programs.description import Catalog
from runthrough.running.terminals.base import Terminal
from runthrough.shells.guessing import COMMON_PROGRAMS, looks_like_output, program_name
from runthrough.spelling import near_miss, words
from runthrough.standins.placeholders import clone_around, described_script, stands_for

_NOT_FOUND = re.compile(
    r"(\S+): command not found|The term '([^']+)' is not recognized"
    r"|Can't recognize '(\S+)[^\n]*' as an internal"
    r"|(?:failed to run command|env:) \W([\w.+-]+)\W: No such"
)
_PROGRAM = re.compile(r"[a-z][\w.+-]*|[A-Z][a-z]+-[A-Z]\w+")
_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
_NO_NETWORK = re.compile(
    r"failure in name resolution|Network is unreachable|EAI_AGAIN|ENOTFOUND|OfflineModeIsEnabled"
    r"|couldn't connect to 'https|offline mode|outgoing traffic has been disabled",
    re.IGNORECASE,
)
_OWN_MISTAKE = re.compile(
    r"(?:Name|Syntax|Indentation|Connection)Error|Connection refused|File exists|compile error"
)
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_READ_ONLY = re.compile(r"(/(?:usr|etc)/[\w./-]*).*Read-only file system")
_PATH = re.compile(r"[\w./\\:~-]+")
# Missing on Windows for every reader, so that no stand-in is owed.
_UNIX_ONLY = words("export source sudo ls rm cp mv cat grep sed awk chmod touch pwd apt apt-get")
_CMD_ONLY = words("dir del copy move md rd cls setx taskkill")


def what_is_missing(
    text: str, output: str, terminal: Terminal, shell: Shell, catalog: Catalog
) -> str | None:
    """What the sandbox lacks, if that is why the command with this text failed."""
    if found := _NOT_FOUND.search(output):
        return _missing_program(next(filter(None, found.groups())), text, shell, catalog)
    if reason := _missing_resource(output):
        return reason
    return (
        None if _OWN_MISTAKE.search(output) else _missing_content(text, output, terminal, catalog)
    )


def judges_content(text: str, output: str) -> bool:
    """Whether a command failed on what it was given, by a pipe's later stage or an `assert`."""
    return not _OWN_MISTAKE.search(output) and bool(
        _PIPE.search(text) or "AssertionError" in output
    )


def _missing_program(name: str, text: str, shell: Shell, catalog: Catalog) -> str | None:
    """Not a stray flag, a path, pasted output, another shell's command, or a slip of a name."""
    foreign = _CMD_ONLY if shell is Shell.BASH else _UNIX_ONLY
    if not _PROGRAM.fullmatch(name) or name in foreign or looks_like_output(text.strip()):
        return None
    is_cmdlet_elsewhere = name[0].isupper() and shell is not Shell.POWERSHELL
    known = [*catalog.programs, *COMMON_PROGRAMS]
    is_typo = program_name(name) not in known and near_miss(program_name(name), known)
    if is_cmdlet_elsewhere or is_typo:
        return None
    return f"`{name}` is not installed, and has no stand-in"


def _missing_resource(output: str) -> str | None:
    if module := _NO_MODULE.search(output):
        return f"the Python module `{module[1]}` is not installed beside runthrough"
    if _NO_NETWORK.search(output):
        return "it needs the network"
    if path := _READ_ONLY.search(output):
        return f"it changes {path[1]}, which belongs to the host"
    return None


def _missing_content(text: str, output: str, terminal: Terminal, catalog: Catalog) -> str | None:
    """The command used a placeholder, or looked for more than a clone's stand-in holds."""
    is_absent = re.search(r"No such file|not found|not exist|Cannot find", output, re.IGNORECASE)
    for word in dict.fromkeys(_PATH.findall(text)):
        if len(word) > 250:
            continue
        path = terminal.locate(word)
        if stands_for(path) and not described_script(path, catalog):
            return f"it needs the real content of {word}"
        if is_absent and word in output and (clone := clone_around(path)):
            return f"it needs the real content of the repository {clone.name}"
    return None
