"""`--dry-run` prints each route as the script that it would execute."""

import shlex
from collections.abc import Iterator

from runthrough.pages import Page, Shell
from runthrough.plan.routes import Route
from runthrough.plan.steps import Kind, Step
from runthrough.plan.tutorials import Around, Part
from runthrough.run.batch.selection import same_route_on
from runthrough.run.options import Options
from runthrough.run.unset_variables.guard import UnsetVariables

_UNMENTIONED_DIRECTIVES = ("skip", "file", "append", "patch", "ignore", "ignore-page")


def as_script(page: Page, route: Route, options: Options) -> str:
    """Commands stand as they are pasted. Whatever the shell itself would not do is a comment."""
    return options.secrets.mask("\n".join(_Script(page, route, options).rows()) + "\n")


class _Script:
    def __init__(self, page: Page, route: Route, options: Options) -> None:
        self._page, self._route, self._options = page, route, options
        self._shell = route.shell
        self._unset = UnsetVariables(page, route, options)

    def rows(self) -> Iterator[str]:
        options, pages = self._options, self._options.around or Around()
        yield _comment(f"{self._page.path}, route {self._route.title}", self._shell)
        for name, value in options.values.variables.items():
            yield _assignment(name, options.secrets.mask(value), self._shell)
        # The steps before --from are not printed, but the variables that they set still count.
        earlier = [row for part in pages.before for row in self._rows_of_page(part)]
        if earlier and not options.from_line:
            yield from [*earlier, "", _comment(str(self._page.path), self._shell)]
        for step in self._route.all_steps:
            if options.until_line and step.block.line > options.until_line:
                break
            rows = self._rows_of_step(step)
            if step.block.end_line >= (options.from_line or 0):
                yield from rows
        for part in () if options.keep else pages.after:
            yield from self._rows_of_page(part)

    def _rows_of_page(self, part: Part) -> Iterator[str]:
        route = same_route_on(part.page, self._route, self._options.catalog)
        lack = "" if route else f", which has no {self._route.name} route"
        yield from ["", _comment(f"{part.role} {part.page.path}{lack}", self._shell)]
        for step in route.all_steps if route else ():
            yield from self._rows_of_step(step)

    def _rows_of_step(self, step: Step) -> list[str]:
        place = f"line {step.block.line}" + (" (hidden)" if step.block.is_hidden else "")
        stated = step.argument("skip") or step.why_passed_over
        if reason := stated or self._unset.reason_to_skip(step, None):
            return ["", _comment(f"{place}: skipped, {reason}", self._shell)]
        remarks = "; ".join(_remarks(step, self._shell))
        rows = ["", _comment(f"{place}: {remarks}" if remarks else place, self._shell)]
        if step.is_run or step.writes_file:
            self._unset.note_passed(step)
            for line in step.lines:
                text = self._options.secrets.mask(self._options.values.fill(line.text))
                is_pasted = step.kind is Kind.COMMANDS
                rows.append(text if is_pasted else _comment(f"  {text}", self._shell))
        return rows


def _remarks(step: Step, shell: Shell) -> Iterator[str]:
    if step.kind is Kind.FILE:
        yield f"saved as {step.file}"
    elif step.writes_file:
        yield step.summary[1:-1]
    elif not step.is_run:
        yield f"compared with {step.summary[1:-1]}"
    elif step.kind is not Kind.COMMANDS:
        yield "in the Python session"
    elif step.shell is not shell:
        yield f"in {step.shell}"
    for directive in step.block.directives:
        if directive.name not in _UNMENTIONED_DIRECTIVES:
            yield f"{directive.name} {directive.argument}".strip()


def _comment(text: str, shell: Shell) -> str:
    return " ".join(["rem" if shell is Shell.CMD else "#", *text.splitlines()])


def _assignment(name: str, value: str, shell: Shell) -> str:
    if shell is Shell.CMD:
        return f'set "{name}={value}"'
    if shell is Shell.POWERSHELL:
        return "$env:{} = '{}'".format(name, value.replace("'", "''"))
    return f"export {name}={shlex.quote(value)}"
