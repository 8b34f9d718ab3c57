"""Markdown and MDX -> Page, in one pass over the lines.

A CommonMark parser reads the body of a Material tab as indented code and knows nothing of MyST's
containers, or of JSX. Only block structure matters here, so a scanner covers every dialect at once.
"""

import html
import re
from pathlib import Path

from runthrough.pages.building import PageBuilder
from runthrough.pages.components import TAG_START, Components, Tag, title_after_language
from runthrough.pages.containers import CODE_DIRECTIVES
from runthrough.pages.directives import opens_hidden_blocks
from runthrough.pages.files import split_lines
from runthrough.pages.front_matter import read_front_matter
from runthrough.pages.highlights import without_highlights
from runthrough.pages.indentation import dedented, indent_of, without_margin
from runthrough.pages.model import Line, Page

_FENCE = re.compile(r"((?:[ \t]*>)*[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?)(`{3,}(?=[^`]*$)|~{3,})(.*)")
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_NEW_PARAGRAPH = re.compile(r"[-*+]\s|\d+[.)]\s|\|")
# A list item, a definition or a footnote
_ITEM = re.compile(r"(?:[-*+:]|\d{1,9}[.)]|\[\^[^\]]+\]:)(?:[ \t]{1,4}|$)")
_LANGUAGE = re.compile(r"[{\s]*\.?([\w+#-]*)(?![\w=])")
# `title="app.py"`, `title=app.py`, `python:app.py` and `python [app.py]`
_TITLE = re.compile(
    r"""\b(?:title|filename)=\{?(?:"([^"]*)"|'([^']*)'|([^\s}]+))"""
    r"|^\s*\w+(?::| \[)([\w./-]+\.\w+)"
)
# A blank line, a heading, a closing fence or the end of a comment
_ENDS_ELEMENT = re.compile(r"\s*(?:$|#|[-=`~]{3})|.*-->\s*$")
_QUOTED_CODE = re.compile(r" {0,3}> {5}")
_OPTION = re.compile(r":([\w-]+):\s*(.*)")
_MODULE_CODE = re.compile(r"""import (?:[{*'"]|\w+(?:,| from\b))|export (?:const|function|def)""")
_INCLUDES = ("-8<-", "include}", ".md'", '.md"', ".mdx'", '.mdx"')
_COMMENTS = {"<!--": "-->", "{/*": "*/", "{ /*": "*/"}
# Text, and then a comment that is not in `code`
_OPEN_COMMENT = re.compile(r"(?>(?:[^`{]|`[^`]*+`|\{(?! ?/\*))+)(?=\{ ?/\*)")
_RAW_HTML = re.compile(r"<(pre|script|style|textarea)(?![^\s>])", re.IGNORECASE)
_HTML_TAG = re.compile(r"</?[A-Za-z][^<>]*>")


def read(text: str, path: Path) -> Page:
    page = Page(path, split_lines(text))
    start = read_front_matter(page)
    lines = list(map(Line, range(start + 1, len(page.lines) + 1), page.lines[start:]))
    if any(mark in text for mark in _INCLUDES):
        from runthrough.pages.snippets import Snippets  # most pages include nothing

        lines = list(Snippets(page).expand(lines))
    builder = PageBuilder(page)
    scan(builder, lines, is_mdx=path.suffix.lower() == ".mdx")
    return builder.finish()


def scan(builder: PageBuilder, lines: list[Line], is_mdx: bool = False) -> None:
    """Adds some Markdown to a page. Whatever it leaves open ends with it."""
    depth = len(builder.containers.stack)
    _Scanner(builder, lines, is_mdx).scan()
    while len(builder.containers.stack) > depth:
        builder.containers.close()


class _Scanner:
    def __init__(self, builder: PageBuilder, lines: list[Line], is_mdx: bool) -> None:
        self.builder, self.containers = builder, builder.containers
        self.lines = list(lines)
        self.is_mdx = is_mdx
        self.position = 0
        self.components = Components(builder, is_mdx)
        self.paragraph: list[Line] = []
        self.paragraph_tabs = self.containers.tabs
        self.item_margins: list[int] = []  # where the text of each open list item starts
        self.unclosed: set[str] = set()  # the closers that are not found further down

    def scan(self) -> None:
        while self.position < len(self.lines):
            line = self.lines[self.position]
            self.position += 1
            if text := line.text.strip():
                self._read(line, text)
            else:
                self._end_paragraph()
        self._end_paragraph()

    def _read(self, line: Line, text: str) -> None:
        indent = indent_of(line.text)
        tabs = self.containers.tabs
        self.containers.dedent(indent)
        while self.item_margins and indent < self.item_margins[-1] and not self.paragraph:
            self.item_margins.pop()
        is_marker = text[0] in "=?!:/<`~" and self.containers.read(text, indent, line)
        is_marker = is_marker or (text[0] == "<" and self._read_tag(line, text))
        if tabs is not self.containers.tabs:
            self._end_paragraph()
            if tabs != self.containers.tabs:
                self.builder.lead_in = []
        if is_marker or (text[0] in "<{" and self._read_comment(line, text)):
            return
        self.containers.previous = None
        fence = _FENCE.match(line.text) if "```" in text or "~~~" in text else None
        if indent >= 4 and not fence and self._read_indented_block(indent):
            return
        if text[0] == ">" and not fence and self._read_quoted_block():
            return
        if item := _ITEM.match(text):
            self.item_margins = [margin for margin in self.item_margins if margin <= indent]
            self.item_margins.append(indent + min(len(item[0].expandtabs(4)), 4))
        if fence:
            self._read_block(line, *fence.groups())
        elif text[0] == "<" and (raw := self._take_raw_html(text)):
            self._read_raw_html(raw)
        elif text[0] == "#" and (heading := _HEADING.match(text)):
            self._end_paragraph()
            self._start_section(heading[2], len(heading[1]), line)
        elif (
            len(self.paragraph) == 1
            and len(text) > 2
            and text == text[0] * len(text)
            and (text[0] in "=-")
        ):
            title = self.paragraph.pop()
            self._start_section(title.text, 1 if text[0] == "=" else 2, title)
        elif self.is_mdx and not self.paragraph and _MODULE_CODE.match(line.text):
            while self.position < len(self.lines) and self.lines[self.position].text.strip():
                self.position += 1
        else:
            self._read_prose(line.stripped())

    def _read_prose(self, line: Line) -> None:
        if _NEW_PARAGRAPH.match(line.text):
            self._end_paragraph()
        if end := self.components.closing_tag_in(line.text):
            self._read_again(line.cut(end))
            line = line.cut(0, end).stripped()
        elif self.is_mdx and (comment := _OPEN_COMMENT.match(line.text)):
            self._read_again(line.cut(comment.end()))
            line = line.cut(0, comment.end()).stripped()
        self.paragraph.append(line)
        self.paragraph_tabs = self.containers.tabs

    def _read_again(self, rest: Line) -> None:
        """Puts back the rest of the line that was just read."""
        self.position -= 1
        self.lines[self.position] = rest

    def _read_tag(self, line: Line, text: str) -> bool:
        tag = TAG_START.match(text) and self.components.tag_at(self.lines, self.position - 1)
        if not tag:
            return False
        self._end_paragraph()
        self.position += tag.rows - 1
        if tag.name == "CodeBlock" and not tag.is_closing and self._read_code_component(tag):
            return True
        self.components.apply(tag)
        if tag.rest.text.strip():
            self._read_again(tag.rest)
        return True

    def _read_code_component(self, tag: Tag) -> bool:
        """Reads Docusaurus's `<CodeBlock>`, which holds its code itself. Fern's holds a fence."""
        position = self.position
        lines = self._take_through("</codeblock>")
        if not lines or any(_FENCE.match(line.text) for line in lines):
            self.position = position
            return False
        self.components.add_code(tag, [tag.rest, *lines[1:]])
        return True

    def _read_comment(self, first: Line, text: str) -> bool:
        opener = next((each for each in _COMMENTS if text.startswith(each)), None)
        if opener is None:
            return False
        closer = _COMMENTS[opener]
        lines = self._take_through(closer)
        if not lines:
            if opens_hidden_blocks(text.removeprefix(opener)):
                problem = f"this `hidden` comment is never closed with `{closer}`"
                self.builder.page.add_problem(first.stripped().span, problem)
            return False
        self._end_paragraph()
        for piece in "\n".join(line.text for line in lines).split(closer)[:-1]:
            comment = piece.partition(opener)[2]
            if opens_hidden_blocks(comment):
                last = lines[-1].cut(0, lines[-1].text.index(closer))
                with self.builder.hiding(first.stripped()):
                    scan(self.builder, without_margin([*lines[:-1], last][1:]), is_mdx=True)
            else:
                self.builder.add_comment(comment, first.stripped())
        return True

    def _read_raw_html(self, lines: list[Line]) -> None:
        """A `<pre>` element is a block with no language. Its tags are not shown."""
        self._end_paragraph()
        if not lines[0].text.lstrip().lower().startswith("<pre"):
            self.builder.add_prose([line.stripped() for line in lines], self.containers.tabs)
            return
        shown = [(line, html.unescape(_HTML_TAG.sub("", line.text))) for line in lines]
        body = [Line.at(line.span, text) for line, text in shown if text.strip() or not line.text]
        self.builder.add_block(lines[0].stripped(), without_margin(body), lines[-1], "")

    def _read_indented_block(self, indent: int) -> bool:
        """Reads Markdown's older kind of block, which stands four columns in from the text."""
        margin = self.containers.margin
        if self.paragraph or self.is_mdx or margin is None:
            return False
        width = max([margin, *self.item_margins]) + 4
        start = end = self.position - 1
        if indent < width or (start and not _ENDS_ELEMENT.match(self.lines[start - 1].text)):
            return False
        for index in range(start, len(self.lines)):
            text = self.lines[index].text
            if not text.strip():
                continue
            # An indented fence or directive is meant as one, whatever CommonMark says.
            is_markup = _FENCE.match(text) or text.lstrip().startswith("<!-- runthrough")
            if index > start and (indent_of(text) < width or is_markup):
                break
            end = index
        body = without_margin(self.lines[start : end + 1])
        self.builder.add_block(body[0], body, body[-1], "")
        self.position = end + 1
        return True

    def _read_quoted_block(self) -> bool:
        """Reads an indented block that stands in a block quote."""
        start = end = self.position - 1
        if self.is_mdx or (self.paragraph and self.paragraph[-1].text != ">"):
            return False
        while end < len(self.lines) and _QUOTED_CODE.match(self.lines[end].text):
            end += 1
        if end == start:
            return False
        self._end_paragraph()
        quoted = self.lines[start:end]
        body = without_margin([line.cut(line.text.index(">") + 1) for line in quoted])
        self.builder.add_block(body[0], body, body[-1], "")
        self.position = end
        return True

    def _take_raw_html(self, text: str) -> list[Line]:
        """In Markdown, though not in MDX, a fence or a heading within `<pre>` is plain text."""
        tag = None if self.is_mdx else _RAW_HTML.match(text)
        return self._take_through(f"</{tag[1].lower()}>") if tag else []

    def _take_through(self, closer: str) -> list[Line]:
        """The lines from the one just read to the one that has `closer`; none if none has it."""
        start = self.position - 1
        for end in () if closer in self.unclosed else range(start, len(self.lines)):
            if closer in self.lines[end].text.lower():
                self.position = end + 1
                return self.lines[start : end + 1]
        self.unclosed.add(closer)
        return []

    def _read_block(self, opening: Line, prefix: str, fence: str, info: str) -> None:
        self._end_paragraph()
        start = self.position
        body, closing = self._read_body(prefix, fence)
        match = _LANGUAGE.match(info)
        language = match[1].lower() if match else ""
        if language == "mdx-code-block" and closing:  # Docusaurus removes these fences
            self.lines[self.position - 1] = closing.cut(0, 0)
            self.position = start
            return
        title = "".join(found.groups("")) if (found := _TITLE.search(info)) else ""
        if language in CODE_DIRECTIVES and "}" in info:
            language = info.partition("}")[2].strip()
            while body and (option := _OPTION.match(body[0].text)):
                title = option[2] if option[1] == "caption" else title
                del body[0]
        elif match and (self.is_mdx or self.containers.makes_tabs_of_blocks):
            title = title or title_after_language(info[match.end() :])
        body = without_highlights(body)
        opening, last = opening.cut(len(prefix)), closing or self.lines[-1]
        with self.containers.own_tab(title, language, opening):
            self.builder.add_block(opening, body, last, language, title, fence, bool(closing))

    def _read_body(self, prefix: str, fence: str) -> tuple[list[Line], Line | None]:
        """Returns the block's lines, dedented. Its block quote or list item may end it too."""
        quotes = prefix.count(">")
        width = len(prefix.rpartition(">")[2].expandtabs(4))
        margin = self._margin_of_item(width)
        body: list[Line] = []
        for index in range(self.position, len(self.lines)):
            line = self.lines[index]
            text = line.text
            has_left_quote = quotes and not text.lstrip().startswith(">")
            is_next_item = margin and indent_of(text) < margin and _ITEM.match(text.lstrip())
            if has_left_quote or is_next_item:
                self.position = index
                return body, self.lines[index - 1]
            for _ in range(quotes):
                text = text.lstrip()[1:] if text.lstrip().startswith(">") else text
            is_fence = fence in text and not text.strip().strip(fence[0])
            if is_fence and (self.is_mdx or indent_of(text) < width + 4):  # no indented code in MDX
                self.position = index + 1
                return body, line
            body.append(dedented(line, width, start=len(line.text) - len(text)) if prefix else line)
        self.position = len(self.lines)
        return body, None

    def _margin_of_item(self, fence_indent: int) -> int:
        """Returns the column left of which a list item ends the block that starts here, or 0.

        Some authors indent a fence but not its text, which may itself be a list.
        """
        if not self.item_margins or self.position == len(self.lines):
            return 0
        margin = min(fence_indent, self.item_margins[-1])
        return margin if margin <= indent_of(self.lines[self.position].text) else 0

    def _start_section(self, title: str, level: int, line: Line) -> None:
        title = re.split(r"\\?\{(?:#|/\*)", title)[0].strip().rstrip("#").strip()
        self.builder.start_section(title, level, line)

    def _end_paragraph(self) -> None:
        if self.paragraph:
            self.builder.add_prose(self.paragraph, self.paragraph_tabs)
            self.paragraph = []
