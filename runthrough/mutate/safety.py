"""Refuses a mutant that could harm the host if it were run there.

The patterns match more than the parser would, on purpose: a deletion may stand inside `sh -c`,
or in Python.
"""

import re
from collections.abc import Iterator
from random import Random

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Source
from runthrough.mutate.targets import Target
from runthrough.pages.model import Page

_DELETES = re.compile(
    r"(?<![\w-])(?:rm|rmi|rmdir|rd|del|erase|shred|dd|mkfs|truncate|prune|kill|pkill|killall|taskkill"
    r"|remove-item|stop-process|rmtree|unlink|remove|removedirs|uninstall|clean|mv|move|stop)(?![\w-])"
    r"|-delete\b",
    re.IGNORECASE,
)
_SETS_FOLDER_OR_VARIABLE = re.compile(
    r"(?i)(?<![\w-])(?:cd|chdir|pushd|popd|set-location|export|set)\b|^\s*\$?[\w:]+ ?="
)
_OUTSIDE = re.compile(r"(?<![\w:/.})\\-])(?:/[\w.-]+|[A-Za-z]:[\\/]|\.\.[\\/])[^\s\"':]*")
_MOUNTED = re.compile(r"(?:-v|--volume|source=|src=)[ =]?[\"']?([^\s:,\"']+)")


class Guard:
    def __init__(self, page: Page) -> None:
        self.page = page
        source = Source(page, Random(0))
        self.deletions = set(_deletions(page))
        self.outside = _outside_paths(source)
        deleting = [block for block in page.blocks if any(_deletions_in(block.text))]
        self.protected_lines = {
            number
            for block in deleting
            if block.is_commands or block.is_python
            for number in range(block.line, block.end_line + 1)
        }
        if self.protected_lines:
            # What a deletion removes depends on the folder it runs in, and on variables.
            self.protected_lines |= {
                number
                for block in page.blocks
                if block.is_commands
                for number, text in block.lines
                if _SETS_FOLDER_OR_VARIABLE.search(text)
                and _may_affect_deletion(text, self.deletions)
            }

    def allows(self, mutant: Mutant, mutated: Page) -> bool:
        if not self.protected_lines.isdisjoint(mutant.changes):
            return False
        # A broken fence can turn the text after it into commands.
        if not self.deletions.issuperset(_deletions(mutated)):
            return False
        paths = _outside_paths(Source(mutated, Random(0)))
        return paths <= self.outside and (paths == self.outside or mutant.only_removes_lines)


def _deletions_in(text: str) -> Iterator[str]:
    return (line.strip() for line in text.split("\n") if _DELETES.search(line))


def _deletions(page: Page) -> Iterator[str]:
    for block in page.blocks:
        if block.is_commands or block.is_python:
            yield from _deletions_in(block.text)


def _may_affect_deletion(line: str, deletions: set[str]) -> bool:
    """A change of folder always may. A variable may if any deletion uses one."""
    moves = re.search(r"(?i)\b(?:cd|chdir|pushd|popd|set-location)\b", line)
    return bool(moves) or any("$" in deletion or "%" in deletion for deletion in deletions)


def _outside_paths(source: Source) -> set[str]:
    """Returns the paths that commands name outside the route's own folder and home."""
    return {path for target in source.commands for path in _OUTSIDE.findall(_on_host(target))}


def _on_host(target: Target) -> str:
    """Returns the text that may name the host's paths. A container's own paths are not."""
    if re.match(r"(?:sudo )?(?:docker|podman) run\b", target.text):
        return " ".join(_MOUNTED.findall(target.text))
    return target.text
