"""`--fix`: applies the repairs that are sure, and leaves every other byte of the file alone."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from runthrough.checking import Checked
from runthrough.findings import Edit, Finding, new_findings

ROUNDS = 5  # one repair can uncover the next
MOST_TRIED_ALONE = 20  # each costs a check of the page

Check = Callable[[str], Checked]

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def fix(text: str, check: Check) -> tuple[str, Checked]:
    """The mended text, and what `check` says of it. No repair that brings a finding is kept."""
    checked = check(text)
    if mended := _mend(text, checked, check, _fixable(checked)):
        return mended
    # From the end, so that no repair moves the place of another.
    for finding in _fixable(checked)[::-1][:MOST_TRIED_ALONE]:
        if finding in checked.findings:
            text, checked = _mend(text, checked, check, [finding]) or (text, checked)
    checked.findings = [replace(finding, edits=()) for finding in checked.findings]
    return text, checked


def _mend(
    text: str, before: Checked, check: Check, chosen: list[Finding]
) -> tuple[str, Checked] | None:
    after, fixed, uncovered = before, before.fixed, []
    for _ in range(ROUNDS):
        if not chosen:
            break
        edits = [edit for finding in chosen for edit in finding.edits]
        text = apply_edits(text, edits)
        after, fixed = check(text), fixed + len(edits)
        uncovered = new_findings(before.findings, after.findings)
        chosen = [finding for finding in uncovered if finding.edits]
    is_better = not uncovered and len(after.findings) < len(before.findings)
    return (text, replace(after, fixed=fixed)) if is_better else None


def _fixable(checked: Checked) -> list[Finding]:
    return [finding for finding in checked.findings if finding.edits]


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Each edit lies on one line. Of two that overlap, the later one is applied."""
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    lines = _LINE.findall(text.removeprefix(mark))
    limit = (len(lines) + 1, 0)
    for span, new, _ in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        if (span.line, span.end_column) <= limit:
            line, limit = lines[span.line - 1], span[:2]
            lines[span.line - 1] = line[: span.column - 1] + new + line[span.end_column - 1 :]
    return mark + "".join(lines)


def as_diff(name: str, old: str, new: str) -> str:
    """A patch that `git apply` and `patch -p0` take."""
    rows = difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), name, name)
    return "".join(
        row if row[-1] in "\r\n" else f"{row}\n\\ No newline at end of file\n" for row in rows
    )
