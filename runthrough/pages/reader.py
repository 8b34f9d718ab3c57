"""Markdown -> Page, in one pass over the lines.

A CommonMark parser reads the body of a Material tab as indented code and knows nothing of MyST's
containers. Only block structure matters here, so a scanner covers all three dialects at once.
"""

import re
from pathlib import Path

from runthrough.pages.containers import CODE_DIRECTIVES, Containers
from runthrough.pages.directives import DIRECTIVES, read_directive, read_front_matter
from runthrough.pages.files import read_text, split_lines
from runthrough.pages.model import Block, Directive, Line, Page, Prose, Section
from runthrough.pages.snippets import Includer

_FENCE = re.compile(r"((?:[ \t]*>)*[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?)(`{3,}(?=[^`]*$)|~{3,})(.*)")
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_NEW_PARAGRAPH = re.compile(r"[-*+]\s|\d+[.)]\s|\|")
_LANGUAGE = re.compile(r"[{\s]*\.?([\w+#-]*)(?![\w=])")
_TITLE = re.compile(r"""\btitle=(["'])(.*?)\1""")
_OPTION = re.compile(r":([\w-]+):\s*(.*)")


def read_page(path: str | Path) -> Page:
    """Raises PageError for a file that is missing, binary, or past a limit."""
    text, _ = read_text(Path(path))
    return parse_page(text, Path(path))


def parse_page(text: str, path: str | Path = "page.md") -> Page:
    page = Page(Path(path), split_lines(text))
    start = read_front_matter(page)
    lines = list(map(Line, range(start + 1, len(page.lines) + 1), page.lines[start:]))
    if "-8<-" in text or "include}" in text:
        lines = list(Includer(page).expand(lines))
    _Scanner(page, lines).scan()
    return page


class _Scanner:
    def __init__(self, page: Page, lines: list[Line]) -> None:
        self.page = page
        self.lines = lines
        self.position = 0
        self.containers = Containers(page)
        self.section = Section("", 0, 0)
        self.paragraph: list[Line] = []
        self.paragraph_tabs = self.containers.tabs
        self.lead_in: list[Prose] = []
        self.directives: list[Directive] = []
        self.last_comment_end = max(
            (index for index, line in enumerate(lines) if "-->" in line.text), default=-1
        )

    def scan(self) -> None:
        while self.position < len(self.lines):
            line = self.lines[self.position]
            self.position += 1
            if text := line.text.strip():
                self._read(line, text)
            else:
                self._end_paragraph()
        self._end_paragraph()
        self._drop_directives()

    def _read(self, line: Line, text: str) -> None:
        indent = _indent_of(line.text)
        tabs = self.containers.tabs
        self.containers.dedent(indent)
        is_marker = text[0] in "=?!:/<`~" and self.containers.read(text, indent, line)
        if tabs is not self.containers.tabs:
            self._end_paragraph()
            if tabs != self.containers.tabs:
                self.lead_in = []
        if is_marker or (text.startswith("<!--") and self._read_comment(line, text)):
            return
        self.containers.previous = None
        if ("```" in text or "~~~" in text) and (fence := _FENCE.match(line.text)):
            self._read_block(line, *fence.groups())
        elif text[0] == "#" and (heading := _HEADING.match(text)):
            self._end_paragraph()
            self._start_section(heading[2], len(heading[1]), line)
        elif len(self.paragraph) == 1 and len(text) > 2 and not text.strip("="):
            title = self.paragraph.pop()
            self._start_section(title.text, 1, title)
        elif len(self.paragraph) == 1 and len(text) > 2 and not text.strip("-"):
            title = self.paragraph.pop()
            self._start_section(title.text, 2, title)
        else:
            if _NEW_PARAGRAPH.match(text):
                self._end_paragraph()
            self.paragraph.append(line.stripped())
            self.paragraph_tabs = self.containers.tabs

    def _read_comment(self, first: Line, text: str) -> bool:
        if self.position - 1 > self.last_comment_end:
            return False
        self._end_paragraph()
        parts = [text]
        while "-->" not in parts[-1]:
            parts.append(self.lines[self.position].text)
            self.position += 1
        for piece in "\n".join(parts).split("-->")[:-1]:
            if directive := read_directive(piece.partition("<!--")[2], first.stripped(), self.page):
                self.directives.append(directive)
                self.page.directives.append(directive)
        return True

    def _read_block(self, opening: Line, prefix: str, fence: str, info: str) -> None:
        self._end_paragraph()
        body, closing = self._read_body(prefix, fence)
        match = _LANGUAGE.match(info)
        language = match[1].lower() if match else ""
        title = found[2] if (found := _TITLE.search(info)) else ""
        if language in CODE_DIRECTIVES and "}" in info:
            language = info.partition("}")[2].strip().lower()
            while body and (option := _OPTION.match(body[0].text)):
                title = option[2] if option[1] == "caption" else title
                del body[0]
        opening, last = opening.cut(len(prefix)), closing or self.lines[-1]
        block = Block(
            language=language,
            title=title,
            line=opening.number,
            end_line=last.number,
            fence=fence,
            closed=closing is not None,
            lines=tuple(body),
            section=self.section,
            tabs=self.containers.tabs,
            lead_in=tuple(self.lead_in),
            directives=tuple(self.directives),
            opening=opening,
            span=opening.span.to(last.span),
        )
        self.page.blocks.append(block)
        self.lead_in, self.directives = [], []

    def _read_body(self, prefix: str, fence: str) -> tuple[list[Line], Line | None]:
        """The lines up to the closing fence, without the opening fence's indentation."""
        quotes = prefix.count(">")
        width = len(prefix.rpartition(">")[2].expandtabs(4))
        body: list[Line] = []
        for index in range(self.position, len(self.lines)):
            line = self.lines[index]
            text = line.text
            if quotes and not text.lstrip().startswith(">"):  # a block ends with its block quote
                self.position = index
                return body, self.lines[index - 1]
            for _ in range(quotes):
                text = text.lstrip()[1:] if text.lstrip().startswith(">") else text
            if fence in text and not text.strip().strip(fence[0]) and _indent_of(text) < width + 4:
                self.position = index + 1
                return body, line
            body.append(line.cut(len(line.text) - len(_dedent(text, width))) if prefix else line)
        self.position = len(self.lines)
        return body, None

    def _start_section(self, title: str, level: int, line: Line) -> None:
        parent = next(section for section in self.section.lineage() if section.level < level)
        title = title.partition("{#")[0].strip().rstrip("#").strip()
        self.section = Section(title, level, line.number, parent, line.span_of(title))
        self.page.sections.append(self.section)
        self.lead_in = []

    def _end_paragraph(self) -> None:
        if self.paragraph:
            text = "\n".join(line.text for line in self.paragraph)
            prose = Prose(tuple(self.paragraph), text, self.section, self.paragraph_tabs)
            self.page.prose.append(prose)
            self.lead_in.append(prose)
            self.paragraph = []

    def _drop_directives(self) -> None:
        for directive in self.directives:
            if DIRECTIVES[directive.name].needs_block:
                problem = f"no block follows the `{directive.name}` directive"
                self.page.problems.append(Line.at(directive.span, problem))


def _indent_of(text: str) -> int:
    margin = len(text) - len(text.lstrip(" \t"))
    return len(text[:margin].expandtabs(4)) if margin else 0


def _dedent(text: str, width: int) -> str:
    column = 0
    for index, character in enumerate(text):
        if column >= width or character not in " \t":
            return text[index:]
        column += 4 - column % 4 if character == "\t" else 1
    return ""
