"""Keeps a file of accepted findings, so that a team can check new work before it fixes the old.

An entry holds the text of its line and not the number, so it outlives edits elsewhere on the page.
It holds no message, so it also outlives a change of wording.
"""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from runthrough.check.checking import Checked
from runthrough.check.rules import covered_by
from runthrough.errors import UsageError
from runthrough.findings import Finding
from runthrough.pages.files import read_text, write_text
from runthrough.pages.model import Page

# Version 1 had no such key, and gave each entry a `severity`, which now follows from its rule.
FORMAT_VERSION = 2


class Accepted(NamedTuple):
    path: str  # from the baseline's folder
    rule: str
    text: str


class Baseline:
    def __init__(self, path: Path, entries: Iterable[Accepted] = ()) -> None:
        self.path = path
        self.entries: dict[str, list[Accepted]] = defaultdict(list)  # by page
        for entry in entries:
            self.entries[entry.path].append(entry)

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        if not path.exists():
            raise UsageError(f"{path}: no such baseline; make it with --write-baseline")
        try:
            document = json.loads(read_text(path)[0].removeprefix("\ufeff"))
            if {"summary", "routes"} & set(document):
                raise ValueError("a report has `findings` too")
            if (version := document.get("format_version", 1)) > FORMAT_VERSION:
                raise UsageError(f"{path}: its format_version {version} needs a newer runthrough")
            records = document["findings"]
            return cls(
                path, [Accepted(*(str(r[key]) for key in Accepted._fields)) for r in records]
            )
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UsageError(f"{path}: not a baseline that --write-baseline made") from error

    def new_findings(self, checked: Checked) -> list[Finding]:
        """Each entry excuses one finding, of its own rule or of one that took over from that."""
        unused: dict[str, list[str]] = defaultdict(list)  # the rules accepted for each line's text
        for entry in self.entries.get(self._name(checked.page), ()):
            unused[entry.text].append(entry.rule)
        new = []
        for finding in checked.findings:
            accepted = unused[_text_at(checked.page, finding)]
            covering = [rule for rule in accepted if finding.rule in covered_by(rule)]
            if covering:
                accepted.remove(finding.rule if finding.rule in covering else covering[0])
            else:
                new.append(finding)
        return new

    def record(self, results: Iterable[Checked]) -> None:
        """Replaces the entries of these pages, keeps those of others, and saves the file."""
        for checked in results:
            page, name = checked.page, self._name(checked.page)
            new = Counter(Accepted(name, f.rule, _text_at(page, f)) for f in checked.findings)
            # A run that could not ask the hub or a program cannot tell that its findings are gone.
            unsettled = Counter(
                each for each in self.entries[name] if each.rule in checked.unsettled
            )
            self.entries[name] = list((new | unsettled).elements())
        present = (name for name in self.entries if (self.path.parent / name).exists())
        self._save(sorted(entry for name in present for entry in self.entries[name]))

    def _save(self, entries: list[Accepted]) -> None:
        """The file keeps its encoding, its line endings, and any keys that someone has added."""
        old, encoding = read_text(self.path) if self.path.exists() else ("{}", "utf-8")
        mark = "\ufeff" if old.startswith("\ufeff") else ""
        ours = {"format_version": FORMAT_VERSION, "findings": [each._asdict() for each in entries]}
        text = json.dumps(json.loads(old.removeprefix(mark)) | ours, indent=2)
        ending = "\r\n" if "\r\n" in old else "\n"
        write_text(self.path, mark + text.replace("\n", ending) + ending, encoding)

    def _name(self, page: Page) -> str:
        return Path(os.path.relpath(page.path.resolve(), self.path.resolve().parent)).as_posix()


def _text_at(page: Page, finding: Finding) -> str:
    return " ".join(page.lines[finding.page_line - 1].split())
