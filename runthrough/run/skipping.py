"""Which blocks of a page are skipped, and why."""

from runthrough.pages import Block
from runthrough.plan.steps import Kind, Step
from runthrough.run.availability import why_missing
from runthrough.run.inner_shells import is_shell_in_container
from runthrough.run.session import Session
from runthrough.run.unset_variables.guard import UnsetVariables

AFTER_A_SKIP = "it shows the result of a skipped block"


class Skips:
    def __init__(self, session: Session, unset: UnsetVariables, from_line: int | None) -> None:
        self.first_unasked: str | None = None  # the reason for the first skip of the runner's own
        self._session, self._unset, self._from_line = session, unset, from_line or 0
        self._skipped: set[Block] = set()
        self._container_line: int | None = None  # where a skipped block would have opened a shell

    def reason_for(self, step: Step) -> str | None:
        """Returns None for a step that is to be taken. Each step must be asked about in turn."""
        reason = self._stated_reason(step) or self._unset_variable(step)
        if reason:
            self._skipped.add(step.block)
            self._follow_container_shell(step)
        return reason

    def _stated_reason(self, step: Step) -> str | None:
        if step.block.end_line < self._from_line:
            return "it comes before --from"
        if step.after in self._skipped:
            return AFTER_A_SKIP
        if reason := step.argument("skip") or step.why_passed_over:
            return reason
        if self._container_line and step.is_run:
            return f"it is typed in the container of line {self._container_line}, which is skipped"
        needs = (each.argument for each in step.block.directives if each.name == "needs")
        return next(filter(None, map(why_missing, needs)), None)

    def _unset_variable(self, step: Step) -> str | None:
        shell = self._session.use(step.shell if step.kind is Kind.COMMANDS else None)
        reason = self._unset.reason_to_skip(step, shell)
        self.first_unasked = self.first_unasked or reason
        return reason

    def _follow_container_shell(self, step: Step) -> None:
        """What the reader types in a container must not run here because its start was skipped."""
        for command in step.parsed.commands if step.is_run and step.parsed else ():
            if is_shell_in_container(command):
                self._container_line = step.block.line
            elif command.name == "exit":
                self._container_line = None
