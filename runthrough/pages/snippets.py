"""Markdown's includes: `--8<--` (MkDocs), `{include}` and `{literalinclude}` (MyST), and partials
(MDX)."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from runthrough.pages.includes import Includes
from runthrough.pages.model import Page
from runthrough.pages.spans import Line

_SNIPPET = re.compile(r"""(\s*)-+8<-+(?:\s+(["'])(.+)\2)?\s*$""")
_MYST = re.compile(r"(\s*)(`{3,}|:{3,})\{(include|literalinclude)\}\s+(\S+)\s*$")
_QUOTED = re.compile(r"""^(["'])(.*)\1$""")  # MyST's options are YAML
_MARKER = re.compile(r"-8<-+\s+\[\s*(start|end)\s*:\s*([\w-]+)\s*\]")
_IMPORT = re.compile(r"""import (\w+)(?:, \{[^{}]*\})? from ["'](?:@site)?([./][^"']*\.mdx?)["']""")
_PARTIAL = re.compile(r"""(\s*)<(\w+)(?: (?:src|file)=["']([^"']+\.mdx?)["'])?\s*/>\s*$""")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(?!mdx-code-block)")
_CONTAINER = re.compile(r" *\{(?!code)[\w-]+\}")


class Snippets:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.includes = Includes(page)
        folders = self.includes.folders
        self.bases = [*folders, *(folder / "docs" for folder in folders)]

    @cached_property
    def mkdocs_bases(self) -> list[Path]:
        from runthrough.pages.mkdocs import snippet_folders  # YAML is slow to import

        settings = self.includes.nearest("mkdocs.yml", "mkdocs.yaml")
        return snippet_folders(settings, self.includes.folders[0]) if settings else []

    def expand(self, lines: list[Line], depth: int = 0) -> Iterator[Line]:
        remaining = iter(lines)
        imported: dict[str, str] = {}
        fence = ""  # Within one, JSX is only shown. So is MyST, unless the fence is a container.
        is_code = False
        for line in remaining:
            if snippet := _SNIPPET.match(line.text):
                for name in [snippet[3]] if snippet[3] else _listed_names(remaining):
                    yield from self._snippet(name, line, snippet[1], depth)
            elif not (fence and is_code) and (myst := _MYST.match(line.text)):
                yield from self._myst(myst, line, remaining, depth)
            elif (
                not fence and (tag := _PARTIAL.match(line.text)) and (tag[3] or tag[2] in imported)
            ):
                yield from self._partial(tag[3] or imported[tag[2]], line, tag[1], depth)
            else:
                if mark := _FENCE.match(line.text):
                    is_code = is_code if fence else not _CONTAINER.match(line.text, mark.end())
                    fence = "" if fence and mark[1].startswith(fence) else fence or mark[1]
                elif not fence and (found := _IMPORT.match(line.text)):
                    imported[found[1]] = found[2]
                yield line

    def _snippet(self, reference: str, at: Line, indent: str, depth: int) -> Iterator[Line]:
        if "://" not in reference and not reference.startswith(";"):
            name, _, part = reference.partition(":")
            lines = self.includes.read(name, [*self.mkdocs_bases, *self.bases], at, depth)
            yield from self.expand(_indented(_part_of(lines or [], part), indent), depth + 1)

    def _myst(
        self, opening: re.Match[str], at: Line, remaining: Iterator[Line], depth: int
    ) -> Iterator[Line]:
        indent, fence, kind, name = opening.groups()
        options = {}
        for line in takewhile(lambda line: not line.text.strip().startswith(fence), remaining):
            key, _, value = line.text.strip().removeprefix(":").partition(":")
            options[key] = _QUOTED.sub(r"\2", value.strip())
        if "://" in name:
            return
        lines = self.includes.read(name, [self.includes.folder_of(at), *self.bases], at, depth)
        included = _indented(self.includes.part_of(lines or [], options, at), indent)
        if kind == "include":
            yield from self.expand(included, depth + 1)
        else:
            language = options.get("language", Path(name).suffix[1:])
            place = self.page.span_of_line(at.number)
            yield Line.at(place, f"{indent}``````{language}")
            yield from included
            yield Line.at(place, f"{indent}``````")

    def _partial(self, name: str, at: Line, indent: str, depth: int) -> Iterator[Line]:
        folders = [self.includes.folder_of(at), *self.includes.folders]
        lines = self.includes.read(name, [*folders, *(f / "snippets" for f in folders)], at, depth)
        if lines and lines[0].text == "---":
            end = next((n for n, line in enumerate(lines) if n and line.text == "---"), -1)
            lines = lines[end + 1 :]
        # Its imports stay at the margin, where they are told from text.
        lines = list(self.expand(lines, depth + 1)) if lines else [at]
        yield from (x if x.text.startswith("import ") else _indented([x], indent)[0] for x in lines)


def _listed_names(remaining: Iterator[Line]) -> list[str]:
    listed = takewhile(lambda line: not _SNIPPET.match(line.text), remaining)
    return [name for line in listed if (name := line.text.strip())]


def _indented(lines: list[Line], indent: str) -> list[Line]:
    """The indentation is not the file's, so it stands before the file's first column."""
    return [
        Line.at(line.span._replace(column=line.span.column - len(indent)), indent + line.text)
        for line in lines
    ]


def _part_of(lines: list[Line], part: str) -> list[Line]:
    """The lines that `file:3:9` or `file:section` asks for."""
    if span := re.fullmatch(r"(\d{0,9})(?::(\d{0,9}))?", part):
        lines = lines[max(int(span[1] or 1) - 1, 0) : int(span[2] or len(lines))]
        return [line for line in lines if not _MARKER.search(line.text)]
    kept, inside = [], False
    for line in lines:
        if marker := _MARKER.search(line.text):
            inside = marker[1] == "start" if marker[2] == part else inside
        elif inside:
            kept.append(line)
    return kept
