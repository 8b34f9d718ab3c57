"""Alternatives of which a reader takes one, where the page itself says so."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from runthrough.pages.containers import plain_label
from runthrough.pages.model import Block, Prose, Section, Tab
from runthrough.shells.syntax import Statement
from runthrough.walkthrough.steps import Step

Part = Block | Statement

_LINKS_BACK = 50

_NUMBERED = re.compile(
    r"\W*(?:[\d.]+ )?(?:(option|method|alternative|approach|variant|way|choice)"
    r"(?:\s*#?\d+|\s+(?:[a-z]|one|two|three|four|i{2,3}))\b"
    r"|(?:方式|方法|选项)\s*[\d一二三四])",
    re.IGNORECASE,
)
_BY_MEANS = re.compile(
    r"((?:\w+ ){0,3})(?:with|without|using|via|from|in|on) (?:a |the )?"
    r"(?:pip|uv|conda|pypi|docker|podman|source|homebrew|bare.?metal"
    r"|(?:pre-?built )?(?:binar|wheel))\w*"
    r"(?: \(.*\))?",
    re.IGNORECASE,
)
# Headings that name different means are alternatives only if they name the same end.
_ENDS = re.compile(r"(install|build|compil|set|get|download)|(run|deploy|start|launch|serv)")
_STARTS_WITH_OR = re.compile(
    r"\W*(?:alternatively\b|(?:or|alternative) ?(?:[^\w\s#]|$)"
    r"|or (?:us|with|via|from|in|on|if|you|just|run|build|download|start|deploy|serve|launch)"
    r"|alternative (?:way|method|approach|option|install|setup|deploy)(?!\w*s\b| ?#?\d))",
    re.IGNORECASE,
)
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
    parts: frozenset[Part]


@dataclass(frozen=True, eq=False)
class Choice:
    """A part that some alternative holds is on a route only if the route takes such a one."""

    alternatives: tuple[Alternative, ...]
    is_stated: bool = True  # by the page, and not inferred from its servers

    @classmethod
    def among(cls, alternatives: list[Alternative], is_stated: bool = True) -> "Choice":
        """Labels name routes, so one that is repeated gets its line."""
        counts = Counter(each.label for each in alternatives)
        labels = (
            a.label if counts[a.label] == 1 else f"{a.label} (line {a.line})" for a in alternatives
        )
        return cls(
            tuple(
                Alternative(label, *a[1:]) for label, a in zip(labels, alternatives, strict=True)
            ),
            is_stated,
        )

    def left_on(self, lines_left_out: Container[int]) -> "Choice | None":
        """What there is to choose, once an earlier choice has taken these lines away."""
        left = tuple(each for each in self.alternatives if each.line not in lines_left_out)
        return Choice(left, self.is_stated) if len(left) > 1 else None

    @cached_property
    def parts(self) -> frozenset[Part]:
        return frozenset().union(*(alternative.parts for alternative in self.alternatives))


# A choice's alternatives, by label and line, with the steps in each.
Options = dict[tuple[str, int], list[Step]]


def stated_choices(steps: Sequence[Step]) -> list[Choice]:
    found: dict[Hashable, Options] = defaultdict(lambda: defaultdict(list))
    sections = list(dict.fromkeys(s for step in steps for s in step.block.section.lineage()))
    of_section = _by_headings(sections) | dict(_by_directives(steps))
    option: Prose | None = None
    marked: tuple[Hashable, Block] | None = None
    for step in steps:
        block = step.block
        for tab in block.tabs:
            if key := _key_of_tab(tab):
                found[key][tab.label, tab.line].append(step)
        for section in block.section.lineage():
            if key := of_section.get(section):
                found[key][plain_label(section.title), section.line].append(step)
        option = next(filter(_is_option, reversed(block.lead_in)), option)
        if option and (option.section, option.tabs) == (block.section, block.tabs):
            label = plain_label(option.lines[0].text)
            found[block.section, block.tabs][label, option.line].append(step)
        if (directive := block.directive("alternative")) and directive.line > block.section.line:
            marked = (block.section, directive.argument), block
        if marked and marked[1] in (block, step.after):
            found[marked[0]][f"line {marked[1].line}", marked[1].line].append(step)
    return list(filter(None, map(_choice_of, _linked(found.values()))))


def _key_of_tab(tab: Tab) -> Hashable:
    is_alternative = not tab.is_dropdown or _NUMBERED.match(tab.label)
    return ("tabs", tab.group) if is_alternative else None


def _is_option(prose: Prose) -> bool:
    return _NUMBERED.match(prose.lines[0].text[:100]) is not None and not prose.text.startswith("|")


def _by_headings(sections: list[Section]) -> dict[Section, Hashable]:
    keys: dict[Section, Hashable] = {}
    latest: dict[Section | None, Section] = {}
    aims: dict[Section | None, Hashable] = {}
    for section in sorted(sections, key=lambda section: section.line):
        title, before = plain_label(section.title)[:200], latest.get(section.parent)
        if _NUMBERED.match(title):
            restarts = re.match(r"\D*\b(?:1|a|one)\b", title, re.IGNORECASE)
            keys[section] = (not restarts and before and keys.get(before)) or section
        elif means := _BY_MEANS.fullmatch(title):
            end = _ENDS.match(said := means[1].lower())
            aim = end.lastindex if end else said
            is_same = before in aims and (not aim or aims[before] in (aim, ""))
            keys[section], aims[section] = keys[before] if before and is_same else section, aim
        elif before and _STARTS_WITH_OR.match(title):
            keys[section] = keys.setdefault(before, before)
        latest[section.parent] = section
    return keys


def _by_directives(steps: Sequence[Step]) -> Iterator[tuple[Section, Hashable]]:
    for block in (step.block for step in steps):
        for directive in (each for each in block.directives if each.name == "alternative"):
            below = [each for each in block.section.lineage() if each.line > directive.line]
            if below:
                yield below[-1], (below[-1].parent, directive.argument, "sections")


def _choice_of(found: Options) -> Choice | None:
    """An alternative has something to run. A tab that only shows a file or output is for all."""
    options = {
        key: steps for key, steps in found.items() if any(s.is_run or s.parsed for s in steps)
    }
    blocks = [step.block for steps in options.values() for step in steps]
    in_order = any(block.directive("in-order") for block in blocks)
    labels = {
        tab.label for block in blocks for tab in block.tabs if (tab.label, tab.line) in options
    }
    if len(options) < 2 or in_order or any(_PART_OF_WHOLE.search(label[:200]) for label in labels):
        return None
    blocks_of = {key: frozenset(step.block for step in steps) for key, steps in options.items()}
    return Choice.among([Alternative(*key, parts) for key, parts in blocks_of.items()])


def _linked(groups: Iterable[Options]) -> list[Options]:
    """A reader who is offered the same labels again, or one of them, takes the same one."""
    kept: list[Options] = []
    for group in groups:
        labels = {label for label, _ in group}
        for earlier in kept[::-1][:_LINKS_BACK] if len(labels) == len(group) else ():
            places = {label: (label, line) for label, line in earlier}
            if labels == places.keys() or (len(labels) == 1 and labels < places.keys()):
                for (label, _), steps in group.items():
                    earlier[places[label]] += steps
                break
        else:
            kept.append(group)
    return kept


def selections(choices: Collection[Choice]) -> Iterator[dict[Choice, Alternative]]:
    """Few ways through the choices, so that each alternative, and each part, is on at least one.

    Several choices move on together, so there are as many as the widest has, and not a product.
    """
    holders: dict[Part, dict[Choice, list[Alternative]]] = defaultdict(lambda: defaultdict(list))
    for choice in choices:
        for alternative in choice.alternatives:
            for part in alternative.parts:
                holders[part][choice].append(alternative)
    waiting = sorted(holders, key=lambda part: lines_of(part).start)
    while waiting:
        taken: dict[Choice, Alternative] = {}
        left = []
        for part in waiting:
            labels = {alternative.label for alternative in taken.values()}
            if all(taken.get(choice, fits[0]) in fits for choice, fits in holders[part].items()):
                for choice, fits in holders[part].items():
                    same = (each for each in fits if each.label in labels)
                    taken.setdefault(choice, next(same, fits[0]))
            else:
                left.append(part)
        labels = {alternative.label for alternative in taken.values()}
        for choice in choices:
            same = (each for each in choice.alternatives if each.label in labels)
            taken.setdefault(choice, next(same, choice.alternatives[0]))
        waiting = left
        yield taken


def lines_of(part: Part) -> range:
    if isinstance(part, Block):
        return range(part.line, part.end_line + 1)
    return range(part.lines[0].number, part.lines[-1].number + 1)
