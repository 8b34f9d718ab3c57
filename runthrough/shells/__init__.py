"""bash, cmd and PowerShell: text -> Commands, each by its own rules."""

from collections.abc import Sequence

from runthrough.pages.model import Line, Shell
from runthrough.shells.bash import BashLexer
from runthrough.shells.cmd import CmdLexer
from runthrough.shells.guessing import KnownPrograms
from runthrough.shells.lexer import Lexer
from runthrough.shells.powershell import PowerShellLexer
from runthrough.shells.syntax import Script

_LEXERS: dict[Shell, type[Lexer]] = {
    Shell.BASH: BashLexer,
    Shell.CMD: CmdLexer,
    Shell.POWERSHELL: PowerShellLexer,
}


def parse_script(lines: Sequence[Line], shell: Shell, known: KnownPrograms | None = None) -> Script:
    """Never fails: what is malformed is recorded in `Script.problems`."""
    return _LEXERS[shell](lines, known or KnownPrograms()).parse()
