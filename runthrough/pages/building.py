"""A reader hands what it meets to a PageBuilder, in the order of the page."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from runthrough.pages.containers import Containers
from runthrough.pages.directives import (
    DIRECTIVES,
    KIND_DIRECTIVES,
    find_stray_directives,
    read_directive,
)
from runthrough.pages.model import Block, Directive, Line, Page, Prose, Section, Tab


class PageBuilder:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.containers = Containers(page)
        self.section = Section("", 0, 0)
        self.directives: list[Directive] = []  # for the next block
        self.lead_in: list[Prose] = []
        self.hidden: Directive | None = None  # the one whose comment is being read

    def add_prose(self, lines: Sequence[Line], tabs: tuple[Tab, ...], text: str = "") -> None:
        """`text` is the same as Markdown, if the lines are in some other markup."""
        text = text or "\n".join([line.text for line in lines])
        if self.hidden:  # Comments cannot nest, so a hidden block's directives are plain lines.
            for line in lines:
                self.add_comment(line.text, line)
            return
        prose = Prose(tuple(lines), text, self.section, tabs)
        self.page.prose.append(prose)
        self.lead_in.append(prose)

    def add_block(
        self,
        opening: Line,
        body: Sequence[Line],
        last: Line,
        language: str,
        title: str = "",
        fence: str = "",
        closed: bool = True,
        is_cell: bool = False,
    ) -> None:
        if self.hidden:
            self.directives.append(self.hidden)
        kinds = [each for each in self.directives if each.name in KIND_DIRECTIVES]
        if len(kinds) > 1:
            problem = f"a block cannot have both `{kinds[0].name}` and `{kinds[1].name}`"
            self.page.add_problem(kinds[1].span, problem)
        if kinds and kinds[0].name == "run-as":
            language = kinds[0].argument
        block = Block(
            language=language.lower(),
            title=title,
            line=opening.number,
            end_line=last.number,
            fence=fence,
            closed=closed,
            lines=tuple(body),
            section=self.section,
            tabs=self.containers.tabs,
            lead_in=tuple(self.lead_in),
            directives=tuple(self.directives),
            opening=opening,
            span=opening.span.to(last.span),
            is_cell=is_cell,
        )
        self.page.blocks.append(block)
        self.lead_in, self.directives = [], []

    def add_comment(self, text: str, line: Line) -> None:
        if directive := read_directive(text, line, self.page):
            self.directives.append(directive)
            self.page.directives.append(directive)

    @contextmanager
    def hiding(self, opening: Line) -> Iterator[None]:
        """Hides the blocks that are added meanwhile. The text above leads to the next shown one."""
        self.hidden = Directive("hidden", "", opening.number, opening.span)
        self.page.directives.append(self.hidden)
        lead_in, self.lead_in = self.lead_in, []
        count = len(self.page.blocks)
        yield
        self.hidden, self.lead_in = None, lead_in
        if len(self.page.blocks) == count:
            problem = "`hidden` holds no block: put the blocks inside its comment"
            self.page.add_problem(opening.span, problem)
        elif not self.page.blocks[-1].closed:
            problem = "the `hidden` comment ends inside this block"
            self.page.add_problem(self.page.blocks[-1].opening.span, problem)

    def start_section(self, title: str, level: int, line: Line) -> None:
        if self.hidden:
            return
        parent = next(section for section in self.section.lineage() if section.level < level)
        self.section = Section(title, level, line.number, parent, line.span_of(title))
        self.page.sections.append(self.section)
        self.lead_in = []

    def finish(self) -> Page:
        for directive in self.directives:
            if DIRECTIVES[directive.name].needs_block:
                problem = f"no block follows the `{directive.name}` directive"
                self.page.add_problem(directive.span, problem)
        find_stray_directives(self.page)
        return self.page
