"""Applies the `ignore` and `ignore-page` directives."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from runthrough.check.rules.names import covered_by
from runthrough.pages.model import Directive, Page


class Ignore(NamedTuple):
    """A directive has one of these for each rule that it names."""

    directive: Directive
    name: str
    lines: range


class Ignores:
    def __init__(self, page: Page) -> None:
        self.all = [
            Ignore(directive, name, _lines_covered(page, directive))
            for directive in page.directives
            if directive.name in ("ignore", "ignore-page")
            for name in directive.argument.split()[0].rstrip(":").split(",")
            if name
        ]
        self.used: set[Ignore] = set()
        self._by_rule: dict[str, list[Ignore]] = defaultdict(list)
        for ignore in self.all:
            for rule in covered_by(ignore.name):
                self._by_rule[rule].append(ignore)

    def covers(self, rule: str, lines: list[int]) -> bool:
        """Says whether a fault on any of these lines is ignored, and notes what ignores it."""
        candidates: Iterable[Ignore] = self._by_rule.get(rule, ())
        covering = {each for each in candidates if any(line in each.lines for line in lines)}
        self.used |= covering
        return bool(covering)


def _lines_covered(page: Page, directive: Directive) -> range:
    """`ignore` covers the lines from itself to the end of the next block or paragraph."""
    if directive.name == "ignore-page":
        return range(len(page.lines) + 1)
    start = directive.line
    blocks = page.blocks[bisect_right(page.blocks, start, key=lambda block: block.line) :][:1]
    prose = page.prose[bisect_right(page.prose, start, key=lambda each: each.line) :][:1]
    end = prose[0].lines[-1].number if prose else start
    # A block may open on a paragraph's last line, and the two then count as one.
    if blocks and (not prose or blocks[0].line <= end):
        end = blocks[0].end_line
    return range(start, end + 1)
