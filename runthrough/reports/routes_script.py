"""`--dry-run`: a route as the script that it would execute."""

from runthrough.pages import Page, Route, Shell
from runthrough.walkthrough.steps import Kind, Step

_NOT_STEPS = ("skip", "file", "ignore", "ignore-page")


def as_script(page: Page, route: Route, until_line: int | None = None) -> str:
    """Commands stand as written. Whatever the shell itself would not do is a comment."""
    comment = "rem" if route.shell is Shell.CMD else "#"
    rows = [" ".join(f"{comment} {page.path}, route {route.title}".splitlines())]
    for step in route.all_steps:
        if until_line is not None and step.block.line > until_line:
            break
        rows += ["", f"{comment} line {step.block.line}{_remark(step, route.shell)}"]
        if (step.is_run or step.saved_as) and not step.block.directive("skip"):
            margin = "" if step.kind is Kind.COMMANDS and not step.saved_as else f"{comment}   "
            rows += [(margin + line.text).rstrip("\n") for line in step.lines]
    return "\n".join(rows) + "\n"


def _remark(step: Step, shell: Shell) -> str:
    if reason := step.argument("skip") or step.why_passed_over:
        return f": skipped, {reason}"
    directives = [d for d in step.block.directives if d.name not in _NOT_STEPS]
    remarks = [f"{directive.name} {directive.argument}".strip() for directive in directives]
    if step.saved_as:
        remarks.insert(0, f"saved as {step.saved_as}")
    elif not step.is_run:
        remarks.insert(0, f"compared with {step.summary.strip('()')}")
    elif step.block.is_python:
        remarks.insert(0, "in the Python session")
    elif step.shell is not shell:
        remarks.insert(0, f"in {step.shell}")
    return ": " + "; ".join(remarks) if remarks else ""
