"""Finds the alternatives that a page offers in its tabs, headings, captions and directives."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from runthrough.pages.containers import plain_label
from runthrough.pages.model import Block, Prose, Section, Tab
from runthrough.plan.steps import Kind, Step
from runthrough.plan.titles import NUMBERED, alternative_sets

# Tabs with such labels show the parts of one procedure.
_PART_OF_WHOLE = re.compile(
    r"^\d+[.)] |\b(?:step|terminal|node|rank|machine|window) ?#?(?:\d|[a-c]\b)|\.[a-z]{2,4}$"
    r"|^(?:the )?(?:server|client|request|response|head|worker|prefill|decode|set.?up|install)"
    r"(?: (?:node|side)s?)?$",
    re.IGNORECASE,
)


class Alternative(NamedTuple):
    label: str
    line: int
    parts: frozenset[Block]


class Choice(Struct, frozen=True, eq=False, dict=True):
    """A block that some alternative holds is on a route only if the route takes such a one."""

    alternatives: tuple[Alternative, ...]

    @cached_property
    def parts(self) -> frozenset[Block]:
        return frozenset().union(*(alternative.parts for alternative in self.alternatives))


# A choice's alternatives, by label and line, with the steps in each.
Options = dict[tuple[str, int], list[Step]]


def stated_choices(steps: Sequence[Step], prose: Sequence[Prose]) -> list[Choice]:
    found: dict[Hashable, Options] = defaultdict(lambda: defaultdict(list))
    sections = list(dict.fromkeys(s for step in steps for s in step.block.section.lineage()))
    of_section = _by_headings(sections) | dict(_by_directives(steps))
    marked: tuple[Hashable, Block] | None = None
    for step in steps:
        block = step.block
        for tab in block.tabs:
            if key := _key_of_tab(tab):
                found[key][tab.label, tab.line].append(step)
        for section in block.section.lineage():
            if key := of_section.get(section):
                found[key][plain_label(section.title), section.line].append(step)
        if (directive := block.directive("alternative")) and directive.line > block.section.line:
            marked = (block.section, directive.argument), block
        if marked and marked[1] in (block, step.after):
            found[marked[0]][f"line {marked[1].line}", marked[1].line].append(step)
    groups = sorted([*found.values(), *_by_captions(steps, prose)], key=_first_line)
    return list(filter(None, map(_choice_of, _merge_repeated(groups))))


def _first_line(options: Options) -> int:
    return min(line for _, line in options)


def _key_of_tab(tab: Tab) -> Hashable:
    is_alternative = not tab.is_dropdown or NUMBERED.match(tab.label)
    return ("tabs", tab.group) if is_alternative else None


def _by_headings(sections: list[Section]) -> dict[Section, Hashable]:
    families: dict[Section | None, list[Section]] = defaultdict(list)
    for section in sorted(sections, key=lambda section: section.line):
        families[section.parent].append(section)
    return {
        section: (parent, key)
        for parent, family in families.items()
        for section, key in zip(
            family, alternative_sets(plain_label(each.title) for each in family), strict=True
        )
    }


def _by_captions(steps: Sequence[Step], prose: Sequence[Prose]) -> Iterator[Options]:
    """A caption holds the blocks up to the next one, also those in tabs below it."""
    families: dict[tuple[Section, tuple[Tab, ...]], list[Prose]] = defaultdict(list)
    for caption in filter(_is_caption, prose):
        families[caption.section, caption.tabs].append(caption)
    held: dict[Prose, list[Step]] = defaultdict(list)
    for step in steps:
        for depth in range(len(step.block.tabs) + 1):
            family = families.get((step.block.section, step.block.tabs[:depth]), [])
            if at := bisect_left(family, step.block.line, key=lambda caption: caption.line):
                held[family[at - 1]].append(step)
    for family in families.values():
        # A bold line that names a note or some output is part of what it stands in.
        family = _merge_asides(family, held)
        labels = [plain_label(caption.lines[0].text) for caption in family]
        found: dict[Hashable, Options] = defaultdict(dict)
        for caption, label, key in zip(family, labels, alternative_sets(labels), strict=True):
            found[key][label, caption.line] = held[caption]
        for options in found.values():
            yield options if NUMBERED.match(min(options)[0]) else _trim_last_option(options)


def _is_caption(prose: Prose) -> bool:
    first = prose.lines[0].text[:200]
    is_bold = first.startswith("**") and first.rstrip(":").endswith("**")
    return is_bold or (NUMBERED.match(first) is not None and not first.startswith("|"))


def _merge_asides(family: list[Prose], held: dict[Prose, list[Step]]) -> list[Prose]:
    kept: list[Prose] = []
    for caption in family:
        is_numbered = NUMBERED.match(caption.lines[0].text[:200])
        is_within = kept and NUMBERED.match(kept[-1].lines[0].text[:200])
        if kept and not is_numbered and (is_within or not any(map(_is_to_run, held[caption]))):
            held[kept[-1]] += held[caption]
        else:
            kept.append(caption)
    return kept


def _trim_last_option(options: Options) -> Options:
    """Nothing marks the end of the last caption, so it holds no more than the longest before it."""

    def place(step: Step) -> Hashable:
        """Tabs that start below a caption count once."""
        below = (tab.group for tab in step.block.tabs if tab.line > min(n for _, n in options))
        return next(below, step.block)

    *earlier, last = options
    most = max((len({place(s) for s in options[k] if _is_to_run(s)}) for k in earlier), default=0)
    places = [*dict.fromkeys(place(step) for step in options[last] if _is_to_run(step))][:most]
    blocks = {step.block for step in options[last] if place(step) in places}
    kept = [step for step in options[last] if step.block in blocks or step.after in blocks]
    return options | {last: kept} if earlier else options


def _is_to_run(step: Step) -> bool:
    return step.is_run or (step.kind is Kind.TEXT and step.parsed is not None)


def _by_directives(steps: Sequence[Step]) -> Iterator[tuple[Section, Hashable]]:
    for block in (step.block for step in steps):
        for directive in (each for each in block.directives if each.name == "alternative"):
            below = [each for each in block.section.lineage() if each.line > directive.line]
            if below:
                yield below[-1], (below[-1].parent, directive.argument, "sections")


def _choice_of(found: Options) -> Choice | None:
    """An alternative has something to run. A tab that only shows a file or output is for all."""
    options = {key: steps for key, steps in found.items() if any(map(_is_to_run, steps))}
    blocks = [step.block for steps in options.values() for step in steps]
    in_order = any(block.directive("in-order") for block in blocks)
    labels = {
        tab.label for block in blocks for tab in block.tabs if (tab.label, tab.line) in options
    }
    if len(options) < 2 or in_order or any(_PART_OF_WHOLE.search(label[:200]) for label in labels):
        return None
    # Labels name routes, so one that is repeated gets its line.
    counts = Counter(label for label, _ in options)
    alternatives = (
        Alternative(
            label if counts[label] == 1 else f"{label} (line {line})",
            line,
            frozenset(step.block for step in steps),
        )
        for (label, line), steps in options.items()
    )
    return Choice(tuple(alternatives))


def _merge_repeated(groups: Iterable[Options]) -> list[Options]:
    """A reader who is offered the same labels again, or one of them, takes the same one."""
    kept: list[Options] = []
    latest: dict[frozenset[str], Options] = {}  # by all of its labels, and by each alone
    for group in groups:
        labels = frozenset(label for label, _ in group)
        if len(labels) == len(group) and (earlier := latest.get(labels)):
            places = {label: (label, line) for label, line in earlier}
            for (label, _), steps in group.items():
                earlier[places[label]] += steps
        else:
            kept.append(group)
            latest |= dict.fromkeys([labels, *(frozenset([label]) for label in labels)], group)
    return kept


def selections(choices: Collection[Choice]) -> Iterator[dict[Choice, Alternative]]:
    """Yields few ways through the choices, so that each block is on at least one.

    Several choices move on together, so there are as many ways as the widest has, not a product.
    """
    holders: dict[Block, dict[Choice, list[Alternative]]] = defaultdict(lambda: defaultdict(list))
    for choice in choices:
        for alternative in choice.alternatives:
            for block in alternative.parts:
                holders[block][choice].append(alternative)
    waiting = sorted(holders, key=lambda block: block.line)
    while waiting:
        taken: dict[Choice, Alternative] = {}
        left = []
        for block in waiting:
            if all(taken.get(choice, fits[0]) in fits for choice, fits in holders[block].items()):
                for choice, fits in holders[block].items():
                    _take(choice, fits, taken)
            else:
                left.append(block)
        for choice in choices:
            _take(choice, choice.alternatives, taken)
        waiting = left
        yield taken


def _take(choice: Choice, among: Sequence[Alternative], taken: dict[Choice, Alternative]) -> None:
    """Settles the choice if it is open, preferring a label that the reader has already taken."""
    if choice not in taken:
        labels = {alternative.label for alternative in taken.values()}
        taken[choice] = next((each for each in among if each.label in labels), among[0])
