"""The `ignore` and `ignore-page` directives."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator

from runthrough.check.rules import RULES, Fault
from runthrough.pages.model import Directive, Page
from runthrough.spelling import near_miss

UNUSED = "unused-ignore"


class Ignores:
    """`ignore` covers the lines from itself to the end of the next block or paragraph."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.directives = [d for d in page.directives if d.name in ("ignore", "ignore-page")]
        self.by_rule: dict[str, list[tuple[Directive, range]]] = defaultdict(list)
        self.used: set[tuple[Directive, str]] = set()
        for directive in self.directives:
            lines = range(len(page.lines) + 1)
            if directive.name == "ignore":
                lines = range(directive.line, self._end_of_next(directive.line) + 1)
            for name in _rules_named(directive):
                self.by_rule[name].append((directive, lines))

    def _end_of_next(self, line: int) -> int:
        blocks, prose = self.page.blocks, self.page.prose
        block, paragraph = (
            bisect_right(blocks, line, key=lambda b: b.line),
            bisect_right(prose, line, key=lambda p: p.line),
        )
        ends = [p.lines[-1].number for p in prose[paragraph : paragraph + 1]]
        # A block may open on a paragraph's last line, and the two then count as one.
        ends = [
            b.end_line for b in blocks[block : block + 1] if not ends or b.line <= ends[0]
        ] or ends
        return min(ends, default=line)

    def covers(self, rule: str, fault: Fault) -> bool:
        covering = {
            (directive, rule)
            for directive, lines in self.by_rule.get(rule, ())
            if fault.line in lines or (fault.related and fault.related in lines)
        }
        self.used |= covering
        return bool(covering)

    def unused(self, asked: Collection[str]) -> list[Fault]:
        """To be called last. Nothing is known of a rule that was not asked."""
        faults = [
            Fault.at(
                directive,
                f"there is no `{name}` finding for this comment to ignore",
                fix=f"remove `{name}`"
                if len(_rules_named(directive)) > 1
                else "remove the comment",
                certain=False,
            )
            for directive in (self.directives if UNUSED in asked else ())
            for name in _rules_named(directive)
            if name in asked and name != UNUSED and (directive, name) not in self.used
        ]
        return [fault for fault in faults if not self.covers(UNUSED, fault)]

    def unknown_rules(self) -> Iterator[Fault]:
        for directive in self.directives:
            for name in _rules_named(directive):
                if name not in RULES:
                    meant = near_miss(name, RULES)
                    fix = f"write `{meant}`" if meant else "see `runthrough check --list-rules`"
                    yield Fault.at(directive, f"there is no rule `{name}` to ignore", fix=fix)


def _rules_named(directive: Directive) -> list[str]:
    return [name for name in directive.argument.split()[0].rstrip(":").split(",") if name]
