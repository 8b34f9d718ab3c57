"""The terminal, JUnit and pytest all describe a route's result in these words."""

from collections.abc import Iterator

from runthrough.reports.text import printable
from runthrough.run.results import BlockResult, Failure, RouteResult, Status

_EVIDENCE_LINES = 40


def outcome_of(route: RouteResult) -> Status:
    """Tells a route that its page skips from one that this machine could not run."""
    is_skipped = route.status is Status.NOT_RUN and not route.is_prevented
    return Status.SKIPPED if is_skipped else route.status


def describe_outcome(route: RouteResult) -> str:
    words = outcome_of(route).replace("-", " ")
    has_run = route.status is not Status.NOT_RUN
    return f"{words} with stand-ins" if route.stand_ins and has_run else words


def count_blocks(route: RouteResult) -> str:
    """Returns words such as "4 passed, 1 skipped"."""
    counts = {status.replace("-", " "): route.count(status) for status in Status}
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)


def describe_stand_ins(route: RouteResult) -> Iterator[str]:
    """Yields a line for each override, and one that names the models."""
    for each in route.overrides:
        yield f"{route.place(each.line).name}: `{each.written}` was replaced by `{each.used}`"
    if route.stand_ins and route.status is not Status.NOT_RUN:
        yield f"{describe_outcome(route)}: {', '.join(route.stand_ins)}"


def notes_on(block: BlockResult) -> Iterator[str]:
    """Yields what a block's status alone would not tell."""
    if block.reason and block.status is not Status.FAILED:
        yield block.reason
    if block.fix:
        yield f"to say what it is for, put this above the block: {block.fix}"
    if block.not_probed:
        yield f"only the last exit status was seen: {block.not_probed}"
    if block.ran:
        yield "ran as:"
        yield from (f"  | {line}" for line in block.ran.splitlines())


def title_of(route: RouteResult, block: BlockResult) -> str:
    """Names a block by its place, such as "line 12" or "cell 3, line 1", and its first words."""
    place = f"line {block.line}" if block.page else route.place(block.line).name
    return f"{place:<8}  {'(hidden) ' if block.hidden else ''}{block.summary}"


def advice_on(failure: Failure) -> str:
    return failure.fix and f"if the page is right, put this above the block: {failure.fix}"


def failure_reasons(route: RouteResult) -> list[str]:
    return [f"{route.place(each.line).name}: {each.message}" for each in route.failures]


def describe_failures(route: RouteResult) -> str:
    """Says why the route failed, with the evidence, or else why it was not run."""
    if not route.failures:
        return printable(f"{route.path}: the {route.title} route was not run: {route.reason}")
    return "\n\n".join(_describe_failure(route, failure) for failure in route.failures)


def _describe_failure(route: RouteResult, failure: Failure) -> str:
    place = route.place(failure.line).after(route.path)
    lines = [f"{place}: error [{failure.rule}] {route.title}: {failure.message}"]
    lines += _quoted("command", failure.command)
    lines += _quoted("output", failure.output)
    for source, log in failure.logs.items():
        lines += _quoted(f"log of {source}", log)
    if advice := advice_on(failure):
        lines.append(f"  {advice}")
    return "\n".join(map(printable, lines))


def _quoted(title: str, text: str) -> Iterator[str]:
    if lines := text.strip("\n").splitlines():
        cut = f" (last {_EVIDENCE_LINES} lines)" if len(lines) > _EVIDENCE_LINES else ""
        yield f"  {title}{cut}:"
        yield from (f"    | {line}" for line in lines[-_EVIDENCE_LINES:])
