"""reStructuredText, as Sphinx reads it -> Page."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from docutils import nodes

from runthrough.pages import markdown
from runthrough.pages.building import PageBuilder
from runthrough.pages.containers import CODE_GROUP
from runthrough.pages.directives import opens_hidden_blocks
from runthrough.pages.files import PageError, split_lines
from runthrough.pages.front_matter import read_settings
from runthrough.pages.includes import Includes
from runthrough.pages.indentation import indent_of, without_margin
from runthrough.pages.model import Line, Page
from runthrough.pages.rst_tree import RawDirective, parse

TAB_WIDTH = 8
MAX_LINES = 50_000  # docutils takes time in proportion to their square

_CODE = ("code-block", "code", "sourcecode", "prompt", "parsed-literal")
# These directives are blocks in a language of their own.
_LANGUAGES = {
    "doctest": "pycon",
    "testcode": "python",
    "testoutput": "output",
    "jupyter-execute": "python",
    "ipython": "ipython",
}
_INCLUDES = ("include", "literalinclude", "mdinclude")
# What each directive is, in the words of `containers`.
_KINDS = {
    **dict.fromkeys(["tabs", "tab-set", "md-tab-set"], "tab-set"),
    **dict.fromkeys(["tab", "group-tab", "tab-item", "tabbed", "md-tab-item"], "tab"),
    **dict.fromkeys(["dropdown", "collapse", "toggle", "details"], "dropdown"),
    "tab-set-code": CODE_GROUP,
}
_NOTES = re.compile("note|tip|hint|warning|important|attention|caution|danger|error|seealso")
# What these hold is not reStructuredText, or is not shown.
_OPAQUE = re.compile(
    r"raw|math|meta|toctree|mermaid|(?:di)?graph(?:viz)?|uml|plot|csv-table|autosummary|todo"
    r"|test\w+|jupyter-\w+|(?:program|command)-output"
)
_LINK = re.compile(r"`([^`<>]*?)\s?<([^`<>]+)>`__?")
_INLINE = re.compile(r"(?<![^\s=:/])(?:\*\*?\w[^*]*\*|\|\w[\w-]*\||:[\w-]+:`|``)|>`_")
_ICON = re.compile(r":(?:fa[brs]?|octicon|material-[a-z]+):`[^`]*`")
_ROLE = re.compile(r":[\w:-]{1,40}:(?=`)")


def read(text: str, path: Path) -> Page:
    page = Page(path, split_lines(text))
    if len(page.lines) > MAX_LINES:
        raise PageError(f"{path}: longer than the limit of {MAX_LINES:,} lines")
    reader = _Reader(page)
    try:
        reader.read(list(map(Line, range(1, len(page.lines) + 1), page.lines)))
    except RecursionError as error:
        raise PageError(f"{path}: its lists or quotes nest too deep") from error
    return reader.builder.finish()


class _Reader:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.builder = PageBuilder(page)
        self.containers = self.builder.containers
        self.language = ""  # of a block that names none
        self.depth = 0  # of includes

    @cached_property
    def includes(self) -> Includes:
        return Includes(self.page)

    def read(self, lines: list[Line]) -> None:
        """The page, an included file, or what a directive holds."""
        if lines:
            self._visit(parse([line.text for line in lines]), lines, self.builder.section.level)

    def _visit(self, node: nodes.Node, lines: list[Line], level: int) -> None:
        index = (node.line or 1) - 1
        if isinstance(node, RawDirective):
            content = [lines[n] for n in node.content]
            self._directive(node, lines[index].stripped(), without_margin(content, TAB_WIDTH))
        elif isinstance(node, nodes.comment):
            self._comment(node.astext(), lines, index)
        elif isinstance(node, nodes.doctest_block):
            body = _placed(node.rawsource, lines, index)
            self._block(body[0], body, "pycon")
        elif isinstance(node, nodes.title):
            self.builder.start_section(_as_markdown(node.rawsource), level, lines[index - 1])
        elif isinstance(node, nodes.literal_block):
            self._literal(_placed(node.rawsource, lines, index), lines[max(index - 20, 0) : index])
        elif isinstance(node, nodes.paragraph | nodes.term | nodes.line):
            self._prose(_placed(node.rawsource, lines, index), node.astext())
        elif isinstance(node, nodes.table):
            self._table(node, lines)
        elif isinstance(node, nodes.field) and node[0].astext() == "runthrough":
            read_settings(self.page, f"runthrough: {node[1].rawsource}", lines[index].number)  # type: ignore[attr-defined]
        elif not isinstance(node, nodes.system_message | nodes.substitution_definition):
            for child in node.children:
                self._visit(child, lines, level + isinstance(node, nodes.section))

    def _comment(self, text: str, lines: list[Line], index: int) -> None:
        opening = lines[index].stripped()
        if not opens_hidden_blocks(text):
            self.builder.add_comment(text, opening)
            return
        margin = indent_of(lines[index].text, TAB_WIDTH)
        body = takewhile(
            lambda line: not line.text.strip() or indent_of(line.text, TAB_WIDTH) > margin,
            lines[index + 1 :],
        )
        content = without_margin(list(body), TAB_WIDTH)
        with self.builder.hiding(opening):
            if any(line.text.startswith("```") for line in content):
                markdown.scan(self.builder, content)
            else:
                self.read(content)

    def _prose(self, lines: list[Line], text: str) -> None:
        if text.strip():
            self.containers.previous = None
            lines = [line.stripped() for line in lines]
            self.builder.add_prose(lines, self.containers.tabs, _as_markdown(text))

    def _table(self, node: nodes.table, lines: list[Line]) -> None:
        """A row is one piece of prose, as in Markdown."""
        for row in node.findall(nodes.row):
            cells = list(row.findall(nodes.paragraph))
            if cells and cells[0].line:
                text = " | ".join(cell.astext().replace("\n", " ") for cell in cells)
                self._prose(lines[cells[0].line - 1 : cells[0].line] or lines[-1:], f"| {text} |")

    def _literal(self, body: list[Line], above: list[Line]) -> None:
        opening = next((line for line in reversed(above) if line.text.strip()), body[0])
        self._block(opening.stripped(), body, self.language)

    def _block(self, opening: Line, body: list[Line], language: str, title: str = "") -> None:
        body = [line.cut(0, len(line.text.rstrip())) for line in body]  # as Sphinx shows them
        self.containers.previous = None
        with self.containers.own_tab(title, language, opening):
            self.builder.add_block(opening, body, body[-1] if body else opening, language, title)

    def _directive(self, node: RawDirective, line: Line, content: list[Line]) -> None:
        name, argument, options = node.name, node.argument, node.options
        language, _, label = argument.partition(" ")
        if name == "highlight":
            self.language = "" if language == "default" else language
        elif name == "runthrough":
            problem = "a directive is a comment, so write `runthrough` with one colon"
            self.page.add_problem(line.span, problem)
        elif name == "parsed-literal" and any(_INLINE.search(each.text) for each in content):
            self._block(line, content, name)  # Its reader does not see the text that is written.
        elif name in _LANGUAGES:
            self._block(line, content, _LANGUAGES[name])
        elif name in _CODE:
            default = "bash" if name == "prompt" else self.language
            language = language or options.get("language", default)
            self._block(line, content, language, options.get("caption", ""))
        elif name == "code-tab":
            with self._inside("tab", label or language, line):
                self._block(line, content, language, options.get("caption", ""))
        elif name in _INCLUDES:
            self._include(node, line)
        elif name == "list-table":
            self._list_table(content)
        elif name == "rubric":
            self._prose([line], f"**{argument}**")
        elif _OPAQUE.fullmatch(name) or name in ("image", "figure"):
            if self.containers.tabs:  # so that its tab is not taken for empty
                self._prose([line], f"<{name}>")
        else:
            if "new-set" in options or "new-group" in options:
                self.containers.previous = None
            with self._inside(_KINDS.get(name, "note"), argument, line):
                if _NOTES.fullmatch(name) and argument:  # it is the first line of the content
                    first = line.cut(len(line.text) - len(argument))
                    is_apart = content and content[0].number > line.number + 1
                    content = [first, *([first.cut(0, 0)] if is_apart else []), *content]
                self.read(content)

    @contextmanager
    def _inside(self, kind: str, label: str, line: Line) -> Iterator[None]:
        self.containers.open("", kind, _as_markdown(label), line)
        if kind in ("tab", "dropdown"):
            self.builder.lead_in = []
        yield
        if self.containers.close().tab:
            self.builder.lead_in = []

    def _list_table(self, content: list[Line]) -> None:
        if any("::" in line.text for line in content):  # Its cells hold blocks.
            self.read(content)
            return
        rows: list[list[Line]] = []
        for line in (line for line in content if line.text.strip()):
            if line.text[0] in "*-+" or not rows:
                rows.append([])
            rows[-1].append(line)
        for row in rows:
            self._prose(row, "\n".join("| " + line.text.lstrip("*-+ \t") for line in row))

    def _include(self, node: RawDirective, line: Line) -> None:
        name, options = node.argument, node.options
        if name.startswith("<"):  # one of docutils's own lists of characters
            return
        bases = [self.includes.folders[0], self.includes.folder_of(line)]
        if name.startswith("/"):  # from Sphinx's source folder
            settings = self.includes.nearest("conf.py")
            bases = [settings.parent] if settings else self.includes.folders
        lines = self.includes.read(name, bases, line, self.depth) or []
        lines = self.includes.part_of(lines, options, line)
        if node.name == "literalinclude" or "literal" in options or "code" in options:
            language = options.get("language") or options.get("code") or self.language
            language = language or Path(name).suffix[1:]
            self._block(
                line, [] if "diff" in options else lines, language, options.get("caption", "")
            )
        elif node.name == "mdinclude" or re.match(
            "myst|markdown|.*commonmark", options.get("parser", "")
        ):
            markdown.scan(self.builder, lines)
        else:
            self.depth += 1
            self.read(lines)
            self.depth -= 1


def _placed(text: str, lines: list[Line], index: int) -> list[Line]:
    """The ends of these lines that docutils has made this text of, though it expands tabs."""
    rows, placed = text.split("\n"), []
    for row, line in zip(rows, lines[index : index + len(rows)], strict=False):
        margin = len(line.text.expandtabs(TAB_WIDTH).rstrip()) - len(row)
        starts = range(min(max(margin, 0), len(line.text)), -1, -1)
        placed.append(line.cut(next(n for n in starts if _width(line.text[:n]) <= max(margin, 0))))
    return placed


def _width(text: str) -> int:
    return len(text.expandtabs(TAB_WIDTH))


def _as_markdown(text: str) -> str:
    return _ROLE.sub("", _LINK.sub(r"[\1](\2)", _ICON.sub("", text))).replace("``", "`")
