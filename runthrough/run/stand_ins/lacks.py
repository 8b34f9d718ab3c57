"""Tells a command that this machine cannot run from one that would fail for a reader too."""

import re
from collections.abc import Iterable
from contextlib import suppress

from runthrough.asking.stand_ins import WIDTHS
from runthrough.models.drafts import is_head
from runthrough.models.files import ModelFolder, NotAsked, number
from runthrough.pages import Shell
from runthrough.programs.catalog import Catalog
from runthrough.programs.invocation import Invocation
from runthrough.programs.speculation import read_speculation
from runthrough.run.terminal import Terminal
from runthrough.spelling import near_miss, words
from runthrough.syntax.guessing import COMMON_PROGRAMS, looks_like_output

_NO_PROGRAM = re.compile(
    r"(\S+): command not found|The term '([^']+)' is not recognized"
    r"|(?:Can't recognize )?'([^\s']+)[^\n']*' (?:is not recognized )?as an internal"
    r"|(?:failed to run command|env:) \W([\w.+-]+)\W: No such"
)
_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
# What Docker and the usual runtimes say on a machine with no accelerator.
_NO_DEVICE = re.compile(
    r"could not select device driver|failed to discover GPU vendor|while adding custom device"
    r"|no NVIDIA driver|No CUDA GPUs|not compiled with CUDA|libcuda\.so|Failed to infer device type"
    r"|Device with \"[GN]PU|\[GPU\].*(?:no supported devices|not initialized)"
    r"|/dev/(?:dri|accel).*No such file|torch sees 0 CUDA devices"
)
_NO_IMAGE = re.compile(r"Unable to find image '([^']+)'")
_REGISTRY_ANSWERED = re.compile(r"manifest .*(?:unknown|not found)|access denied|Pulling from")
_PROGRAM = re.compile(r"[a-z][\w.+-]*")
# No reader has these in the other kind of shell.
_UNIX_ONLY = words("export source sudo ls rm cp mv cat grep sed awk chmod touch pwd apt apt-get")
_CMD_ONLY = words("dir del copy move md rd cls setx taskkill")


def what_is_missing(command: str, output: str, shell: Shell, catalog: Catalog) -> str | None:
    """Returns what this machine lacks, if the failed command's output says so."""
    if found := _NO_PROGRAM.search(output):
        name = next(filter(None, found.groups())).removesuffix(".exe")
        is_meant = _names_a_program(name, shell, catalog) and not looks_like_output(command.strip())
        return f"`{name}` is not installed" if is_meant else None
    if module := _NO_MODULE.search(output):
        # Python names a submodule only if its package is installed.
        is_mistake = "." in module[1] and module[1] in command
        return None if is_mistake else f"the Python module `{module[1]}` is not installed"
    if (image := _NO_IMAGE.search(output)) and not _REGISTRY_ANSWERED.search(output):
        return f"the image {image[1]} is not here, and its registry is out of reach"
    if _NO_DEVICE.search(output):
        return "it needs a GPU or another accelerator"
    return None


def real_head(invocations: Iterable[Invocation], terminal: Terminal) -> str | None:
    """Returns a head that comes with a program or from a folder, and so has its real size."""
    for invocation in invocations:
        given = read_speculation(invocation)
        named = [invocation.role("source"), invocation.role("draft_path"), given and given.source]
        for name in (each.text for each in named if each):
            if name.partition("/")[0] in invocation.program.hub.bundled:
                return name
            with suppress(OSError, NotAsked):
                model = ModelFolder(name, terminal.locate(name))
                is_large = (number(model.decoder_config(), "hidden_size") or 0) > max(WIDTHS)
                if is_large and is_head(model):
                    return name
    return None


def _names_a_program(name: str, shell: Shell, catalog: Catalog) -> bool:
    """Returns False for a stray flag, a path, another shell's command and a typo."""
    foreign = _CMD_ONLY if shell is Shell.BASH else _UNIX_ONLY
    if not _PROGRAM.fullmatch(name) or name in foreign:
        return False
    known = [*catalog.programs, *COMMON_PROGRAMS]
    return name in known or not near_miss(name, known)
