"""Finds the file that a block shows, from its title, its first line or its lead-in."""

import ast
import re
import warnings
from collections.abc import Container
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple

from runthrough.pages.model import Block, Line
from runthrough.plan import lead_ins
from runthrough.plan.lead_ins import FILE_NAME
from runthrough.plan.steps import Kind

_WRITEFILE = re.compile(r"%%(?:write)?file +(-a +|--append +)?[\"']?([^\"']+?)[\"']?")
_NAME_IN_COMMENT = re.compile(
    rf"(?:#|//|--|;|/\*|<!--) ?(?:(?i:file(?:name)?|path): ?)?({FILE_NAME}):?(?: ?\*/| ?-->)?"
)
_ELLIPSIS = re.compile(r"\.\.\.|\s*(?:#|//) ?(?:\.\.\.|\u2026).*")
_SHELL_FILE = re.compile(r"\.(?:sh|bash|bat|cmd|ps1|env)$|(?:^|/)\.env\b")
_SAVES_WHAT_IS_ABOVE = re.compile(r"\b(?:this|it|that|above)\b", re.IGNORECASE)


class NamedFile(NamedTuple):
    name: str  # empty if the page says only "your settings"
    kind: Kind  # FILE or APPEND; or TEXT if the block shows only a part of the file
    lines: tuple[Line, ...]


def named_by_block(block: Block, earlier_files: Container[str]) -> NamedFile | None:
    """Reads `%%writefile app.py`, `title="app.py"`, and a first line such as `# app.py`."""
    if not block.lines:
        return None
    first, rest = block.lines[0].text.strip()[:200], block.lines[1:]
    if magic := _WRITEFILE.fullmatch(first):
        return NamedFile(magic[2], Kind.APPEND if magic[1] else Kind.FILE, rest)
    title = block.title.strip("`*")[:200]
    if re.fullmatch(FILE_NAME, title) and _can_hold(block, title):
        return _whole_or_part(block, title, block.lines, earlier_files)
    if first.startswith("#!") and rest:
        first = rest[0].text.strip()[:200]
    comment = _NAME_IN_COMMENT.fullmatch(first)
    if comment and _can_hold(block, comment[1]):
        lines = rest if comment[1].endswith(".json") else block.lines  # JSON has no comments
        return _whole_or_part(block, comment[1], lines, earlier_files)
    return None


def named_by_lead_in(block: Block, following: Block | None) -> NamedFile | None:
    """Reads "Save this as `app.py`", above or below the block, and "Add this to `app.py`"."""
    said = lead_ins.last_paragraph(block)
    name = lead_ins.file_to_save(said) or _named_below(block, following)
    if name and _can_hold(block, name):
        return NamedFile(name, Kind.TEXT if has_ellipsis(block) else Kind.FILE, block.lines)
    for name in lead_ins.files_to_edit(said):
        if _can_hold(block, name):
            return NamedFile(name, Kind.TEXT, block.lines)
    if block.is_python and lead_ins.says_to_edit_unnamed_file(said):
        return NamedFile("", Kind.TEXT, block.lines)
    return None


def stays_in_folder(name: str) -> bool:
    path = PurePosixPath(name)
    return not (path.is_absolute() or name.startswith("~") or ".." in path.parts)


def _named_below(block: Block, following: Block | None) -> str:
    """Reads "Save this as `app.py`, and run it:", which leads to commands that name the file."""
    if following is None or following.section is not block.section or block.is_commands:
        return ""
    said = chain.from_iterable(lead_ins.paragraphs_above(following))
    name = lead_ins.file_to_save(list(filter(_SAVES_WHAT_IS_ABOVE.search, said)))
    return name if name and not _can_hold(following, name) else ""


def _whole_or_part(
    block: Block, name: str, lines: tuple[Line, ...], earlier_files: Container[str]
) -> NamedFile:
    """A title names the file, but the block may show only what to add to it."""
    said = lead_ins.last_paragraph(block)
    is_part = (
        has_ellipsis(block)
        or (lead_ins.says_to_edit(said) and not lead_ins.file_to_save(said))
        or (name in earlier_files and block.is_python and not _stands_alone(block.text))
    )
    return NamedFile(name, Kind.TEXT if is_part else Kind.FILE, lines)


def _stands_alone(source: str) -> bool:
    """Whether the Python code defines or imports each name that it uses."""
    from pyflakes.checker import Checker  # slow to import, and few pages show a file twice
    from pyflakes.messages import UndefinedName

    try:
        with warnings.catch_warnings(action="ignore"):
            messages = Checker(ast.parse(source)).messages
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return not any(isinstance(message, UndefinedName) for message in messages)


def has_ellipsis(block: Block) -> bool:
    return any(_ELLIPSIS.fullmatch(line.text.rstrip()) for line in block.lines)


def _can_hold(block: Block, name: str) -> bool:
    """Whether the block can be the file's text. It may instead be the code that makes the file."""
    if block.language == "diff":
        return name.endswith((".diff", ".patch"))
    if block.is_python:
        return name.endswith((".py", ".pyi")) and not re.search(
            rf"""["']{re.escape(name)}["']""", block.text
        )
    if block.is_commands and (block.first_code.startswith("$ ") or not _SHELL_FILE.search(name)):
        return False
    if block.is_commands or not block.language:
        return not any(name in line.text.partition("#")[0] for line in block.lines)
    return True
