"""Reading the files that a page includes, and choosing their lines."""

import ast
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from runthrough.pages.files import MAX_BYTES, PageError, read_text, split_lines
from runthrough.pages.indentation import dedented, without_margin
from runthrough.pages.model import Page
from runthrough.pages.spans import Line, Span
from runthrough.repository import repository_of

MAX_DEPTH = 8
MAX_INCLUDES = 2000

_RANGE = re.compile(r"(\d{0,9})(-?)(\d{0,9})")


class Includes:
    """Reads the files that one page includes. Only those inside its repository are read."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.bytes_left = MAX_BYTES
        self.includes_left = MAX_INCLUDES
        folder = page.path.resolve().parent
        above = [folder, *folder.parents]
        self.root = repository_of(folder).root
        self.folders = above[: above.index(self.root) + 1]  # from the page's own, upwards

    def nearest(self, *names: str) -> Path | None:
        files = (folder / name for folder in self.folders for name in names)
        return next((file for file in files if file.is_file()), None)

    def folder_of(self, line: Line) -> Path:
        """Returns the folder of the file in which the line stands."""
        return Path(line.span.path).resolve().parent if line.span.path else self.folders[0]

    def read(self, name: str, bases: Iterable[Path], at: Line, depth: int) -> list[Line] | None:
        """Reads the file from the first base that has it. A missing one is a problem."""
        place = f"{self.page.path}:{at.number}"
        self.includes_left -= 1
        if depth >= MAX_DEPTH:
            raise PageError(f"{place}: includes nest over {MAX_DEPTH} deep")
        path = next(filter(None, (self._find(base, name) for base in bases)), None)
        if path is None:
            problem = f"the included file `{name}` was not found in the repository"
            self._note_missing(at, problem)
            return None
        text, _ = read_text(path)
        self.bytes_left -= len(text)
        if self.bytes_left < 0 or self.includes_left < 0:
            raise PageError(
                f"{place}: more than {MAX_INCLUDES} includes, "
                f"or more than {MAX_BYTES // 1_000_000} MB of them"
            )
        shown = (path if self.page.path.is_absolute() else Path(os.path.relpath(path))).as_posix()
        rows = self.page.included[shown] = split_lines(text)
        return [
            Line.at(Span(n, 1, n, len(row) + 1, shown, at.number), row)
            for n, row in enumerate(rows, start=1)
        ]

    def part_of(self, lines: list[Line], options: Mapping[str, str], at: Line) -> list[Line]:
        """Sphinx shows nothing of a file that lacks the text at which to start or end."""
        for option in ("start-after", "start-at", "end-before", "end-at"):
            if lines and (text := options.get(option)) and _index_of(text, lines) is None:
                problem = f"the included file does not have `{text}`, which `{option}` names"
                self._note_missing(at, problem)
                return []
        return _selected(lines, options)

    def _note_missing(self, at: Line, problem: str) -> None:
        self.page.add_problem(self.page.span_of_line(at.number), problem)
        self.page.missing_includes.append(self.page.problems[-1])

    def _find(self, base: Path, name: str) -> Path | None:
        try:
            path = (base / name.lstrip("/")).resolve()
            return (
                path if ".git" not in path.relative_to(self.root).parts and path.is_file() else None
            )
        except (OSError, ValueError, RuntimeError):
            return None


def _selected(lines: list[Line], options: Mapping[str, str]) -> list[Line]:
    """Returns the lines that the options of Sphinx's `include` or `literalinclude` ask for."""
    if name := options.get("pyobject"):
        lines = _definition(lines, name)
    lines = lines[_number(options.get("start-line")) : _number(options.get("end-line"))]
    for option, after in (("start-after", 1), ("start-at", 0)):
        if (index := _index_of(options.get(option), lines)) is not None:
            lines = lines[index + after :]
    for option, after in (("end-before", 0), ("end-at", 1)):
        if (index := _index_of(options.get(option), lines)) is not None:
            lines = lines[: index + after]
    if wanted := options.get("lines"):
        ranges = filter(None, map(_RANGE.fullmatch, wanted.replace(" ", "").split(",")[:100]))
        lines = [
            line
            for first, dash, last in (found.groups() for found in ranges)
            for line in lines[max(int(first or 1), 1) - 1 : _number(last if dash else first)]
        ]
    if "dedent" in options:
        width = _number(options["dedent"])
        return without_margin(lines) if width is None else [dedented(x, width) for x in lines]
    return lines


def _number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,9}", text) else None


def _index_of(text: str | None, lines: list[Line]) -> int | None:
    return next((n for n, line in enumerate(lines) if text in line.text), None) if text else None


def _definition(lines: list[Line], name: str) -> list[Line]:
    try:
        body = ast.parse("\n".join(line.text for line in lines)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    node = None
    for part in name.split("."):
        node = next((each for each in body if getattr(each, "name", None) == part), None)
        body = getattr(node, "body", [])
    return lines[node.lineno - 1 : node.end_lineno] if node else []
