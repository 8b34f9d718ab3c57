"""Text included from other files: `--8<--` (MkDocs), `{include}` and `{literalinclude}` (MyST)."""

import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from runthrough.pages.files import MAX_BYTES, PageError, read_text, split_lines
from runthrough.pages.model import Page
from runthrough.pages.spans import Line, Span

MAX_DEPTH = 8
MAX_INCLUDES = 2000

_SNIPPET = re.compile(r"""(\s*)-+8<-+(?:\s+(["'])(.+)\2)?\s*$""")
_MYST = re.compile(r"(\s*)(`{3,}|:{3,})\{(include|literalinclude)\}\s+(\S+)\s*$")
_MARKER = re.compile(r"-8<-+\s+\[\s*(start|end)\s*:\s*([\w-]+)\s*\]")
_ROOT_MARKERS = ("mkdocs.yml", "mkdocs.yaml", ".git", "pyproject.toml", "runthrough.toml")


class Includer:
    """Expands one page's includes. Only files inside the page's project are read."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.bytes_left = MAX_BYTES
        self.includes_left = MAX_INCLUDES
        folder = page.path.resolve().parent
        ancestors = [folder, *folder.parents]
        roots = (up for up in ancestors if any((up / name).exists() for name in _ROOT_MARKERS))
        self.root = next(roots, folder)
        self.bases = [*ancestors[: ancestors.index(self.root) + 1], self.root / "docs"]

    def expand(self, lines: list[Line], depth: int = 0) -> Iterator[Line]:
        remaining = iter(lines)
        for line in remaining:
            if snippet := _SNIPPET.match(line.text):
                names = [snippet[3]] if snippet[3] else _listed_names(remaining)
                for name in names:
                    yield from self._include(name, line.number, snippet[1], depth)
            elif myst := _MYST.match(line.text):
                yield from self._include_myst(myst, line.number, remaining, depth)
            else:
                yield line

    def _include_myst(
        self, opening: re.Match[str], number: int, remaining: Iterator[Line], depth: int
    ) -> Iterator[Line]:
        indent, fence, kind, name = opening.groups()
        options = {}
        for line in remaining:
            if line.text.strip().startswith(fence):
                break
            key, _, value = line.text.strip().removeprefix(":").partition(":")
            options[key] = value.strip()
        if span := re.fullmatch(r"(\d+)-(\d*)", options.get("lines", "")):
            name += f":{span[1]}:{span[2]}"
        included = list(self._include(name, number, indent, depth))
        if start := options.get("start-after"):
            included = included[_index_of(start, included, -1) + 1 :]
        if end := options.get("end-before"):
            included = included[: _index_of(end, included, len(included))]
        if kind == "literalinclude":
            language = options.get("language", Path(opening[4]).suffix[1:])
            place = self.page.span_of_line(number)
            included.insert(0, Line.at(place, f"{indent}``````{language}"))
            included.append(Line.at(place, f"{indent}``````"))
        yield from included

    def _include(self, reference: str, number: int, indent: str, depth: int) -> Iterator[Line]:
        if "://" in reference or reference.startswith(";"):
            return
        name, _, part = reference.partition(":")
        self.includes_left -= 1
        if depth >= MAX_DEPTH:
            raise PageError(f"{self.page.path}:{number}: includes nest over {MAX_DEPTH} deep")
        path = self._find(name)
        if path is None:
            problem = f"the included file `{name}` was not found"
            self.page.problems.append(Line.at(self.page.span_of_line(number), problem))
            return
        text, _ = read_text(path)
        self.bytes_left -= len(text)
        if self.bytes_left < 0 or self.includes_left < 0:
            raise PageError(
                f"{self.page.path}:{number}: more than {MAX_INCLUDES} includes, "
                f"or more than {MAX_BYTES // 1_000_000} MB of them"
            )
        shown = (path if self.page.path.is_absolute() else Path(os.path.relpath(path))).as_posix()
        rows = self.page.included[shown] = split_lines(text)
        # The indentation is not the file's, so it stands before the file's first column.
        lines = [
            Line.at(Span(n, 1 - len(indent), n, len(row) + 1, shown, number), indent + row)
            for n, row in _select(list(enumerate(rows, start=1)), part)
        ]
        yield from self.expand(lines, depth + 1)

    def _find(self, name: str) -> Path | None:
        for base in self.bases:
            try:
                path = (base / name.lstrip("/")).resolve()
                if path.is_relative_to(self.root) and path.is_file():
                    return path
            except (OSError, ValueError, RuntimeError):
                continue
        return None


def _listed_names(remaining: Iterator[Line]) -> list[str]:
    listed = takewhile(lambda line: not _SNIPPET.match(line.text), remaining)
    return [name for line in listed if (name := line.text.strip())]


def _index_of(text: str, lines: list[Line], default: int) -> int:
    return next((index for index, line in enumerate(lines) if text in line.text), default)


def _select(lines: list[tuple[int, str]], part: str) -> list[tuple[int, str]]:
    """The lines that `file:3:9` or `file:section` asks for."""
    if span := re.fullmatch(r"(\d{0,9})(?::(\d{0,9}))?", part):
        lines = lines[max(int(span[1] or 1) - 1, 0) : int(span[2] or len(lines))]
        return [line for line in lines if not _MARKER.search(line[1])]
    selected, inside = [], False
    for line in lines:
        if marker := _MARKER.search(line[1]):
            inside = marker[1] == "start" if marker[2] == part else inside
        elif inside:
            selected.append(line)
    return selected
