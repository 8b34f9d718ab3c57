"""`--dry-run` prints each route as the script that it would execute."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from runthrough.pages import Page, Shell
from runthrough.plan.routes import Route
from runthrough.plan.steps import Kind, Step
from runthrough.plan.tutorials import Around, Part
from runthrough.run.options import Options
from runthrough.run.selection import same_route_on
from runthrough.run.unset_variables import UnsetVariables

_NOT_STEPS = ("skip", "file", "ignore", "ignore-page")


def as_script(page: Page, route: Route, options: Options) -> str:
    """Commands stand as they are pasted. Whatever the shell itself would not do is a comment."""
    pages, shell = options.around or Around(), route.shell
    rows = [_comment(f"{page.path}, route {route.title}", shell)]
    for name, value in options.values.variables.items():
        rows.append(_assignment(name, options.secrets.mask(value), shell))
    unset = UnsetVariables(page, route, replace(options, around=pages))
    earlier = [row for part in pages.before for row in _other_page(part, route, options, unset)]
    if pages.before and not options.from_line:
        rows += [*earlier, "", _comment(str(page.path), shell)]
    for step in route.all_steps:
        if options.until_line is not None and step.block.line > options.until_line:
            break
        own = _step(step, shell, options, unset)
        rows += own if step.block.end_line >= (options.from_line or 0) else []
    for part in () if options.keep else pages.after:
        rows += _other_page(part, route, options, unset)
    return options.secrets.mask("\n".join(rows) + "\n")


def _other_page(part: Part, route: Route, options: Options, unset: UnsetVariables) -> Iterator[str]:
    same = same_route_on(part.page, route, options.catalog)
    lack = "" if same else f", which has no {route.name} route"
    yield from ["", _comment(f"{part.role} {part.page.path}{lack}", route.shell)]
    for step in same.all_steps if same else ():
        yield from _step(step, route.shell, options, unset)


def _step(step: Step, shell: Shell, options: Options, unset: UnsetVariables) -> list[str]:
    reason = step.argument("skip") or step.why_passed_over or unset.reason_to_skip(step, None)
    remark = f": skipped, {reason}" if reason else _remark(step, shell)
    rows = ["", _comment(f"line {step.block.line}{remark}", shell)]
    if (step.is_run or step.saved_as) and not reason:
        unset.note_passed(step)
        is_pasted = step.kind is Kind.COMMANDS and not step.saved_as
        for text in (options.values.fill(line.text) for line in step.lines):
            rows.append(text if is_pasted else _comment(f"  {options.secrets.mask(text)}", shell))
    return rows


def _comment(text: str, shell: Shell) -> str:
    return " ".join(["rem" if shell is Shell.CMD else "#", *text.splitlines()])


def _assignment(name: str, value: str, shell: Shell) -> str:
    if shell is Shell.CMD:
        return f'set "{name}={value}"'
    if shell is Shell.POWERSHELL:
        return "$env:{} = '{}'".format(name, value.replace("'", "''"))
    return f"export {name}={shlex.quote(value)}"


def _remark(step: Step, shell: Shell) -> str:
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
