"""A mutant is a copy of a page with one planted fault."""

from dataclasses import dataclass

from runthrough.pages.editing import changed_text
from runthrough.pages.model import Block, Page


@dataclass(frozen=True, slots=True)
class Mutant:
    kind: str
    changes: dict[int, list[str]]  # a line's number, and the lines that take its place
    harmless: str = ""  # why it changes nothing for a reader, if so

    @property
    def line(self) -> int:
        return min(self.changes)

    @property
    def key(self) -> tuple[tuple[int, tuple[str, ...]], ...]:
        return tuple((number, tuple(lines)) for number, lines in sorted(self.changes.items()))

    @property
    def only_removes_lines(self) -> bool:
        return not any(self.changes.values())

    def touches(self, block: Block) -> bool:
        return any(block.line <= number <= block.end_line for number in self.changes)

    def changes_text_of(self, page: Page) -> bool:
        return self.text(page) != page.text

    def text(self, page: Page) -> str:
        return changed_text(page, self.changes)

    def diff(self, page: Page) -> list[str]:
        rows = []
        for number, lines in sorted(self.changes.items()):
            old = page.lines[number - 1]
            rows += [f"  {old}" if old in lines else f"- {old}"]
            rows += [f"+ {line}" for line in lines if line != old]
        return rows
