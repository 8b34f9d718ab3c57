"""Says what a line looks like: a command, pasted output, or the syntax of one particular shell.

These answers are guesses from the shape of a line. They are used only where the page does not say.
"""

import re
from collections.abc import Collection

from runthrough.pages.model import Shell
from runthrough.spelling import words

COMMON_PROGRAMS = frozenset(
    words(
        """accelerate apt apt-get bash brew cargo cat cd chmod chown cmake conda copy cp curl
        deepspeed del dnf docker docker-compose echo export gcloud git helm kubectl ls make mkdir
        move mpirun mv mvn npm npx pip pip3 pipx pnpm podman poetry popd pushd pytest python python3
        ray rm rmdir set sh sleep source sudo tar torchrun touch tree unzip uv uvx virtualenv wget
        yarn yum"""
    )
)

UNIX_SHELLS = ("sh", "ash", "bash", "dash", "zsh", "fish")

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=|\$[\w:]+\s*=")
_OUTPUT = re.compile(
    r"""(?!\[[ ](?:-[a-z][ ]|"\$)) [{\[]\s*["\d{-]  # JSON, but not `[ -f a ]`
    | "[^"]*"\s*: | [A-Za-z][\w.-]*:(?:\s|$)  # a key, of JSON or of a report
    | \[[A-Za-z][^\]]*\](?!::)[ :\[] | \(\w+[^()]*pid=  # the prefix of a log
    | [=*_-]{3} | [+|][-=]{2} | \.\.\.$  # a rule, a table's border or an ellipsis
    | \d | [^\x00-\x7f\u2013\u2014]  # a number, or a character that starts no program's name
    | [A-Z][a-z]+[.!]+$ | [A-Z][A-Za-z0-9']*,?[ ]+[A-Za-z0-9(]  # a sentence
    | [d-][r-][w-][xs-][r-][w-] | total[ ]\d  # the rows of `ls -l`
    | [*<][ ] | [*<>]$ | >[ ](?:[A-Z]+[ ]/|[A-Za-z][\w-]*:[ ])  # the lines of `curl -v`
    | -\w,[ ]-- | --[\w-]++(?:[ ]\S++)?[ ]{2,}+[A-Za-z(]\S*+[ ][A-Za-z]  # the rows of `--help`
    """,
    re.VERBOSE,
)
_MAY_BE_COMMAND = re.compile(
    r"""(?![A-Z][a-z']+\.*\s | [\d.]+[%\s] | \.\.\.)  # not a sentence, a number or an ellipsis
    (?:["$%~.\w/][\w"$%{}./\\-]* | \[(?=[ ]) | &) (?:\s | [;&|>])
    | [A-Za-z]:(?:\\|\s$)  # a drive
    | [\u279c\u276f\uff04\u200b\ufeff]  # a prompt, or an invisible character""",
    re.VERBOSE | re.ASCII,
)
_TABLE_ROW = re.compile(r"[\w./-]+(?: [A-Z]+)* {2,}[^\s#\\^`-]")
_COMMANDS_LIKE_OUTPUT = frozenset(
    words("7z call dir for goto if md rem rscript start timeout type")
)

# Each of these has syntax that works in its own shell only.
_BASH_SYNTAX = re.compile(
    r"""[ '"]\\$  # a continuation
    | \$\{?[A-Za-z_]\w*+(?!:|[ ]*=) | \$\( | [ =]~/  # an expansion
    | [ =]'[^'"\n]{0,200}(?:"|'(?:\s|$)) | [ ]'\{  # single quotes
    | \S[ ]{1,8}\#[ ]  # a comment after a command
    | \bmkdir[ ]-p[ ] | ^[ ]*(?:export[ ]|source[ ]|sudo[ ]|\./|[A-Z_]+=)
    """,
    re.MULTILINE | re.VERBOSE,
)
_CMD_SYNTAX = re.compile(
    r"""[ ]\^[ ]*$  # a continuation
    | %(?![0-9A-Fa-f]{2}%)[A-Za-z_]\w+%  # a variable, but not `%E4%` in a URL
    | [ =][A-Za-z]:\\ | ^[ ]*(?:set[ ]"?\w+=|\w+\.exe\b)
    """,
    re.MULTILINE | re.VERBOSE,
)
_POWERSHELL_SYNTAX = re.compile(
    r"\$env:\w| `$|^\(?(?:Invoke|New|Set|Get|Remove|Expand|Start)-[A-Z]", re.MULTILINE
)
_WINDOWS_HABITS = re.compile(
    r"[\w.]\\[\w.]{2,}\\|\.\\\w|[ =][A-Za-z]:\\\w|^(?:choco|py|scoop|winget) ",  # path or program
    re.MULTILINE,
)


def program_name(word: str) -> str:
    """Returns `acme` for `.\\bin\\ACME.exe`."""
    name = word.replace("\\", "/").rpartition("/")[2]
    lowered = name.lower()
    return lowered[:-4] if lowered.endswith(".exe") else name


class KnownPrograms:
    """This knows the common programs by name. A catalog adds those that it describes."""

    programs: Collection[str] = ()

    def starts_command(self, line: str) -> bool:
        """Tells whether a line begins with a known program or an assignment."""
        first = "".join(line.split(None, 1)[:1])
        name = program_name(first)
        return name in COMMON_PROGRAMS or name in self.programs or bool(_ASSIGNMENT.match(first))


def looks_like_output(line: str) -> bool:
    """Tells whether a line begins as pasted output does, and as hardly any command does."""
    if not _OUTPUT.match(line):
        return False
    first = "".join(line.split(None, 1)[:1]).lower()
    return first not in COMMON_PROGRAMS and first not in _COMMANDS_LIKE_OUTPUT


def may_be_command(line: str) -> bool:
    """`acme run` and `R CMD build` may be commands, and a sentence or a table's row may not."""
    return _MAY_BE_COMMAND.match(line + "\n") is not None and not is_table_row(line)


def is_table_row(line: str) -> bool:
    return _TABLE_ROW.match(line) is not None


def guess_shell(text: str) -> Shell | None:
    """Returns the shell whose syntax a block uses, or None if the block suits any."""
    if _POWERSHELL_SYNTAX.search(text):
        return Shell.POWERSHELL
    if not _CMD_SYNTAX.search(text):
        return Shell.BASH if _BASH_SYNTAX.search(text) else None
    is_mostly_bash = len(_BASH_SYNTAX.findall(text)) >= len(_CMD_SYNTAX.findall(text))
    return Shell.BASH if is_mostly_bash else Shell.CMD


def is_for_windows(text: str) -> bool:
    """Tells whether a block plainly cannot work on Linux."""
    return guess_shell(text) not in (Shell.BASH, None) or _WINDOWS_HABITS.search(text) is not None
