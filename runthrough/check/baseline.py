"""A file of accepted findings, so that a team can check new work before mending the old.

An entry holds the text of its line and not the number, so it outlives edits elsewhere on the page.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from runthrough.check.checking import Checked
from runthrough.errors import UsageError
from runthrough.findings import Finding
from runthrough.pages.files import read_text, write_text
from runthrough.pages.model import Page


class Entry(NamedTuple):
    path: str  # from the baseline's folder
    rule: str
    severity: str
    text: str


class Baseline:
    def __init__(self, path: Path, entries: Iterable[Entry] = ()) -> None:
        self.path = path
        self.entries = Counter(entries)

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        if not path.exists():
            raise UsageError(f"{path}: no such baseline; make it with --write-baseline")
        try:
            document = json.loads(read_text(path)[0].removeprefix("\ufeff"))
            if {"summary", "routes"} & set(document):
                raise ValueError("a report has `findings` too")
            return cls(path, [Entry(*map(str, Entry(**each))) for each in document["findings"]])
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise UsageError(f"{path}: not a baseline that --write-baseline made") from error

    def new_findings(self, checked: Checked) -> list[Finding]:
        """Each entry excuses one finding."""
        unused, new = self.entries.copy(), []
        for finding in checked.findings:
            entry = self._entry(checked.page, finding)
            # What was accepted as an error is still accepted as a warning.
            entry = entry if unused[entry] > 0 else entry._replace(severity="error")
            if unused[entry] > 0:
                unused[entry] -= 1
            else:
                new.append(finding)
        return new

    def record(self, results: Iterable[Checked]) -> None:
        """Replaces the entries of these pages, keeps those of others, and saves the file."""
        results = list(results)
        renewed = {self._name(checked.page) for checked in results}
        kept = [
            entry
            for entry in self.entries.elements()
            if entry.path not in renewed and (self.path.parent / entry.path).exists()
        ]
        new = [self._entry(c.page, finding) for c in results for finding in c.findings]
        # A run that could not ask the hub or a program cannot tell that their findings are gone.
        unsettled = {(self._name(c.page), rule) for c in results for rule in c.unsettled}
        open_entries = Counter(e for e in self.entries.elements() if (e.path, e.rule) in unsettled)
        self.entries = Counter(sorted([*kept, *(Counter(new) | open_entries).elements()]))
        records = [entry._asdict() for entry in self.entries.elements()]
        self._save(records)

    def _save(self, records: list[dict[str, str]]) -> None:
        """The file keeps its encoding, its line endings, and any keys that someone has added."""
        old, encoding = read_text(self.path) if self.path.exists() else ("{}", "utf-8")
        mark = "\ufeff" if old.startswith("\ufeff") else ""
        text = json.dumps(json.loads(old.removeprefix(mark)) | {"findings": records}, indent=2)
        ending = "\r\n" if "\r\n" in old else "\n"
        write_text(self.path, mark + text.replace("\n", ending) + ending, encoding)

    def _name(self, page: Page) -> str:
        return Path(os.path.relpath(page.path.resolve(), self.path.resolve().parent)).as_posix()

    def _entry(self, page: Page, finding: Finding) -> Entry:
        text = " ".join(page.lines[finding.page_line - 1].split())
        return Entry(self._name(page), finding.rule, finding.severity.value, text)
