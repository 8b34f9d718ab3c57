"""Keeping the paths of one run out of a page."""

import re
from pathlib import Path, PurePath, PureWindowsPath

from runthrough.run.isolation.workspace import Workspace
from runthrough.run.outputs.matching import WILDCARD

# As a shell, JSON, Python or a URL writes it.
_SEPARATOR = r"(?:\\?/|\\{1,4}|%2F|%5C)"
_NAME = r"[\w.@+~-]*\w"
_DRIVERS = Path(__file__).parent.parent


def with_wildcards(text: str, workspace: Workspace, page: Path) -> str:
    """Puts `...` for each of the route's folders. What follows is the page's own, and stays."""
    folders: list[PurePath] = [workspace.folder, workspace.home]
    folders += [PureWindowsPath("c:/", each.relative_to(workspace.drive)) for each in folders]
    patterns = [
        # Below these, the runner or `mktemp` has chosen the name.
        f"{_pattern(workspace.temporary)}(?:{_SEPARATOR}{_NAME})?",
        f"(?:{_pattern(workspace.private)}|{_pattern(_DRIVERS)})(?:{_SEPARATOR}{_NAME})*",
        rf"\br:{_SEPARATOR}(?:jobs|bin|shims)\b(?:{_SEPARATOR}{_NAME})*",
        *(rf"{_pattern(folder)}\b" for folder in folders),
        _pattern(workspace.drive) + r"\b",
        *map(_pattern, workspace.view.own),
        re.escape(workspace.root.name),
        re.escape(workspace.id),
        # In a shell's message, the page's path stands for the runner's script.
        re.escape(str(page)) + ("" if page.is_absolute() else r'(?=: line \d|", line \d|:\d)'),
    ]
    return re.sub("|".join(patterns), WILDCARD, text, flags=re.IGNORECASE)


def _pattern(path: PurePath) -> str:
    """Wine shows a path of Linux on a drive of its own."""
    drive = rf"\b{re.escape(path.drive)}" if path.drive else r"(?:\bz:)?"
    return drive + "".join(_SEPARATOR + re.escape(part) for part in path.parts[1:])
