"""Comments that mark lines of a block, and that a site removes before it shows the block."""

import re

from runthrough.pages.spans import Line

_DOCUSAURUS = re.compile(r"\s*(?:#|//)\s*highlight-(?:next-line|start|end)\s*")
_SHIKI = re.compile(r"(?:#|//) ?\[!code [^][]+\]\s*$")  # in Mintlify, Fern and VitePress


def without_highlights(body: list[Line]) -> list[Line]:
    shown = []
    for line in body:
        if "[!code " in line.text and (mark := _SHIKI.search(line.text)):
            if code := line.text[: mark.start()].rstrip():
                shown.append(line.cut(0, len(code)))
        elif "highlight-" not in line.text or not _DOCUSAURUS.fullmatch(line.text):
            shown.append(line)
    return shown
