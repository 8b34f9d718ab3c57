"""Asks every chosen rule about a page, and leaves one finding for each fault."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, analyse_page
from runthrough.check.earlier_pages import naming_line
from runthrough.check.rules import RULES, Fault, Rule
from runthrough.check.rules.ignoring import Ignores
from runthrough.check.rules.page.unused_ignore import unused_comments
from runthrough.findings import Edit, Finding, Severity, Unanswered
from runthrough.models.files import ModelHub
from runthrough.pages.model import Page
from runthrough.pages.spans import Span
from runthrough.programs.catalog import Catalog, load_catalog

UNDERSTOOD, NOT_UNDERSTOOD, SKIPPED = "understood", "not_understood", "skipped"

AskPrograms = Callable[[PageAnalysis], None]  # adds the verdicts to it


@dataclass(slots=True)
class Checked:
    page: Page
    findings: list[Finding]
    blocks: Counter[str]  # how many were understood, not understood and skipped
    fixed: int = 0
    diff: bytes = b""
    not_asked: list[Unanswered] = field(default_factory=list)
    unsettled: Collection[str] = ()  # the rules that may have more to say, if more is asked
    asked: int = 0  # commands that a program has judged


class Violation(NamedTuple):
    rule: Rule
    fault: Fault


def check_page(
    page: Page,
    catalog: Catalog | None = None,
    rules: Collection[str] | None = None,
    hub: ModelHub | None = None,
    ask_programs: AskPrograms | None = None,
) -> Checked:
    analysis = analyse_page(page, catalog or load_catalog(), hub)
    if ask_programs:
        ask_programs(analysis)
    options = ("", "--ask-hub" if hub else "", "--ask-programs" if ask_programs else "")
    chosen = [
        rule
        for rule in RULES.values()
        if rule.needs in options and (rules is None or rule.name in rules)
    ]
    violations = _violations(analysis, chosen)

    ignores = Ignores(page)
    ignored = [ignores.covers(rule.name, fault.lines) for rule, fault in violations]
    is_echo = _echoes(analysis, violations)
    kept = [each for each, *drop in zip(violations, ignored, is_echo, strict=True) if not any(drop)]

    answered = ("",) if analysis.not_asked else options
    unsettled = {rule.name for rule in RULES.values() if rule.needs not in answered}
    if (rule := RULES["unused-ignore"]) in chosen:
        settled = {each.name for each in chosen} - unsettled
        kept += (Violation(rule, fault) for fault in unused_comments(analysis, ignores, settled))

    return Checked(
        page,
        [_finding(analysis, rule, faults) for rule, faults in _by_cause(kept)],
        _count_blocks(analysis),
        not_asked=sorted(set(analysis.not_asked)),
        unsettled=unsettled,
        asked=len(analysis.verdicts),
    )


def _violations(analysis: PageAnalysis, rules: Iterable[Rule]) -> list[Violation]:
    """Returns one for each rule and line, however many routes meet it, in the order of the page."""
    # The steps of earlier pages stand at this line. Those pages are checked by themselves.
    of_earlier_pages = naming_line(analysis.page)
    merged: dict[tuple[int, int, str], Violation] = {}
    for rule in rules:
        for fault in rule.check(analysis):
            if fault.line == of_earlier_pages and fault.span.path:
                continue
            key = fault.line, fault.span.line, rule.name
            if earlier := merged.get(key):
                fault = replace(earlier.fault, routes=earlier.fault.routes + fault.routes)
            merged[key] = Violation(rule, fault)
    return [merged[key] for key in sorted(merged)]


def _echoes(analysis: PageAnalysis, violations: list[Violation]) -> list[bool]:
    """Says of each violation whether it only repeats another, since one fault can break two rules.

    Of those that mark the same text, the first error is kept. A warning also gives way to any error
    in a command at which it points.
    """
    first_lines = {
        line.number: statement.lines[0].number
        for _, script in (analysis.scripts if len(violations) > 1 else ())
        for statement in script.statements
        for line in statement.lines
    }
    errors = (fault for rule, fault in violations if rule.severity is Severity.ERROR)
    failing = {first_lines.get(fault.line, fault.line) for fault in errors}

    def precedence(index: int) -> tuple[bool, int]:
        rule, fault = violations[index]
        return rule.severity is Severity.WARNING, fault.span.column

    is_echo = [False] * len(violations)
    marked: dict[tuple[int, int], list[Span]] = defaultdict(list)
    for index in sorted(range(len(violations)), key=precedence):
        rule, fault = violations[index]
        span, on_line = fault.span, marked[fault.line, fault.span.line]
        is_echo[index] = any(span[:2] < each[2:4] and each[:2] < span[2:4] for each in on_line)
        if rule.severity is Severity.WARNING:
            is_echo[index] |= any(first_lines.get(line, line) in failing for line in fault.lines)
        if rule.group != "hub":  # Each of those rules has separate proof.
            on_line.append(span)
    return is_echo


def _by_cause(violations: list[Violation]) -> Iterator[tuple[Rule, list[Fault]]]:
    groups: dict[tuple[str, Hashable], list[Fault]] = defaultdict(list)
    for rule, fault in violations:
        groups[rule.name, fault.cause or object()].append(fault)
    return ((RULES[name], faults) for (name, _), faults in groups.items())


def _finding(analysis: PageAnalysis, rule: Rule, faults: list[Fault]) -> Finding:
    """Makes one finding of the faults that have one cause. All but the first are related places."""
    page, first = analysis.page, faults[0]
    # An included file's lines may be indented by the page, and that indentation is in no file.
    span, *places = (
        each.span._replace(column=max(each.span.column, 1))
        for each in (first, first.related, *faults[1:])
        if each
    )
    related = [
        each for each in places if each.line and (each.line, each.path) != (span.line, span.path)
    ]
    block = analysis.block_at(first.line)
    routes = [route for fault in faults for route in fault.routes]
    if block and not routes:
        routes = [system.name for system in analysis.walkthrough.systems if block in system.blocks]
    edits = [fault.edit for fault in faults if fault.edit and _can_apply(page, fault.edit)]
    return Finding(
        span.path or page.path.as_posix(),
        span,
        rule.name,
        Severity.ERROR if page.is_strict else rule.severity,
        first.message,
        tuple(related),
        tuple(dict.fromkeys(routes)),
        first.fix,
        () if block and block.directive("fails") else tuple(edits),
        page.path.as_posix() if span.path else "",
    )


def _can_apply(page: Page, edit: Edit) -> bool:
    line, column, end_line, end_column, path = edit.span[:5]
    if path or line != end_line:
        return False  # Other pages may include the same file, and read it otherwise.
    return edit.old in (None, page.lines[line - 1][column - 1 : end_column - 1])


def _count_blocks(analysis: PageAnalysis) -> Counter[str]:
    """A block is understood if every command in it is. Output and data are skipped."""
    unknown = set().union(*(world.not_understood for world in analysis.worlds))
    read = {tree.block for world in analysis.worlds for tree in world.trees}
    read |= {block for block, script in analysis.scripts if script.commands}
    counts: Counter[str] = Counter()
    for block in analysis.page.blocks:
        if block in unknown:
            counts[NOT_UNDERSTOOD] += 1
        else:
            counts[UNDERSTOOD if block.is_python or block in read else SKIPPED] += 1
    return counts
