"""Which readers a tab, a heading or a line of prose says a block is for."""

import re
from functools import lru_cache
from typing import NamedTuple

from runthrough.pages.containers import plain_label
from runthrough.pages.model import Block

UNIX = frozenset(["linux", "docker"])
WINDOWS = frozenset(["windows", "powershell"])
EVERYONE = UNIX | WINDOWS

_UNIX = re.compile(r"\b(?:linux|ubuntu|debian|rhel|red ?hat|unix|bash|wsl2?|mac ?os)\b")
_WINDOWS = re.compile(r"(?<!context )(?<!sliding )(?<!terminal )\bwindows\b(?! subsystem)")
_CMD = re.compile(r"\b(?:cmd|command prompt)\b")
_POWERSHELL = re.compile(r"\b(?:power ?shell|pwsh)\b")
_DOCKER = re.compile(r"\b(?:docker|podman|container)\b")
_NO_DOCKER = re.compile(r"\b(?:without|no|non)[ -](?:a )?(?:docker|container)\b")
_NEGATED = re.compile(r"\b(?:other than|except(?: on)?|not(?: on)?|non|unlike)[ -](?:win|lin)")
_LABEL_WORDS = 6


class Label(NamedTuple):
    text: str
    line: int
    routes: frozenset[str]


@lru_cache(maxsize=4096)
def routes_named(label: str) -> frozenset[str]:
    """The routes that a label speaks to; none when it names no system."""
    text = label.lower()
    if _NEGATED.search(text):
        return frozenset()
    routes: set[str] = set()
    if _CMD.search(text):
        routes.add("windows")
    if _POWERSHELL.search(text):
        routes.add("powershell")
    if not routes and _WINDOWS.search(text) and "wsl" not in text:
        routes |= WINDOWS
    is_unix = _UNIX.search(text)
    if _DOCKER.search(_NO_DOCKER.sub("", text)) and (is_unix or not routes):
        routes.add("docker")
        if is_unix and re.search(r"\b(?:and|or)\b|[/,&]", text):
            routes.add("linux")
    elif is_unix:
        routes.add("linux")
    return frozenset(routes)


def written_label(block: Block) -> Label | None:
    """The system named by the block's title, by a short line just above it, or by its heading."""
    candidates = [(block.title, block.line)]
    if block.lead_in:
        last = block.lead_in[-1].lines[-1]
        candidates.append((last.text, last.number))
        candidates += [
            (first.text, first.number)
            for first in (prose.lines[0] for prose in reversed(block.lead_in))
            if first.text.startswith("**") and first.text.rstrip(":").endswith("**")
        ]
    candidates += [(s.title, s.line) for s in block.section.lineage() if s.level > 1]
    for text, line in candidates:
        if 0 < len(text) < 80 and len(text.split()) <= _LABEL_WORDS:
            routes = routes_named(text) - {"docker"} or routes_named(_DOCKER.sub("", text.lower()))
            if routes:
                # Only a tab sets Docker apart from Linux.
                routes = routes | UNIX if "linux" in routes else routes
                return Label(plain_label(text), line, routes)
    return None
