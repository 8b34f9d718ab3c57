"""Notebook -> Page"""

import json
import re
from pathlib import Path

from runthrough.pages import markdown
from runthrough.pages.building import PageBuilder
from runthrough.pages.directives import OUTPUT_DIRECTIVES
from runthrough.pages.files import MAX_BYTES, PageError
from runthrough.pages.front_matter import read_settings
from runthrough.pages.model import Directive, Line, Page
from runthrough.pages.notebooks.ipython import COMMENT, Kernel, Script
from runthrough.pages.notebooks.layout import Layout, Row, Swap, rows_of
from runthrough.pages.notebooks.storage import Cell, load

_FOR_WHOLE_CELL = ("skip", "needs", "timeout", "hidden")
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def read(text: str, path: Path) -> Page:
    notebook = load(text, path)
    if sum(len(cell.source.text) for cell in notebook.cells) > MAX_BYTES:
        raise PageError(f"{path}: its cells hold more than the limit of {MAX_BYTES // 10**6} MB")
    reader = _Reader(text, path, notebook.language)
    for number, cell in enumerate(notebook.cells, start=1):
        if cell.kind == "markdown":
            markdown.scan(reader.builder, reader.lay_out(rows_of(number, cell.source)))
        elif cell.kind == "code":
            reader.read_code(number, cell)
    if notebook.settings is not None and reader.page.lines:
        read_settings(reader.page, json.dumps({"runthrough": notebook.settings}), 1)
    return reader.builder.finish()


class _Reader:
    def __init__(self, text: str, path: Path, language: str) -> None:
        self.layout = Layout(text)
        self.page = Page(path, [], cells=self.layout)
        self.builder = PageBuilder(self.page)
        self.kernel = Kernel(language)

    def lay_out(self, rows: list[Row]) -> list[Line]:
        lines = [Line(n, row.text) for n, row in enumerate(rows, start=len(self.page.lines) + 1)]
        self.layout.rows += rows
        self.page.lines += [line.text for line in lines]
        return lines

    def read_code(self, number: int, cell: Cell) -> None:
        builder, before = self.builder, len(self.page.blocks)
        met: list[Directive] = []
        for script in self.kernel.scripts_of(rows_of(number, cell.source)):
            if script.language == COMMENT:
                line, *_ = self.lay_out(script.rows)
                builder.add_comment(line.text[1:], line)
            elif any(_is_code(row, script) for row in script.rows):
                kept = [each for each in met if each.name in _FOR_WHOLE_CELL]
                met += builder.directives
                builder.directives = kept + [
                    d for d in builder.directives if d.name not in OUTPUT_DIRECTIVES
                ]
                self._add(script)
        # What a cell of several scripts has printed cannot be shared out among them.
        blocks = self.page.blocks[before:]
        is_one_step = len(blocks) == 1 and (blocks[0].is_commands or blocks[0].is_python)
        if is_one_step and cell.printed and 0 < len(cell.printed.text.strip()) < MAX_BYTES // 100:
            rows = [_without_colours(row) for row in rows_of(number, cell.printed)]
            waiting, builder.directives = (
                builder.directives,
                [d for d in met if d.name in OUTPUT_DIRECTIVES],
            )
            self._add(Script("output", rows))
            builder.directives = waiting

    def _add(self, script: Script) -> None:
        """Lines are added around a block, so that each has lines to call its own."""
        first, last = script.rows[0], script.rows[-1]
        rows = [first._replace(added=f"[{script.language}]"), *script.rows, last._replace(added="")]
        opening, *body, closing = self.lay_out(rows)
        if script.file:
            name = "append" if script.appends else "file"
            directive = Directive(name, script.file, opening.number, opening.span)
            self.builder.directives.append(directive)
        self.builder.add_block(opening, body, closing, script.language, is_cell=True)


def _is_code(row: Row, script: Script) -> bool:
    text = row.text.strip()
    return bool(text) and (bool(script.file) or (text != "pass" and text[0] != "#"))


def _without_colours(row: Row) -> Row:
    return row._replace(
        swaps=tuple(Swap(*each.span(), "") for each in _COLOUR.finditer(row.source))
    )
