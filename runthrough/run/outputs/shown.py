"""Comparing the output and the trees that a page shows with the real ones, or updating them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from runthrough.pages import Block, Page
from runthrough.pages.model import Line
from runthrough.plan.steps import Kind, Step
from runthrough.plan.trees import tree_of
from runthrough.run.jobs import Job
from runthrough.run.logs import LEFT_OUT, MAX_OUTPUT_BYTES, Printed
from runthrough.run.options import Options
from runthrough.run.outputs import updates
from runthrough.run.outputs.folders import redraw, tree_differences
from runthrough.run.outputs.matching import as_log, difference, shows_line
from runthrough.run.outputs.temporary_paths import with_wildcards
from runthrough.run.outputs.varying import varies_directive
from runthrough.run.results import Failure, Mismatch, NotCompared, RouteResult
from runthrough.run.session import Session
from runthrough.run.stand_ins.answers import output_fault
from runthrough.run.stand_ins.route import StandIns
from runthrough.run.traffic.log import Request

MAX_COMPARED_BYTES = 40_000_000  # Comparing takes many times as much memory.
TOO_LONG = "the output is too long to compare"

_LINES_TO_BLAME = 100
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\}|%USERPROFILE%|\$env:USERPROFILE)(?=[/\\]|$)", re.I)


class Real(NamedTuple):
    """What one command did. Its secrets are not masked yet."""

    job: Job
    printed: Printed
    requests: Sequence[Request]
    is_unfinished: bool  # It is a server, or was interrupted, so it prints a log.


class _Declined(Exception):
    """`--update` must leave the block as it is."""


class Shown:
    def __init__(
        self,
        page: Page,
        session: Session,
        result: RouteResult,
        options: Options,
        stand_ins: StandIns | None,
    ) -> None:
        self._page = page
        self._session = session
        self._result = result
        self._options = options
        self._stand_ins = stand_ins
        self._rows: dict[Block, dict[int, str]] = {}  # of each updated transcript, by line

    def compare_output(self, step: Step, lines: Sequence[Line], commands: list[Real]) -> None:
        """`lines` are those of the step's block that show what the commands print."""
        mask = self._options.secrets.mask
        text = self._options.values.fill("".join(line.text + "\n" for line in lines))
        shown = mask(text)
        candidates = _candidates([each.printed.changed(mask) for each in commands])
        is_log = bool(commands) and commands[-1].is_unfinished
        wanted, unmasked_wanted = (as_log(shown), as_log(text)) if is_log else (shown, text)
        real = next((c for c in candidates if not difference(wanted, c, step.varies)), None)
        if real is None:
            # A mask may have broken what matches: a number in JSON, or a word before `...`.
            unmasked = _candidates([each.printed for each in commands])
            is_masked = (text, unmasked) != (shown, candidates)
            if is_masked and not all(difference(unmasked_wanted, c, step.varies) for c in unmasked):
                return
            if fault := self._fault(step, wanted, candidates, commands):
                real = updates.closest(shown, candidates)
                mismatch = self._mismatch(step, lines, fault, _to_blame(shown, commands))
                mismatch.fix = varies_directive(wanted, real, step.varies)
                with self._updating(step, mismatch):
                    self._bring_up_to_date(step, lines, shown, real)
        elif not is_log:
            self._refresh_varying(step, lines, shown, real)

    def compare_tree(self, step: Step) -> None:
        root = tree_of(step.block)
        assert root
        name = _HOME.sub(lambda _: str(self._session.workspace.home), root.name)
        folder = self._session.shell.locate(name)
        if fault := next(tree_differences(root, folder), None):
            with self._updating(step, Mismatch("tree", fault.number, fault.text)):
                if not folder.is_dir():
                    raise _Declined("there is no folder to draw")
                rows = [root.name + root.remark, *redraw(root, folder)]
                self._update(step, step.block.lines, "\n".join(rows))

    def _fault(
        self, step: Step, shown: str, candidates: list[str], commands: list[Real]
    ) -> str | None:
        if any(LEFT_OUT in each for each in candidates):
            raise NotCompared(f"{TOO_LONG}: over {MAX_COMPARED_BYTES:,} bytes")
        if self._stand_ins and self._stand_ins.are_used:
            requests = [request for each in commands for request in each.requests]
            code = (step.after or step.block).text
            return output_fault(code, shown, candidates, step.varies, requests)
        return difference(shown, updates.closest(shown, candidates), step.varies)

    def _mismatch(
        self, step: Step, lines: Sequence[Line], fault: str, blamed: Real | None
    ) -> Mismatch:
        line = lines[0].number if lines else step.block.line + 1
        related = (step.after.line + 1,) if step.after else ()
        mismatch = Mismatch("output", line, fault, related)
        if blamed:
            mask = self._options.secrets.mask
            mismatch.command = mask(blamed.job.command.text)
            mismatch.output = mask(blamed.printed.screen)[-MAX_OUTPUT_BYTES:]
        return mismatch

    def _bring_up_to_date(self, step: Step, lines: Sequence[Line], shown: str, real: str) -> None:
        _require_short(real)
        text = updates.refreshed(shown, real, step.varies)
        self._update(step, lines, text)
        self._refresh_varying(step, lines, text, real)

    def _refresh_varying(self, step: Step, lines: Sequence[Line], shown: str, real: str) -> None:
        is_due = step.varies and not self._options.keeps_varying
        if is_due and step.block.line in self._options.updatable:
            with suppress(_Declined):  # The block is right as it stands.
                _require_short(real)
                if (text := updates.with_real_values(shown, real, step.varies)) != shown:
                    self._update(step, lines, text)

    @contextmanager
    def _updating(self, step: Step, failure: Failure) -> Iterator[None]:
        """Raises the failure, unless `--update` may rewrite the block and does so."""
        if step.block.line not in self._options.updatable:
            raise failure
        try:
            yield
        except _Declined as reason:
            failure.message += f"; --update left the block alone, because {reason}"
            raise failure from None

    def _update(self, step: Step, lines: Sequence[Line], text: str) -> None:
        block, mask = step.block, self._options.secrets.mask
        old = "".join(line.text + "\n" for line in lines)
        if self._options.values.fill(old) != old:
            raise _Declined("it would lose its placeholders")
        if lines and lines[-1].number - lines[0].number >= len(lines) and step.is_run:
            raise _Declined("a command stands between the lines of output")
        # A line that the author wrote stays, even if a secret happens to be one of its words.
        written = {mask(line.text): line.text for line in lines}
        text = "".join(written.get(row, row) + "\n" for row in mask(text).splitlines())
        text = with_wildcards(text, self._session.workspace, self._page.path)
        if step.kind in (Kind.OUTPUT, Kind.TREE):
            if reason := updates.why_keep(step, text):
                raise _Declined(reason)
            rows = {block.line: text}
        elif updates.loses_comment(old, text):
            raise _Declined("it would lose what may be a comment")
        else:
            rows = self._rows.get(block) or {n: row + "\n" for n, row in block.lines}
            rows = rows | updates.rows_in_transcript(block, lines, text)
        if not updates.can_rewrite(self._page, block, "".join(rows.values())):
            raise _Declined("it is in another file, or the new text would end it or be run")
        self._rows[block] = rows
        self._result.updates[block.line] = "".join(rows.values())


def _candidates(commands: list[Printed]) -> list[str]:
    """A page may show what all the commands print or only the last, and may leave out stderr."""
    texts = []
    for some in (commands, commands[-1:]):
        texts.append("".join(each.stdout for each in some))
        texts.append("".join(each.screen for each in some))
        if not all(each.is_in_order for each in some):
            texts.append("".join(each.stderr + each.stdout for each in some))
    return list(dict.fromkeys(filter(str.strip, texts))) or [""]


def _to_blame(shown: str, commands: list[Real]) -> Real | None:
    """Returns the first command that printed a line which the page lacks, or else the last."""
    printing = [each for each in commands if each.printed.stdout.strip()] or commands
    for command in printing[:-1]:
        lines = filter(str.strip, command.printed.stdout.splitlines()[:_LINES_TO_BLAME])
        if not all(shows_line(shown, line) for line in lines):
            return command
    return printing[-1] if printing else None


def _require_short(output: str) -> None:
    if len(output) > MAX_OUTPUT_BYTES:
        raise _Declined(f"the output is longer than {MAX_OUTPUT_BYTES:,} characters")
