"""Page -> Findings: asks every chosen rule, and weeds out repeats and what the page ignores."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from runthrough.findings import Finding, Severity
from runthrough.pages.model import Block, Directive, Page
from runthrough.programs.description import Catalog, load_catalog
from runthrough.rules import RULES, Fault
from runthrough.simulation.analysis import PageAnalysis, analyse_page
from runthrough.spelling import near_miss

UNDERSTOOD, NOT_UNDERSTOOD, SKIPPED = "understood", "not_understood", "skipped"
# When a rule on the right has found an error on a line, one on the left only repeats it.
_MISREAD = ("unclosed-quote", "foreign-syntax", "typographic-character")
_ECHOES = {
    "invalid-json": _MISREAD,
    "stray-argument": (*_MISREAD, "invalid-json"),
    "tabs-differ": (*_MISREAD, "invalid-json", "model-name"),
    "wrong-value": _MISREAD,
    "missing-value": _MISREAD,
    "misspelt-program": ("missing-path",),
}


@dataclass(slots=True)
class Checked:
    page: Page
    findings: list[Finding]
    blocks: Counter[str]  # how many were understood, not understood and skipped
    fixed: int = 0
    diff: str = ""


def check_page(
    page: Page, catalog: Catalog | None = None, rules: Collection[str] | None = None
) -> Checked:
    analysis = analyse_page(page, catalog or load_catalog())
    faults: dict[tuple[int, str], Fault] = {}
    for name, rule in RULES.items():
        if rules is None or name in rules:
            for fault in rule.check(analysis):
                faults[fault.line, name] = _merge(faults.get((fault.line, name)), fault)
    ignores = _Ignores(page)
    findings = [
        _finding(analysis, name, fault)
        for (line, name), fault in sorted(faults.items())
        if not _is_echo(line, name, faults) and not ignores.covers(name, fault)
    ]
    findings += ignores.unknown_rules()
    return Checked(page, findings, Counter(_verdict(analysis, block) for block in page.blocks))


def _merge(first: Fault | None, second: Fault) -> Fault:
    """One finding for a rule and a line, however many routes meet it."""
    if first is None:
        return second
    kept = second if second.certain and not first.certain else first
    return replace(kept, routes=tuple(dict.fromkeys(first.routes + second.routes)))


def _is_echo(line: int, name: str, faults: dict[tuple[int, str], Fault]) -> bool:
    causes = (faults.get((line, other)) for other in _ECHOES.get(name, ()))
    return any(cause and cause.certain for cause in causes)


def _finding(analysis: PageAnalysis, name: str, fault: Fault) -> Finding:
    page = analysis.page
    span = fault.span or page.span_of_line(fault.line)
    span = span._replace(column=max(span.column, 1))  # an include's indentation is in no file
    other = fault.related_span or (fault.related and page.span_of_line(fault.related))
    related = (other,) if other and other[::4] != span[::4] else ()
    routes = fault.routes
    if not routes and (block := _block_at(analysis.page, fault.line)):
        routes = tuple(r.name for r in analysis.walkthrough.systems if block in r.blocks)
    return Finding(
        span.path or page.path.as_posix(),
        span.line,
        name,
        fault.severity,
        fault.message,
        tuple(each.line for each in related if each.path == span.path),
        routes,
        fault.fix,
        # Other pages may include the same file, and read it otherwise.
        None if span.path else fault.edit,
        span,
        related,
        page.path.as_posix() if span.path else "",
    )


def _block_at(page: Page, line: int) -> Block | None:
    index = bisect_right(page.blocks, line, key=lambda block: block.line) - 1
    return page.blocks[index] if index >= 0 and line <= page.blocks[index].end_line else None


def _verdict(analysis: PageAnalysis, block: Block) -> str:
    """Output and data are skipped. A block is understood if every command in it is."""
    if any(block in world.not_understood for world in analysis.worlds):
        return NOT_UNDERSTOOD
    return UNDERSTOOD if block.is_python or block in analysis.read_blocks else SKIPPED


class _Ignores:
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

    def unknown_rules(self) -> Iterator[Finding]:
        for directive in self.directives:
            for name in _rules_named(directive):
                if name not in RULES:
                    meant = near_miss(name, RULES)
                    yield Finding(
                        self.page.path.as_posix(),
                        directive.line,
                        "directive",
                        Severity.ERROR,
                        f"there is no rule `{name}` to ignore",
                        fix=f"write `{meant}`" if meant else "see `runthrough check --list-rules`",
                        span=self.page.span_of_line(directive.line),
                    )


def _rules_named(directive: Directive) -> list[str]:
    return [name for name in directive.argument.split()[0].rstrip(":").split(",") if name]
