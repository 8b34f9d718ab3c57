"""The report of `runthrough mutate` lists the planted faults that went unnoticed."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from runthrough.mutate.trial import Outcome
from runthrough.pages.spans import Span
from runthrough.reports.text import printable

_DIFF_ROWS = 6
_DIFF_WIDTH = 220


def mutants_json(outcomes: Sequence[Outcome], harmless: Sequence[Outcome]) -> str:
    mutants = [
        _record(o) | {"caught_by": o.caught_by, "was_run": o.was_run, "detail": o.detail}
        for o in outcomes
    ]
    apart = [_record(outcome) | {"reason": outcome.mutant.harmless} for outcome in harmless]
    return json.dumps({"mutants": mutants, "harmless": apart}, indent=2)


def _record(outcome: Outcome) -> dict[str, Any]:
    return {
        "path": outcome.page.path.as_posix(),
        "line": _place(outcome).line,
        **({"cell": cell} if (cell := _place(outcome).cell) else {}),
        "kind": outcome.mutant.kind,
        "diff": "\n".join(outcome.mutant.diff(outcome.page)),
    }


def mutants_text(outcomes: Sequence[Outcome], harmless: Sequence[Outcome], verbose: bool) -> str:
    shown = [outcome for outcome in outcomes if verbose or outcome.caught_by is None]
    parts = [_describe(outcome, _verdict_of(outcome)) for outcome in shown]
    if verbose:
        parts += [
            _describe(outcome, f"harmless: {outcome.mutant.harmless}") for outcome in harmless
        ]
    return "\n\n".join([*parts, _summary(outcomes, len(harmless))])


def _verdict_of(outcome: Outcome) -> str:
    if outcome.caught_by:
        return f"caught by {outcome.caught_by} ({outcome.detail})"
    if outcome.was_run:
        return "survived"
    return f"passed check, and was not run{': ' if outcome.detail else ''}{outcome.detail}"


def _describe(outcome: Outcome, verdict: str) -> str:
    mutant, diff = outcome.mutant, outcome.mutant.diff(outcome.page)
    rows = [f"{_place(outcome).after(outcome.page.path.as_posix())}: {mutant.kind}: {verdict}"]
    rows += [f"  {row[:_DIFF_WIDTH]}" for row in diff[:_DIFF_ROWS]]
    if len(diff) > _DIFF_ROWS:
        rows.append(f"    and {len(diff) - _DIFF_ROWS} more lines")
    return "\n".join(map(printable, rows))


def _summary(outcomes: Sequence[Outcome], harmless: int) -> str:
    counts = Counter(o.caught_by or ("survived" if o.was_run else "not run") for o in outcomes)
    total = len(outcomes) or 1
    check, run = (f"{counts[key]} ({counts[key] / total:.1%})" for key in ("check", "run"))
    return (
        f"{len(outcomes)} mutants: {check} caught by check, {run} by run, "
        f"{counts['survived']} survived, {counts['not run']} not run. {harmless} more are harmless."
    )


def _place(outcome: Outcome) -> Span:
    return outcome.page.place(outcome.page.span_of_line(outcome.mutant.line))
