"""A run ends with a table of its routes, the reason for each failure, and the totals."""

from collections import Counter
from collections.abc import Collection, Sequence

from rich.console import Console
from rich.text import Text

from runthrough.reports.console import styled, table
from runthrough.reports.run_text import count_blocks, describe_outcome, failure_reasons, outcome_of
from runthrough.run.results import RouteResult, Status

_STYLES = {Status.PASSED: "green", Status.FAILED: "bold red"}


def print_summary(
    console: Console, routes: Sequence[RouteResult], required: Collection[str]
) -> None:
    console.print()
    if routes:
        console.print(table([_row(route) for route in routes]), soft_wrap=False)
        console.print()
    for route in routes:
        name = f"{route.path} [{route.title}]"
        if route.status is Status.FAILED:
            for reason in failure_reasons(route):
                console.print(styled(f"{name} failed: {reason}", "red"))
        elif route.failed_or_missing(required):
            console.print(styled(f"{name} required, but not run: {route.reason}", "red"))
        elif route.is_prevented:
            console.print(styled(f"{name} not run: {route.reason}", "yellow"))
    console.print(totals(routes), style="bold")


def totals(routes: Sequence[RouteResult]) -> str:
    outcomes = Counter(map(outcome_of, routes))
    with_stand_ins = sum(each.status is Status.PASSED and bool(each.stand_ins) for each in routes)
    without = outcomes[Status.PASSED] - with_stand_ins
    parts = []
    if without or not with_stand_ins:
        parts.append(f"{without} passed")
    if with_stand_ins:
        parts.append(f"{with_stand_ins} passed with stand-ins")
    parts += [f"{outcomes[Status.FAILED]} failed", f"{outcomes[Status.NOT_RUN]} not run"]
    if outcomes[Status.SKIPPED]:
        parts.append(f"{outcomes[Status.SKIPPED]} skipped by the page")
    skipped_blocks = sum(route.count(Status.SKIPPED) for route in routes)
    text = f"Routes: {', '.join(parts)}. Blocks skipped: {skipped_blocks}."
    if not_probed := sum(bool(block.not_probed) for route in routes for block in route.blocks):
        text += f" Blocks in which a failure could go unseen: {not_probed}."
    return text


def _row(route: RouteResult) -> dict[str, str | Text]:
    rates = (f"{each.tokens_per_step:.2f}" if each.steps else "?" for each in route.speculation)
    return {
        "Page": route.path,
        "Route": route.title,
        "Result": styled(describe_outcome(route), _STYLES.get(route.status, "yellow")),
        "Blocks": count_blocks(route),
        "Time": f"{route.seconds:.1f} s" if route.seconds else "",
        "Tokens per step": ", ".join(rates),
        "Ran with": route.where,
    }
