"""Plants faults by leaving something out: a flag, a line, a step or a tab."""

from collections.abc import Iterator

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Source
from runthrough.plan.labels import routes_named
from runthrough.plan.steps import Kind

_QUIET = ("-s", "-q", "--silent", "--quiet")


def plant(source: Source) -> Iterator[Mutant]:
    for target in source.commands:
        for flag in target.flags():
            harmless = "the flag only hides progress" if flag.word.raw in _QUIET else ""
            yield source.remove_flag("drop-flag", target, flag, harmless)
        if len(target.rows) > 1 or len(target.block.lines) > 1:
            yield from (Mutant("drop-line", {row.number: []}) for row in target.rows)
    for target in source.python:
        for row in target.rows:
            if row.text.strip() and not row.text.lstrip().startswith("#"):
                yield Mutant("drop-line", {row.number: []})
    for block in (step.block for step in source.steps if step.is_run or step.kind is Kind.FILE):
        if block.end_line > block.line:
            first = min([block.line, *(directive.line for directive in block.directives)])
            in_system_tab = any(routes_named(tab.label) for tab in block.tabs)
            kind = "drop-step-for-one-system" if in_system_tab else "drop-step"
            yield Mutant(kind, {number: [] for number in range(first, block.end_line + 1)})
