"""Applies the edits of `--fix`, and leaves every other byte of the file alone."""

import difflib
import os
from collections.abc import Callable, Iterable
from dataclasses import replace

from runthrough.check.checking import Checked
from runthrough.findings import Edit, Finding, new_findings
from runthrough.pages.editing import changed_text
from runthrough.pages.files import split_rows
from runthrough.pages.model import Page

ROUNDS = 5  # one fix can uncover the next
MOST_TRIED_ALONE = 20  # each costs a check of the page

Check = Callable[[str], Checked]


def fix(text: str, check: Check) -> tuple[str, Checked]:
    """Returns the fixed text, and what `check` says of it. No fix may bring a new finding."""
    checked = check(text)
    if fixed := _try_fixes(checked, check, _fixable(checked)):
        return fixed.page.text, fixed
    # Going from the end, no fix moves the place of another.
    for finding in _fixable(checked)[::-1][:MOST_TRIED_ALONE]:
        if finding in checked.findings:
            checked = fix_one(checked, finding, check) or checked
    checked.findings = [replace(finding, edits=()) for finding in checked.findings]
    return checked.page.text, checked


def fix_one(checked: Checked, finding: Finding, check: Check) -> Checked | None:
    return _try_fixes(checked, check, [finding])


def _try_fixes(before: Checked, check: Check, chosen: list[Finding]) -> Checked | None:
    after, fixed, uncovered = before, before.fixed, []
    for _ in range(ROUNDS):
        if not chosen:
            break
        edits = [edit for finding in chosen for edit in finding.edits]
        after, fixed = check(apply_edits(after.page, edits)), fixed + len(edits)
        uncovered = new_findings(before.findings, after.findings)
        chosen = [finding for finding in uncovered if finding.edits]
    is_better = not uncovered and len(after.findings) < len(before.findings)
    return replace(after, fixed=fixed) if is_better else None


def _fixable(checked: Checked) -> list[Finding]:
    return [finding for finding in checked.findings if finding.edits]


def apply_edits(page: Page, edits: Iterable[Edit]) -> str:
    """Each edit lies on one line. Of two that overlap, the later one is applied."""
    changes: dict[int, list[str]] = {}
    limit = (len(page.lines) + 1, 0)
    for span, new, _ in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        if (span.line, span.end_column) <= limit:
            (line,), limit = changes.get(span.line, [page.lines[span.line - 1]]), span[:2]
            changes[span.line] = [line[: span.column - 1] + new + line[span.end_column - 1 :]]
    return changed_text(page, changes)


def as_diff(name: str, old: str, new: str, encoding: str) -> bytes:
    """Returns a patch for `git apply` or `patch -p0`, so its lines have the page's own bytes."""
    if encoding.startswith(("utf_16", "utf_32")):  # binary to both tools: this one is for reading
        encoding = "utf-8"
    before, after = ([row.encode(encoding) for row in split_rows(text)] for text in (old, new))
    label = os.fsencode(name) + b"\t" * (" " in name)  # `patch` would end the name at a space
    rows = difflib.diff_bytes(difflib.unified_diff, before, after, label, label)
    return b"".join(
        row if row[-1] in b"\r\n" else row + b"\n\\ No newline at end of file\n" for row in rows
    )
