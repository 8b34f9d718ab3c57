"""bash, cmd and PowerShell: text -> Commands, each by its own rules."""

from collections.abc import Sequence

from runthrough.pages.model import Line, Shell
from runthrough.syntax.bash import BashLexer
from runthrough.syntax.cmd import CmdLexer
from runthrough.syntax.guessing import KnownPrograms
from runthrough.syntax.lexer import Lexer
from runthrough.syntax.powershell import PowerShellLexer
from runthrough.syntax.syntax import Script

_LEXERS: dict[Shell, type[Lexer]] = {
    Shell.BASH: BashLexer,
    Shell.CMD: CmdLexer,
    Shell.POWERSHELL: PowerShellLexer,
}


def parse_script(lines: Sequence[Line], shell: Shell, known: KnownPrograms | None = None) -> Script:
    """Never fails: what is malformed is recorded in `Script.problems`."""
    return _LEXERS[shell](lines, known or KnownPrograms()).parse()
