"""Plants a fault in every system's tab at once, so that comparing the tabs does not reveal it."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from runthrough.mutate.mutant import Mutant
from runthrough.pages.model import Page, Tab
from runthrough.plan.labels import routes_named

# These faults are a difference between tabs.
_OF_ONE_TAB = ("change-twin", "drop-step-for-one-system", "wrong-language", "bash-in-cmd")


def in_every_tab(page: Page, mutants: Iterable[Mutant]) -> Iterator[Mutant]:
    """Joins mutants of neighbouring tabs that take away the same words and add the same."""
    alike: dict[Hashable, dict[Tab, list[Mutant]]] = defaultdict(lambda: defaultdict(list))
    for mutant in mutants:
        tabs = [tab for block in page.blocks if mutant.touches(block) for tab in block.tabs]
        tabs = [tab for tab in tabs if routes_named(tab.label)]
        if len(tabs) != 1 or mutant.kind in _OF_ONE_TAB:
            yield mutant
            continue
        before = _words(page.lines[number - 1] for number in mutant.changes)
        after = _words(line for lines in mutant.changes.values() for line in lines)
        edit = frozenset(before - after), frozenset(after - before)
        alike[tabs[0].group, mutant.kind, edit][tabs[0]].append(mutant)
    for by_tab in alike.values():
        for n in range(max(map(len, by_tab.values()))):
            twins = [own[n] for own in by_tab.values() if n < len(own)]
            changes = {number: new for twin in twins for number, new in twin.changes.items()}
            yield Mutant(twins[0].kind, changes, twins[0].harmless)


def _words(lines: Iterable[str]) -> Counter[str]:
    return Counter(re.findall(r"[\w-]+", " ".join(lines).replace(".exe", "")))
