"""Page -> Findings: asks every chosen rule, and leaves one finding for each fault."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field, replace

from runthrough.check.analysis import PageAnalysis, analyse_page
from runthrough.check.earlier_pages import naming_line
from runthrough.check.ignoring import UNUSED, Ignores
from runthrough.check.rules import RULES, Fault
from runthrough.check.rules.overruling import overrule
from runthrough.findings import Edit, Finding, NotAsked
from runthrough.models.files import ModelHub
from runthrough.pages.model import Block, Page
from runthrough.pages.spans import Span
from runthrough.programs.description import Catalog, load_catalog

UNDERSTOOD, NOT_UNDERSTOOD, SKIPPED = "understood", "not_understood", "skipped"

# A fault often shows to several rules. Each line here explains what the later ones find, if they
# are about one command, or have a place in common.
_CAUSES_FIRST = [
    "conflict-marker broken-fence",
    "unclosed-quote contradicting-label",
    "foreign-syntax typographic-character run-together misplaced-flag placeholder malformed-url",
    "text-in-command",
    "invalid-json missing-value",
    "wrong-value stray-argument incomplete-command misspelt-program",
    "refused-command flag-not-in-help",
]
_RANKS = {name: rank for rank, names in enumerate(_CAUSES_FIRST) for name in names.split()}
_COMPARE_ONLY = (
    "tabs-differ",
    "stale-output",
    "lost-setting",
    "powershell-quoting",
    "misspelt-name",
)

AskPrograms = Callable[[PageAnalysis], None]  # adds the verdicts to it


@dataclass(slots=True)
class Checked:
    page: Page
    findings: list[Finding]
    blocks: Counter[str]  # how many were understood, not understood and skipped
    fixed: int = 0
    diff: bytes = b""
    not_asked: list[NotAsked] = field(default_factory=list)
    unsettled: Collection[str] = ()  # the rules that may have more to say, if more is asked
    asked: int = 0  # commands that a program has judged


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
    levels = ("", "--ask-hub" if hub else "", "--ask-programs" if ask_programs else "")
    rules = {name for name in (RULES if rules is None else rules) if RULES[name].needs in levels}
    faults: dict[tuple[int, int, str], Fault] = {}
    of_earlier_pages = naming_line(page)  # which are checked by themselves
    for name, rule in RULES.items():
        for fault in rule.check(analysis) if name in rules else ():
            if fault.line == of_earlier_pages and name != "directive":
                continue
            key = fault.line, fault.span.line if fault.span else fault.line, name
            faults[key] = _merge(faults.get(key), fault)
    found = [(key[2], faults[key]) for key in sorted(faults)]
    ignores = Ignores(page)
    if analysis.verdicts:
        for each in found:
            ignores.covers(*each)  # a plain check still needs the comment
        found = list(overrule(found, analysis.verdicts))
    kept = [each for each in _without_echoes(analysis, found) if not ignores.covers(*each)]
    findings = [_finding(analysis, *each) for each in _by_cause(kept)]
    findings += (_finding(analysis, "directive", fault, []) for fault in ignores.unknown_rules())
    answered = ("",) if analysis.not_asked else levels
    unsettled = {name for name, rule in RULES.items() if rule.needs not in answered}
    unused = ignores.unused(rules - unsettled)
    findings += (_finding(analysis, UNUSED, fault, []) for fault in unused)
    checked = Checked(page, findings, Counter(_verdict(analysis, block) for block in page.blocks))
    checked.not_asked, checked.unsettled = sorted(set(analysis.not_asked)), unsettled
    checked.asked = len(analysis.verdicts)
    return checked


def _merge(first: Fault | None, second: Fault) -> Fault:
    """One finding for a rule and a line, however many routes meet it."""
    if first is None:
        return second
    kept = second if second.certain and not first.certain else first
    return replace(kept, routes=tuple(dict.fromkeys(first.routes + second.routes)))


def _without_echoes(
    analysis: PageAnalysis, found: list[tuple[str, Fault]]
) -> Iterator[tuple[str, Fault]]:
    if len(found) < 2:
        yield from found
        return
    starts = analysis.statement_starts
    by_line: dict[int, set[str]] = {}  # the rules that have an error there
    by_command: dict[int, set[str]] = {}  # or a place of an error
    for name, fault in found:
        if fault.certain:
            by_line.setdefault(fault.line, set()).add(name)
            for line in filter(None, (fault.line, fault.related)):
                by_command.setdefault(starts.get(line, line), set()).add(name)
    unpaired = {
        analysis.block_at(f.line) for name, f in found if name == "broken-fence" and f.certain
    }
    for name, fault in found:
        if name != "broken-fence" and analysis.block_at(fault.line) in unpaired - {None}:
            continue  # what such a block holds is not all code
        if name in _COMPARE_ONLY:
            lines = filter(None, (fault.line, fault.related))
            others = {other for n in lines for other in by_command.get(starts.get(n, n), ())}
            is_echo = not others.issubset(_COMPARE_ONLY)
        else:
            own = _RANKS.get(name, 0)
            is_echo = any(_RANKS.get(other, own) < own for other in by_line.get(fault.line, ()))
        if not is_echo:
            yield name, fault


def _by_cause(found: list[tuple[str, Fault]]) -> Iterator[tuple[str, Fault, list[Fault]]]:
    """Each cause's first fault, with its others."""
    groups: dict[tuple[str, bool, Hashable], list[Fault]] = {}
    for index, (name, fault) in enumerate(found):
        groups.setdefault((name, fault.certain, fault.cause or (index,)), []).append(fault)
    return ((key[0], first, others) for key, (first, *others) in groups.items())


def _finding(analysis: PageAnalysis, name: str, fault: Fault, others: list[Fault]) -> Finding:
    page = analysis.page
    span = _span(page, fault.span, fault.line)
    places = [_span(page, fault.related_span, fault.related)] if fault.related else []
    places += (_span(page, other.span, other.line) for other in others)
    related = tuple(place for place in places if place[::4] != span[::4])
    routes = tuple(dict.fromkeys(route for each in (fault, *others) for route in each.routes))
    block = analysis.block_at(fault.line)
    if block and not routes:
        routes = tuple(r.name for r in analysis.walkthrough.systems if block in r.blocks)
    is_deliberate = block and block.directive("fails")
    edits = () if is_deliberate else (each.edit for each in (fault, *others))
    return Finding(
        span.path or page.path.as_posix(),
        span,
        name,
        fault.severity,
        fault.message,
        related,
        routes,
        fault.fix,
        tuple(edit for edit in edits if edit and _applies(page, edit)),
        page.path.as_posix() if span.path else "",
    )


def _applies(page: Page, edit: Edit) -> bool:
    line, column, end_line, end_column, path = edit.span[:5]
    if path or line != end_line:
        return False  # other pages may include the same file, and read it otherwise
    return edit.old in (None, page.lines[line - 1][column - 1 : end_column - 1])


def _span(page: Page, span: Span | None, line: int) -> Span:
    if span is None:
        return page.span_of_line(line)
    return span._replace(column=max(span.column, 1))  # an include's indentation is in no file


def _verdict(analysis: PageAnalysis, block: Block) -> str:
    """Output and data are skipped. A block is understood if every command in it is."""
    if any(block in world.not_understood for world in analysis.worlds):
        return NOT_UNDERSTOOD
    return UNDERSTOOD if block.is_python or block in analysis.read_blocks else SKIPPED
