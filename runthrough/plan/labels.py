"""Which readers a tab, a heading or a line of prose says a block is for."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from runthrough.pages.containers import plain_label
from runthrough.pages.model import Block, Shell

LINUX = frozenset(["linux", "docker"])
UNIX = LINUX | {"macos"}
WINDOWS = frozenset(["windows", "powershell"])
EVERYONE = UNIX | WINDOWS
HOST_ROUTE = "windows" if os.name == "nt" else "linux"
ROUTE_SHELLS = {
    "linux": Shell.BASH,
    "docker": Shell.BASH,
    "macos": Shell.BASH,
    "windows": Shell.CMD,
    "powershell": Shell.POWERSHELL,
}
SHELL_ROUTES = {
    Shell.BASH: UNIX,
    Shell.CMD: frozenset(["windows"]),
    Shell.POWERSHELL: frozenset(["powershell"]),
}

_LINUX = re.compile(r"\b(?:linux|ubuntu|debian|fedora|centos|rhel|red ?hat|wsl2?)\b")
_MACOS = re.compile(r"\b(?:mac ?os|os ?x|mac(?! address))\b")
_UNIX = re.compile(r"\b(?:unix|(?<!git )bash)\b")
GIT_BASH = re.compile(r"\bgit bash\b", re.IGNORECASE)
_WINDOWS = re.compile(r"(?<!context )(?<!sliding )(?<!terminal )\bwindows\b(?! subsystem)")
_CMD = re.compile(r"\b(?:cmd(?! (?!and|or|on|prompt|shell|users)\w)|command prompt)\b")
_POWERSHELL = re.compile(r"\b(?:power ?shell|pwsh)\b")
_DOCKER = re.compile(r"\b(?:docker|podman|container)\b")
_NO_DOCKER = re.compile(r"\b(?:without|no|non)[ -](?:a )?(?:docker|container)\b")
_NEGATED = re.compile(r"\b(?:other than|except(?: on)?|not(?: on)?|non|unlike)[ -](?:win|lin)")
_NOT_THE_READERS = re.compile(r"cross.?(?:compil|build)|\bconnect\w* (?:from|to)\b")
_ENDS_IN_SYSTEM = re.compile(r"\b(?:on|for) (\w+)\W*$")
_LABEL_WORDS = 6


class Label(NamedTuple):
    text: str
    line: int
    routes: frozenset[str]


@lru_cache(maxsize=4096)
def routes_named(label: str) -> frozenset[str]:
    """Returns the routes that a label is for, or none if it names no system."""
    text = label.lower()
    if _NEGATED.search(text) or _NOT_THE_READERS.search(text):
        return frozenset()
    routes: set[str] = set()
    if _CMD.search(text):
        routes.add("windows")
    if _POWERSHELL.search(text):
        routes.add("powershell")
    if not routes and (_WINDOWS.search(text) or GIT_BASH.search(text)) and "wsl" not in text:
        routes |= WINDOWS
    unix = _unix_systems_in(text)
    if _DOCKER.search(_NO_DOCKER.sub("", text)) and (unix or not routes):
        routes.add("docker")
        if not re.search(r"\b(?:and|or)\b|[/,&]", text):  # as in "Docker on Linux"
            return frozenset(routes)
    return frozenset(routes | unix)


def _unix_systems_in(text: str) -> set[str]:
    named = {name for name, said in (("linux", _LINUX), ("macos", _MACOS)) if said.search(text)}
    if _UNIX.search(text) and (not named or "unix" in text):
        return {"linux", "macos"}
    return named


@lru_cache(maxsize=1024)
def written_label(block: Block) -> Label | None:
    """Finds a system's name in the block's title, a short line just above it, or its heading."""
    candidates = [(block.title, block.line)]
    if block.lead_in:
        *above, last = block.lead_in[-1].lines[-2:]
        # A whole sentence is no label, and nor is the short end of a wrapped one.
        is_wrapped = above and len(above[0].text) > 60 and above[0].text[-1].isalnum()
        if not (is_wrapped or last.text.endswith((".", "!", "?"))):
            candidates.append((last.text, last.number))
        if block.first_code.startswith("brew ") and _MACOS.search(last.text.lower()):
            candidates.append(("macOS", last.number))
        candidates += [
            (first.text, first.number)
            for first in (prose.lines[0] for prose in reversed(block.lead_in))
            if first.text.startswith("**") and first.text.rstrip(":").endswith("**")
        ]
    for section in block.section.lineage():
        if section.level > 1:
            ending = _ENDS_IN_SYSTEM.search(section.title[-40:])
            is_long = len(section.title.split()) > _LABEL_WORDS
            candidates.append((ending[1] if ending and is_long else section.title, section.line))
    for text, line in candidates:
        if 0 < len(text) < 80 and len(text.split()) <= _LABEL_WORDS:
            routes = routes_named(text) - {"docker"} or routes_named(_DOCKER.sub("", text.lower()))
            if routes:
                # Only a tab sets Docker apart from Linux.
                routes = routes | LINUX if "linux" in routes else routes
                return Label(plain_label(text), line, routes)
    return None


def stated_label(block: Block) -> Label | None:
    """Returns the nearest tab or written label that names a system."""
    label = written_label(block)
    for tab in reversed(block.tabs):
        if (named := routes_named(tab.label)) and (label is None or label.line < tab.line):
            return Label(tab.label, tab.line, named)
    return label


def names_a_system(block: Block) -> bool:
    """Whether a reader can tell whose block this is, from a label, a comment or the text."""
    labels = [*(tab.label for tab in block.tabs), block.title]
    labels += [text for _, text in block.lines[:1] if text.lower().startswith(("#", "rem"))]
    if stated_label(block) or any(routes_named(label[:200]) for label in labels):
        return True
    for prose in block.lead_in[-3:]:
        # In a sentence, "container" is no label, and to name both systems is to name neither.
        named = routes_named(prose.text[:1000])
        if named and (named <= UNIX or named <= WINDOWS):
            return named != {"docker"} or len(prose.text.split()) <= 8
    return False
