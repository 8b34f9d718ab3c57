"""This package has one parser for each of bash, cmd and PowerShell. No parser raises an error."""

from collections.abc import Sequence

from runthrough.pages.model import Line, Shell
from runthrough.syntax.bash import BashParser
from runthrough.syntax.cmd import CmdParser
from runthrough.syntax.guessing import KnownPrograms
from runthrough.syntax.parser import Parser
from runthrough.syntax.powershell import PowerShellParser
from runthrough.syntax.syntax import Script

_PARSERS: dict[Shell, type[Parser]] = {
    Shell.BASH: BashParser,
    Shell.CMD: CmdParser,
    Shell.POWERSHELL: PowerShellParser,
}


def parse_script(lines: Sequence[Line], shell: Shell, known: KnownPrograms | None = None) -> Script:
    """Reads what the author meant.

    Broken continuations are repaired and listed in `problems`, `<name>` is a placeholder, and
    pasted output is set aside in `output`.
    """
    return _PARSERS[shell](lines, known or KnownPrograms()).parse()


def parse_exactly(lines: Sequence[Line], shell: Shell) -> Script:
    """Reads what the shell will do with the lines, and repairs nothing."""
    return _PARSERS[shell](lines, None).parse()


def split_commands(lines: Sequence[Line], shell: Shell) -> list[Sequence[Line]]:
    """Groups the lines as the shell takes them, without the comments and blank lines between."""
    script = parse_exactly(lines, shell)
    groups = [statement.lines for statement in script.statements]
    return [*groups, script.unread] if script.unread else groups


def statement_length(lines: Sequence[Line], shell: Shell) -> int | None:
    """Returns how many lines the first statement takes, or None if the shell waits for more."""
    return _PARSERS[shell](lines, None).statement_length() if lines else None
