"""Faults of leaving something out: a flag, a line, a step or a tab."""

import re
from collections.abc import Iterator

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import VALUE, Source, without
from runthrough.plan.labels import routes_named
from runthrough.plan.steps import Kind

_FLAG = rf" ?(?<!\S)(--?[A-Za-z][\w.-]*)(?: +(?!https?:|[-\\^`|]){VALUE})?(?!\S)"
_QUIET = ("-s", "-q", "--silent", "--quiet")


def plant(source: Source) -> Iterator[Mutant]:
    for statement in source.commands:
        for row, match in statement.find(_FLAG):
            if not re.match(r" *['\"]", row.text[match.end() :]):
                harmless = "the flag only hides progress" if match[1] in _QUIET else ""
                yield without("drop-flag", statement, row, match, harmless)
        if len(statement.rows) > 1 or len(statement.block.lines) > 1:
            yield from (Mutant("drop-line", {row.number: []}) for row in statement.rows)
    for statement in source.python:
        for row in statement.rows:
            if row.text.strip() and not row.text.lstrip().startswith("#"):
                yield Mutant("drop-line", {row.number: []})
    for block in (step.block for step in source.steps if step.is_run or step.kind is Kind.FILE):
        if block.end_line > block.line:
            first = min([block.line, *(directive.line for directive in block.directives)])
            in_system_tab = any(routes_named(tab.label) for tab in block.tabs)
            kind = "drop-step-for-one-system" if in_system_tab else "drop-step"
            yield Mutant(kind, {number: [] for number in range(first, block.end_line + 1)})
