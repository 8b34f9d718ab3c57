"""The commands that need no description: those for files, packages and processes."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from runthrough.pages.model import Shell
from runthrough.programs.arguments import Argument
from runthrough.programs.downloads import download
from runthrough.programs.effects import (
    Access,
    Copy,
    Effects,
    Purpose,
    ReadJson,
    Remove,
    Send,
    StopProcesses,
    Unknown,
    Write,
)
from runthrough.spelling import words

_TAKE_A_VALUE = ("-m", "-itemtype", "-type", "-erroraction", "-value", "-encoding")

Words = list[Argument]  # a command's, its name first


def operands(command: Words, shell: Shell) -> Words:
    """The arguments that are not options."""
    found = []
    for before, argument in pairwise(command):
        text = argument.text
        is_switch = shell is Shell.CMD and text[:1] == "/" and len(text) == 2
        is_value = before.text.lower() in _TAKE_A_VALUE
        if not (is_value or is_switch or (text[:1] == "-" and len(text) > 1)):
            found.append(argument)
    return found


def make_folders(command: Words, shell: Shell) -> Effects:
    return map(Write, operands(command, shell))


def make_files(command: Words, shell: Shell) -> Effects:
    return (Write(path, is_file=True) for path in operands(command, shell))


def new_item(command: Words, shell: Shell) -> Effects:
    is_file = not any(argument.text.lower() == "directory" for argument in command)
    return (Write(path, is_file, opaque=is_file) for path in operands(command, shell))


def copy(command: Words, shell: Shell, moves: bool = False) -> Effects:
    paths = operands(command, shell)
    return (Copy(source, paths[-1], moves) for source in paths[:-1])


def copy_contents(command: Words, shell: Shell) -> Effects:
    return (Write(target, opaque=True) for target in operands(command, shell)[1:][-1:])


def remove(command: Words, shell: Shell) -> Effects:
    return map(Remove, operands(command, shell))


def read(command: Words, shell: Shell) -> Effects:
    files = (each for each in operands(command, shell) if not each.text.isdigit())
    return (Access(file, Purpose.READ) for file in files if file.text != "-")


def unpack(command: Words, shell: Shell) -> Effects:
    mode = "".join(argument.text.lower() for argument in command[1:2])
    creates = "c" in mode and "x" not in mode and "." not in mode
    for argument in command:
        if argument.text.endswith((".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2")):
            yield Write(argument, is_file=True) if creates else Access(argument, Purpose.READ)
    for flag, argument in pairwise(command):
        if flag.text.lower() in ("-c", "-d", "--directory", "-destinationpath") and not creates:
            yield Write(argument, opaque=True)
            return
    yield Unknown()


def make_environment(command: Words, shell: Shell) -> Effects:
    names = (
        argument
        for flag, argument in pairwise(command)
        if not argument.text.startswith("-") and flag.text not in ("--python", "-p", "--prompt")
    )
    yield Write(next(names, command[0].with_text(".venv")), opaque=True)


def web_cmdlet(command: Words, shell: Shell) -> Effects:
    named = {flag.text.lower(): value for flag, value in pairwise(command) if flag.text[:1] == "-"}
    url = named.get("-uri") or next((a for a in command if "://" in a.text), None)
    if url is None:
        return
    if body := named.get("-body"):
        yield ReadJson(body, "the server")
    if command[-1].word.raw.startswith("@"):  # splatted parameters may say anything
        yield Send(url, body=body)
    else:
        posts = "-method" in named and ("-body" in named or "-infile" in named)
        yield Send(
            url, body=body, posts=posts, says_json="-contenttype" in named or "-headers" in named
        )
    if file := named.get("-outfile"):
        yield from download(url, None, file)


Behaviour = Callable[[Words, Shell], Effects]

_BY_NAMES: dict[str, Behaviour] = {
    "mkdir md": make_folders,
    "touch tee set-content out-file add-content": make_files,
    "new-item": new_item,
    "cp copy copy-item": copy,
    "mv move move-item": partial(copy, moves=True),
    "xcopy robocopy rsync ln": copy_contents,
    "rm del rmdir rd remove-item": remove,
    "cat get-content": read,
    "tar unzip expand-archive": unpack,
    "venv virtualenv": make_environment,
    "invoke-webrequest invoke-restmethod iwr irm": web_cmdlet,
    "kill pkill killall fuser taskkill stop-process": lambda *_: iter([StopProcesses()]),
}
EVERYDAY = {name: behaviour for names, behaviour in _BY_NAMES.items() for name in names.split()}
INSTALLERS = frozenset(words("pip pip3 uv venv virtualenv conda apt apt-get dnf yum source ."))

# These leave nothing behind that a later step could depend on by name.
HARMLESS = frozenset(
    words(
        """. : [ [[ awk base64 break chmod chown clear cls continue
        convertfrom-json convertto-json cut date deactivate df dir dnf du echo exit false find
        findstr for foreach get-childitem goto grep head hf huggingface-cli id if jq json.tool
        json_pp ls lscpu more nvidia-smi out-null pause ping printf ps pwd rocm-smi sed
        select-object select-string set setx sleep sort start-sleep tail test timeout tr tree true
        type ulimit unset wait wc which while write-host write-output yum
        basename brew column diff dirname env envsubst file free hostname less lsof lspci md5sum
        netstat nproc printenv realpath seq sha256sum shasum ss stat uname uniq whoami"""
    )
)

# A reader has these without any step setting them.
READERS_VARIABLES = re.compile(
    r"""PATH|USER\w*|[UG]ID|SHELL|TE?MP\w*|RANDOM|HOSTNAME|OSTYPE|LANG|DISPLAY|ERRORLEVEL|_|NULL
    |TRUE|FALSE|LASTEXITCODE|\w*APPDATA|PROGRAM\w+|SYSTEM\w+|PS\w+|\w+_PROXY|(?:LD|XDG|HF|CUDA|CONDA
    |VIRTUAL|GITHUB|SLURM|BASH)_\w+|\w*(?:PATH|TOKEN|KEY|SECRET|PASSWORD)|SECONDS|OLDPWD""",
    re.IGNORECASE | re.VERBOSE,
)
