"""A directive for the tester, or a key of the front matter, is misspelt or incomplete.

Example:
    - <!-- runthrough: skpi needs a GPU -->
    + <!-- runthrough: skip needs a GPU -->
      ```bash
      nvidia-smi
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.earlier_pages import naming_line, why_unreadable
from runthrough.check.rules.ignoring import Ignores
from runthrough.check.rules.names import SUCCESSORS
from runthrough.check.rules.registry import ERROR, RULES, Fault, page_rule
from runthrough.spelling import near_miss


@page_rule(ERROR)
def directive(analysis: PageAnalysis) -> Iterator[Fault]:
    page = analysis.page
    for problem in page.problems:
        if problem not in page.missing_includes:
            yield Fault(problem, problem.text)
    if cause := why_unreadable(page):
        yield Fault(page.span_of_line(naming_line(page)), cause)
    for block in page.blocks:
        if (marked := block.directive("alternative")) and block not in analysis.blocks_in_choices:
            yield Fault(marked, "this marks an alternative, but nothing beside it is marked too")
    for comment, name, _ in Ignores(page).all:
        if name not in RULES and name not in SUCCESSORS:
            meant = near_miss(name, RULES)
            fix = f"write `{meant}`" if meant else "see `runthrough check --list-rules`"
            yield Fault(comment, f"there is no rule `{name}` to ignore", fix=fix)
