"""Finds the file that a block shows, and decides whether it shows all of that file or a part."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from runthrough.pages.model import Block, Line, Page
from runthrough.plan import file_lead_ins, python_code
from runthrough.plan.file_lead_ins import FILE_NAME, Intent
from runthrough.plan.steps import Kind, Step
from runthrough.syntax.guessing import KnownPrograms

_WRITEFILE = re.compile(r"%%(?:write)?file +(-a +|--append +)?[\"']?([^\"']+?)[\"']?")
_NAME_IN_COMMENT = re.compile(
    r"(?:#|//|--|;|/\*|<!--) ?(?:(?i:file(?:name)?:|path:|save (?:this )?as) ?)?"
    rf"({FILE_NAME})(?::|:? [-(\u2013\u2014].*| ?\*/| ?-->)?"
)
_BEFORE_THE_NAME = re.compile(r"#!|#.*coding[:=]")
_ELLIPSIS = re.compile(r"\s*(?:\.\.\.,?|(?:#|//) ?(?:\.\.\.|\u2026).*)")
_EMPTY_FILE = re.compile(r"\btouch [^\n;&]*")
_RUNS_PYTHON = re.compile(
    r"\b(?:python3?|run|dev) (?P<script>[\w-]{1,80})\.py\b|corn (?P<module>\w{1,80}):\w"
)
_SCRIPT = re.compile(r"\.(?:sh|bash|bat|cmd|ps1)$")
_ENV_FILE = re.compile(r"\.env$|(?:^|/)\.env\b")
_ENV_LINE = re.compile(r"\s*(?:$|#|(?:export )?\w+ ?=)")
_PLAIN_FILE = re.compile(r"(?:\w\.(?:cfg|conf|csv|ini|log|md|rst|tsv|txt)|file|ignore|rc)$")
# Each type of file, by its suffixes and by the names of its language
_FILE_TYPES = {
    name: names
    for names in (
        "bash sh",
        "bat cmd",
        "c h",
        "css",
        "go",
        "html",
        "java",
        "javascript js jsx mjs",
        "json jsonl",
        "powershell ps1",
        "python py",
        "rust rs",
        "sql",
        "toml",
        "typescript ts tsx",
        "xml",
        "yaml yml",
    )
    for name in names.split()
}


class NamedFile(NamedTuple):
    name: str  # empty if the page says only "your settings"
    kind: Kind  # FILE or APPEND; or TEXT if the block shows only a part of the file
    lines: tuple[Line, ...]


def named_file(block: Block, page: Page, earlier: Sequence[Step]) -> NamedFile | None:
    """What the block says of itself comes before what the text around it says."""
    if block.lines and (magic := _WRITEFILE.fullmatch(block.lines[0].text.strip()[:200])):
        return NamedFile(magic[2], Kind.APPEND if magic[1] else Kind.FILE, block.lines[1:])
    return (
        _named_by_block(block, page, earlier)
        or _named_by_text(block, page, earlier)
        or _lines_in_shell_fence(block)
        or _part_of_unnamed_file(block, earlier)
        or _named_by_next_command(block, page, earlier)
    )


def stays_in_folder(name: str) -> bool:
    path = PurePosixPath(name)
    return not (path.is_absolute() or name.startswith("~") or ".." in path.parts)


def has_ellipsis(block: Block) -> bool:
    """Whether a line stands for text that is left out. In Python, `...` may also be a body."""
    texts = [line.text.rstrip() for line in block.lines]
    found = [text for text in texts if _ELLIPSIS.fullmatch(text)]
    if block.is_python and all(text.endswith(" ...") and "#" not in text for text in found):
        return bool(found) and python_code.is_fragment(block.text)
    return bool(found)


def _named_by_block(block: Block, page: Page, earlier: Sequence[Step]) -> NamedFile | None:
    for name, lines in _own_names(block, page):
        if _can_hold(block, name):
            intent = file_lead_ins.intent_of_lead_in(block)
            return NamedFile(name, _kind_of(block, name, intent, page, earlier), lines)
    return None


def _own_names(block: Block, page: Page) -> Iterator[tuple[str, tuple[Line, ...]]]:
    """Yields the name in the title, the tab or a first line such as `# app.py`, with the text."""
    tabs = [tab.label for tab in block.tabs[-1:] if tab.label.islower()]  # and not "Node.js"
    for label in (block.title, *tabs):
        if re.fullmatch(FILE_NAME, name := label.strip("`*")[:200]):
            yield name, block.lines
    texts = (line.text.strip()[:200] for line in block.lines)
    first = next((text for text in texts if not _BEFORE_THE_NAME.match(text)), "")
    if comment := _NAME_IN_COMMENT.fullmatch(first):
        needs_use = block.is_commands and _SCRIPT.search(comment[1]) and block.text[:2] != "#!"
        if needs_use and not _is_used_later(comment[1], block, page):
            return
        has_comments = not comment[1].endswith(".json")
        name = _as_the_commands_name_it(comment[1], block, page)
        yield name, block.lines if has_comments else block.lines[1:]


def _as_the_commands_name_it(name: str, block: Block, page: Page) -> str:
    """`# examples/app.py` may say where the repository keeps what the reader runs as `app.py`."""
    path = PurePosixPath(name)
    if not path.parent.name or not stays_in_folder(name):
        return name
    commands = "".join(each.text for each in page.blocks if each.is_commands or not each.language)
    uses_name_alone = path.parent.name not in commands and _use_of(name).search(commands)
    return path.name if uses_name_alone else name


def _named_by_text(block: Block, page: Page, earlier: Sequence[Step]) -> NamedFile | None:
    for name, intent, is_near in file_lead_ins.mentions_around(block, page):
        if not _can_hold(block, name):
            continue
        is_used = _is_used_later(name, block, page)
        if not _suffix_fits(block, name, is_certain=is_used and intent is Intent.SAVE):
            continue
        if block.is_commands and not _is_plainly_a_file(block, name, intent, is_used):
            continue
        if not (is_near or is_used or _saved_text(name, earlier)):
            continue
        kind = _kind_of(block, name, intent, page, earlier)
        if kind is not Kind.TEXT or intent is not Intent.MENTION:
            return NamedFile(name, kind, block.lines)
    return None


def _lines_in_shell_fence(block: Block) -> NamedFile | None:
    """Authors use a `bash` fence for lines of any file. One that has a known command is run."""
    name = file_lead_ins.file_to_add_lines_to(block) if block.is_commands else None
    if name is None or name in block.text or name.endswith(("shrc", "profile", ".sh")):
        return None
    has_command = any(map(KnownPrograms().starts_command, (line.text for line in block.lines)))
    return None if has_command else NamedFile(name, Kind.TEXT, block.lines)


def _suffix_fits(block: Block, name: str, is_certain: bool) -> bool:
    """In a sentence, `dict.update` looks like a file, and `a.css` may stand above some HTML."""
    suffix = PurePosixPath(name).suffix[1:].lower()
    ours, theirs = _FILE_TYPES.get(block.language), _FILE_TYPES.get(suffix)
    if ours and theirs:
        return ours == theirs
    is_common = theirs or _PLAIN_FILE.search(name) or _ENV_FILE.search(name)
    return bool(is_common) or suffix == block.language or is_certain


def _is_plainly_a_file(block: Block, name: str, intent: Intent, is_used: bool) -> bool:
    """Commands in a shell fence are run, so it takes more than a sentence to make them a file."""
    is_script = block.text.startswith("#!") or (intent is Intent.SAVE and is_used)
    return is_script or _ENV_FILE.search(name) is not None


def _part_of_unnamed_file(block: Block, earlier: Sequence[Step]) -> NamedFile | None:
    """Finds "Add this to your settings", and Python that needs a saved file's variables."""
    if not block.is_python:
        return None
    if file_lead_ins.says_to_edit_unnamed_file(block):
        return NamedFile("", Kind.TEXT, block.lines)
    saved = [step for step in earlier if step.kind is Kind.FILE and step.file.endswith(".py")]
    if not saved or not python_code.names_lacking(block.text):
        return None
    session = "".join(step.script for step in earlier if step.kind is Kind.PYTHON)
    lacking = python_code.names_lacking(session + block.text)
    for step in reversed(saved):
        if lacking & python_code.variables_in(step.script):
            return NamedFile(step.file, Kind.TEXT, block.lines)
    return None


def _named_by_next_command(block: Block, page: Page, earlier: Sequence[Step]) -> NamedFile | None:
    """Reads `python app.py` just below a program, if nothing else made the file."""
    following = page.block_after(block) if block.is_python else None
    if following is None or not (found := _RUNS_PYTHON.search(following.text)):
        return None
    name = f"{found['script'] or found['module']}.py"
    above = "".join(other.text for other in page.blocks if other.line <= block.line)
    above = _RUNS_PYTHON.sub("", _EMPTY_FILE.sub("", above))
    is_named = not _saved_text(name, earlier) and any(name in p.text for p in block.lead_in[-1:])
    is_meant = is_named or "__main__" in block.text or file_lead_ins.says_to_run_it(following)
    if name in above or "git clone" in above or not is_meant:
        return None
    if (page.path.parent / name).exists() or not python_code.stands_alone(block.text):
        return None
    return NamedFile(name, Kind.FILE, block.lines)


def _kind_of(block: Block, name: str, intent: Intent, page: Page, earlier: Sequence[Step]) -> Kind:
    if has_ellipsis(block):
        return Kind.TEXT
    if before := _saved_text(name, earlier):
        return Kind.FILE if _replaces(block, before, intent) else Kind.TEXT
    if intent is Intent.SAVE:
        return Kind.FILE
    short_name = PurePosixPath(name).name
    commands = "".join(step.script for step in earlier if step.is_run)
    may_have_text = short_name in _EMPTY_FILE.sub("", commands)
    if short_name in commands and not may_have_text and intent is not Intent.MENTION:
        return Kind.FILE  # The file is empty, so the block is all of it.
    if intent is Intent.CHANGE or not _is_used_later(name, block, page):
        return Kind.TEXT
    if block.is_python and not python_code.stands_alone(block.text):
        return Kind.TEXT
    if intent is Intent.ADD:
        return Kind.APPEND if block.is_python else Kind.TEXT
    return Kind.TEXT if may_have_text else Kind.FILE


def _replaces(block: Block, before: str, intent: Intent) -> bool:
    """Whether the block is a whole new version of a file that the page has already saved."""
    if not block.is_python:
        return intent is Intent.SAVE
    if not python_code.stands_alone(block.text):
        return False
    if intent is Intent.SAVE or (intent is Intent.CHANGE and "__main__" in block.text):
        return True
    defined = python_code.definitions_in(before)
    if not defined:
        return intent in (Intent.CHANGE, Intent.SHOW)
    return defined <= python_code.definitions_in(block.text)


def _saved_text(name: str, earlier: Sequence[Step]) -> str:
    saved = (step for step in reversed(earlier) if step.kind is Kind.FILE and step.file == name)
    return next((step.script for step in saved), "")


def _is_used_later(name: str, block: Block, page: Page) -> bool:
    stem = PurePosixPath(name).stem
    later = (other for other in page.blocks if other.line > block.line and stem in other.text)
    texts = (line.text.partition("#")[0] for other in later for line in other.lines)
    return any(_use_of(name).search(text) for text in texts if stem in text)


def _use_of(name: str) -> re.Pattern[str]:
    """Matches the file's name, or its module's, as in `uvicorn app:api`."""
    path = PurePosixPath(name)
    pattern = rf"(?<![\w.-]){re.escape(path.name)}(?![\w.])"
    if path.suffix == ".py":
        module = re.escape(path.stem)
        pattern += rf"|\b{module}:\w|(?:import|from|-m|--app) {module}\b"
    return re.compile(pattern)


def _can_hold(block: Block, name: str) -> bool:
    """Whether the block can be the file's text. It may instead be the code that makes the file."""
    if block.language == "diff":
        return name.endswith((".diff", ".patch"))
    if block.is_python:
        opens_it = re.search(rf"""(?<!["'])["']{re.escape(name)}["']""", block.text)
        return name.endswith((".py", ".pyi")) and not opens_it
    if block.is_commands and _ENV_FILE.search(name):
        return all(_ENV_LINE.match(line.text) for line in block.lines)
    if block.is_commands and (block.first_code.startswith("$ ") or not _SCRIPT.search(name)):
        return False
    if name.endswith(".py") and not python_code.is_program(block.text):
        return False
    if (block.is_commands or not block.language) and not block.text.startswith("#!"):
        return not any(name in line.text.partition("#")[0] for line in block.lines)
    return True
