"""What a line looks like: a command, pasted output, or the syntax of one particular shell."""

import re
from collections.abc import Collection

from runthrough.pages.model import Shell
from runthrough.spelling import words

COMMON_PROGRAMS = frozenset(
    words(
        """accelerate apt apt-get bash brew cat cd chmod chown cmake conda copy cp curl deepspeed
        del docker echo export gcloud git helm kubectl ls make mkdir move mpirun mv npm pip pip3
        podman poetry popd pushd pytest python python3 ray rm rmdir set sh sleep source sudo tar
        torchrun touch tree unzip uv uvx wget"""
    )
)

UNIX_SHELLS = ("sh", "ash", "bash", "dash", "zsh", "fish")

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=|\$[\w:]+\s*=")
_OUTPUT = re.compile(
    r"""(?!\[[ ](?:-[a-z][ ]|"\$))[{\[]\s*["\d{-] | \[[A-Za-z][^\]]*\](?!::)[ :\[]
    | \(\w+[^()]*pid= | [=*_-]{3} | [+|][-=]{2} | [A-Z][a-z]+[.!]+$
    | \d | \.\.\.$ | [^\x00-\x7f\u2013\u2014] | "[^"]*"\s*: | [A-Za-z][\w.-]*:(?:\s|$)
    | [A-Z][A-Za-z0-9']*,?[ ]+[A-Za-z0-9(] | [d-][r-][w-][xs-][r-][w-] | total[ ]\d
    | [*<][ ] | [*<>]$ | >[ ](?:[A-Z]+[ ]/|[A-Za-z][\w-]*:[ ])
    | -\w,[ ]-- | --[\w-]++(?:[ ]\S++)?[ ]{2,}+[A-Za-z(]\S*+[ ][A-Za-z]""",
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
_CAPITALISED_COMMANDS = frozenset(
    ["call", "if", "for", "rem", "start", "goto", "dir", "type", "md", "rscript", "timeout"]
)

_SYNTAX = {
    Shell.BASH: re.compile(
        r"""[ '"]\\$ | \$\{?[A-Za-z_]\w*+(?!:|[ ]*=) | \$\( | [ =]~/ | \bmkdir[ ]-p[ ]
        | [ =]'[^'"\n]{0,200}(?:"|'(?:\s|$)) | [ ]'\{ | \S[ ]{1,8}\#[ ]
        | ^[ ]*(?:export[ ]|source[ ]|sudo[ ]|\./|[A-Z_]+=)""",
        re.MULTILINE | re.VERBOSE,
    ),
    Shell.CMD: re.compile(
        r"""[ ]\^[ ]*$ | %[A-Za-z_]\w+% | [ =][A-Za-z]:\\ | ^[ ]*(?:set[ ]"?\w+=|\w+\.exe\b)""",
        re.MULTILINE | re.VERBOSE,
    ),
}
_POWERSHELL_SYNTAX = re.compile(
    r"\$env:\w| `$|^\(?(?:Invoke|New|Set|Get|Remove|Expand|Start)-[A-Z]", re.MULTILINE
)


def program_name(word: str) -> str:
    """`.\\bin\\ACME.exe` -> `acme`"""
    name = word.replace("\\", "/").rpartition("/")[2]
    lowered = name.lower()
    return lowered[:-4] if lowered.endswith(".exe") else name


class KnownPrograms:
    """What the lexers may ask about programs. This one knows only the common ones, by name."""

    programs: Collection[str] = ()

    def starts_command(self, line: str) -> bool:
        """Whether a line begins with a known program or an assignment."""
        first = "".join(line.split(None, 1)[:1])
        name = program_name(first)
        return name in COMMON_PROGRAMS or name in self.programs or bool(_ASSIGNMENT.match(first))


def looks_like_output(line: str) -> bool:
    """Authors paste a command's output into its fence. No command begins the way these lines do."""
    if not _OUTPUT.match(line):
        return False
    first = line.split(None, 1)[0].lower() if line.strip() else ""
    return first not in COMMON_PROGRAMS and first not in _CAPITALISED_COMMANDS and first != "7z"


def may_be_command(line: str) -> bool:
    """By its shape alone, as `acme run` and `R CMD build` may be, and a table's row may not."""
    return _MAY_BE_COMMAND.match(line + "\n") is not None and not is_table_row(line)


def is_table_row(line: str) -> bool:
    return _TABLE_ROW.match(line) is not None


def guess_shell(text: str) -> Shell | None:
    """The shell that a block of no stated shell was written for; None if it suits any."""
    if _POWERSHELL_SYNTAX.search(text):
        return Shell.POWERSHELL
    bash, cmd = (len(syntax.findall(text)) for syntax in _SYNTAX.values())
    if bash == cmd == 0:
        return None
    return Shell.BASH if bash >= cmd else Shell.CMD
