"""What a line looks like: a command, pasted output, or the habit of one particular shell."""

import re

from runthrough.pages.model import Shell
from runthrough.spelling import words

COMMON_PROGRAMS = frozenset(
    words(
        """apt apt-get bash cat cd chmod chown cmake conda copy cp curl del docker echo export
        git hf huggingface-cli kubectl ls make mkdir move mv npm optimum-cli ovms pip pip3
        podman popd pushd python python3 ray rm rmdir set sleep source specserve sudo tar touch
        tree unzip uv uvx vllm wget"""
    )
)

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=|\$[\w:]+\s*=")
_OUTPUT = re.compile(
    r"""[{\[]\s*["\d{-] | \[[A-Za-z][^\]]*\][ :\[] | \(\w+[^()]*pid= | [=*_-]{3} | [+|][-=]{2}
    | \d | \.\.\.$ | [^\x00-\x7f\u2013\u2014] | "[^"]*"\s*: | [A-Za-z][\w.-]*:(?:\s|$)
    | [A-Z][A-Za-z0-9']*,?[ ]+[A-Za-z0-9(] | [d-][r-][w-][xs-][r-][w-] | total[ ]\d
    | -\w,[ ]-- | --[\w-]++(?:[ ]\S++)?[ ]{2,}+[A-Za-z(]\S*+[ ][A-Za-z]""",
    re.VERBOSE,
)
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
    r"\$env:| `$|^\(?(?:Invoke|New|Set|Get|Remove|Expand|Start)-[A-Z]", re.MULTILINE
)


def program_name(word: str) -> str:
    """`.\\bin\\OVMS.exe` -> `ovms`"""
    name = word.replace("\\", "/").rpartition("/")[2]
    lowered = name.lower()
    return lowered[:-4] if lowered.endswith(".exe") else name


def starts_command(line: str) -> bool:
    """Whether a line begins with a well-known program or an assignment."""
    first = line.split(None, 1)
    if not first:
        return False
    return program_name(first[0]) in COMMON_PROGRAMS or _ASSIGNMENT.match(first[0]) is not None


def looks_like_output(line: str) -> bool:
    """Authors paste a command's output into its fence. No command begins the way these lines do."""
    if not _OUTPUT.match(line):
        return False
    first = line.split(None, 1)[0].lower() if line.strip() else ""
    return first not in COMMON_PROGRAMS and first not in _CAPITALISED_COMMANDS and first != "7z"


def guess_shell(text: str) -> Shell | None:
    """The shell that a block of no stated shell was written for; None if it suits any."""
    if _POWERSHELL_SYNTAX.search(text):
        return Shell.POWERSHELL
    bash, cmd = (len(syntax.findall(text)) for syntax in _SYNTAX.values())
    if bash == cmd == 0:
        return None
    return Shell.BASH if bash >= cmd else Shell.CMD
