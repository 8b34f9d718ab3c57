"""Puts a Page together from what a reader meets, in the order that it meets it."""

from collections.abc import Sequence

from runthrough.pages.containers import Containers
from runthrough.pages.directives import DIRECTIVES, find_stray_directives, read_directive
from runthrough.pages.model import Block, Directive, Line, Page, Prose, Section, Tab


class PageBuilder:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.containers = Containers(page)
        self.section = Section("", 0, 0)
        self.directives: list[Directive] = []  # for the next block
        self.lead_in: list[Prose] = []

    def add_prose(self, lines: Sequence[Line], tabs: tuple[Tab, ...], text: str = "") -> None:
        """`text` is the same as Markdown, if the lines are in some other markup."""
        text = text or "\n".join(line.text for line in lines)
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
    ) -> None:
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
        )
        self.page.blocks.append(block)
        self.lead_in, self.directives = [], []

    def add_comment(self, text: str, line: Line) -> None:
        if directive := read_directive(text, line, self.page):
            self.directives.append(directive)
            self.page.directives.append(directive)

    def start_section(self, title: str, level: int, line: Line) -> None:
        parent = next(section for section in self.section.lineage() if section.level < level)
        self.section = Section(title, level, line.number, parent, line.span_of(title))
        self.page.sections.append(self.section)
        self.lead_in = []

    def finish(self) -> Page:
        for directive in self.directives:
            if DIRECTIVES[directive.name].needs_block:
                problem = f"no block follows the `{directive.name}` directive"
                self.page.problems.append(Line.at(directive.span, problem))
        find_stray_directives(self.page)
        return self.page
