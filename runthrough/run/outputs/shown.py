"""Comparing the output and the trees that a page shows with the real ones, or updating them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from runthrough.pages import Page
from runthrough.plan.steps import Kind, Step
from runthrough.plan.trees import tree_of
from runthrough.run.folders import redraw, tree_differences
from runthrough.run.options import Options
from runthrough.run.outputs import updates
from runthrough.run.outputs.matching import difference
from runthrough.run.outputs.temporary_paths import with_wildcards
from runthrough.run.results import Failure, NotCompared, RouteResult
from runthrough.run.session import Session
from runthrough.run.stand_ins.answers import output_fault
from runthrough.run.stand_ins.route import StandIns
from runthrough.run.terminal import LEFT_OUT, MAX_OUTPUT_BYTES
from runthrough.run.traffic.log import Request

MAX_COMPARED_BYTES = 40_000_000  # comparing takes many times as much memory

_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\}|%USERPROFILE%|\$env:USERPROFILE)(?=[/\\]|$)", re.I)


class Printed(NamedTuple):
    """One command's stdout and stderr. Only the masked pair may reach a report or a page."""

    real: tuple[str, str]
    masked: tuple[str, str]
    requests: Sequence[Request] = ()  # that it sent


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

    def compare_output(self, step: Step, text: str, printed: list[Printed]) -> None:
        text = self._options.values.fill(text)
        shown = self._options.secrets.mask(text)
        candidates = _candidates([each.masked for each in printed])
        real = next((each for each in candidates if not difference(shown, each, step.varies)), None)
        if real is None:
            # A mask may have broken what matches: a number in JSON, or a word before `...`.
            unmasked = _candidates([each.real for each in printed])
            is_masked = (text, unmasked) != (shown, candidates)
            if is_masked and not all(difference(text, each, step.varies) for each in unmasked):
                return
            if self._stand_ins and self._stand_ins.are_used:
                requests = [request for each in printed for request in each.requests]
                command = (step.after or step.block).text
                fault = output_fault(command, shown, candidates, step.varies, requests)
            else:
                fault = difference(shown, candidates[0], step.varies)
            if not fault:
                return
            shown, real = self._fail_or_update(step, shown, candidates, fault)
        refreshes = step.varies and not self._options.keeps_varying
        if refreshes and step.block.line in self._options.updatable:
            with suppress(_Declined):  # the block is right as it stands
                _require_rewritable(step, [real])
                if (text := updates.with_real_values(shown, real, step.varies)) != shown:
                    self._update(step, text)

    def _fail_or_update(
        self, step: Step, shown: str, candidates: list[str], fault: str
    ) -> tuple[str, str]:
        """Returns the block's new text, and the output from which it comes."""
        line = step.block.line + 1
        if any(LEFT_OUT in each for each in candidates):
            reason = f"the output is too long to compare: over {MAX_COMPARED_BYTES:,} bytes"
            self._result.warn(line, "output", reason)
            raise NotCompared(reason)
        related = (step.after.line + 1,) if step.after else ()
        with self._updating(step, Failure("output", line, fault, related)):
            _require_rewritable(step, candidates)
            real = updates.closest(shown, candidates)
            text = updates.refreshed(shown, real, step.varies)
            self._update(step, text)
        return text, real

    def compare_tree(self, step: Step) -> None:
        root = tree_of(step.block)
        assert root
        name = _HOME.sub(lambda _: str(self._session.shell.workspace.home), root.name)
        folder = self._session.shell.locate(name)
        if fault := next(tree_differences(root, folder), None):
            with self._updating(step, Failure("tree", fault.number, fault.text)):
                if not folder.is_dir():
                    raise _Declined("there is no folder to draw")
                self._update(step, "\n".join([root.name + root.remark, *redraw(root, folder)]))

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

    def _update(self, step: Step, text: str) -> None:
        block, mask = step.block, self._options.secrets.mask
        if self._options.values.fill(block.text) != block.text:
            raise _Declined("it would lose its placeholders")
        # A line that the author wrote stays, even if a secret happens to be one of its words.
        written = {mask(line.text): line.text for line in block.lines}
        text = "".join(written.get(row, row) + "\n" for row in mask(text).splitlines())
        text = with_wildcards(text, self._session.shell.workspace, self._page.path)
        if reason := updates.why_keep(step, text):
            raise _Declined(reason)
        if not updates.can_rewrite(self._page, block, text):
            raise _Declined("it is in another file, or the new text would end it or be run")
        self._result.updates[block.line] = text


def _candidates(streams: list[tuple[str, str]]) -> list[str]:
    """The page may show what the whole block prints or its last command, stderr or not."""
    stdout = "".join(out for out, _ in streams)
    both = "".join(out + err for out, err in streams)
    last = filter(str.strip, streams[-1] if streams else ())
    return list(dict.fromkeys([stdout if stdout.strip() else both, both, *last]))


def _require_rewritable(step: Step, outputs: list[str]) -> None:
    if step.kind is not Kind.OUTPUT:
        raise _Declined("it holds commands too")
    if max(map(len, outputs)) > MAX_OUTPUT_BYTES:
        raise _Declined(f"the output is longer than {MAX_OUTPUT_BYTES:,} characters")
