"""The `ignore` and `ignore-page` directives."""

from bisect import bisect_right
from collections.abc import Iterator

from runthrough.pages.model import Directive, Page
from runthrough.rules import RULES, Fault
from runthrough.spelling import near_miss


class Ignores:
    """`ignore` covers the lines from itself to the end of the next block or paragraph."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.directives = [d for d in page.directives if d.name in ("ignore", "ignore-page")]
        self.everywhere: set[str] = set()
        self.by_line: dict[int, set[str]] = {}
        for directive in self.directives:
            if directive.name == "ignore-page":
                self.everywhere.update(_rules_named(directive))
                continue
            for line in range(directive.line, self._end_of_next(directive.line) + 1):
                self.by_line.setdefault(line, set()).update(_rules_named(directive))

    def _end_of_next(self, line: int) -> int:
        blocks, prose = self.page.blocks, self.page.prose
        block = blocks[bisect_right(blocks, line, key=lambda b: b.line) :][:1]
        paragraph = prose[bisect_right(prose, line, key=lambda p: p.line) :][:1]
        ends = [*(b.end_line for b in block), *(p.lines[-1].number for p in paragraph)]
        return min(ends, default=line)

    def covers(self, rule: str, fault: Fault) -> bool:
        lines = (fault.line, fault.related or 0)
        return rule in self.everywhere or any(rule in self.by_line.get(n, ()) for n in lines)

    def unknown_rules(self) -> Iterator[Fault]:
        for directive in self.directives:
            for name in _rules_named(directive):
                if name not in RULES:
                    meant = near_miss(name, RULES)
                    fix = f"write `{meant}`" if meant else "see `runthrough check --list-rules`"
                    yield Fault.at(directive, f"there is no rule `{name}` to ignore", fix=fix)


def _rules_named(directive: Directive) -> list[str]:
    return [name for name in directive.argument.split()[0].rstrip(":").split(",") if name]
