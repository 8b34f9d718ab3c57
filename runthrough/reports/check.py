"""The report of `runthrough check`, in each format."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from runthrough.check.checking import NOT_UNDERSTOOD, SKIPPED, UNDERSTOOD, Checked
from runthrough.findings import Finding, NotAsked, Severity
from runthrough.pages.search import describe_passed_over
from runthrough.reports.cells import in_cells, in_file
from runthrough.reports.data import finding_record
from runthrough.reports.github import annotation, notice
from runthrough.reports.junit import junit_report
from runthrough.reports.sarif import sarif_log
from runthrough.reports.terminal import not_asked_lines, printable, render_finding, wants_colour


class RuleCount(NamedTuple):
    rule: str
    errors: int
    warnings: int
    fixable: int


@dataclass(slots=True)
class Report:
    results: list[Checked] = field(default_factory=list)
    accepted: int = 0  # findings that a baseline holds
    excluded: int = 0  # pages
    unreadable: int = 0
    passed_over: list[Path] = field(default_factory=list)  # in formats that are not read
    has_statistics: bool = False

    @property
    def findings(self) -> list[Finding]:
        return [finding for checked in self.results for finding in checked.findings]

    @property
    def findings_in_files(self) -> list[Finding]:
        return [in_file(finding, c.page) for c in self.results for finding in c.findings]

    @property
    def not_asked(self) -> list[NotAsked]:
        return [each for checked in self.results for each in checked.not_asked]

    @property
    def asked(self) -> int:
        return sum(checked.asked for checked in self.results)

    def statistics(self) -> list[RuleCount]:
        """The commonest rule first."""
        kinds = Counter((f.rule, f.severity, bool(f.edits)) for f in self.findings)
        counts = (
            RuleCount(
                rule,
                errors=kinds[rule, Severity.ERROR, False] + kinds[rule, Severity.ERROR, True],
                warnings=kinds[rule, Severity.WARNING, False] + kinds[rule, Severity.WARNING, True],
                fixable=sum(kinds[rule, severity, True] for severity in Severity),
            )
            for rule in {rule for rule, _, _ in kinds}
        )
        return sorted(counts, key=lambda each: (-each.errors - each.warnings, each.rule))

    @property
    def fixed(self) -> int:
        return sum(checked.fixed for checked in self.results)

    def counts(self) -> dict[str, int]:
        severities = Counter(finding.severity for finding in self.findings)
        blocks = {
            f"blocks_{verdict}": sum(checked.blocks[verdict] for checked in self.results)
            for verdict in (UNDERSTOOD, NOT_UNDERSTOOD, SKIPPED)
        }
        return {
            "pages": len(self.results),
            "pages_excluded": self.excluded,
            "pages_unreadable": self.unreadable,
            "pages_passed_over": len(self.passed_over),
            "errors": severities[Severity.ERROR],
            "warnings": severities[Severity.WARNING],
            "fixed": self.fixed,
            "in_baseline": self.accepted,
            **blocks,
        }

    def summary(self) -> str:
        counts, others = self.counts(), len(self.passed_over)
        suffixes = printable(describe_passed_over(self.passed_over))
        remarks = [
            (self.fixed, "fixed"),
            (self.accepted, "in the baseline"),
            (len({each.subject for each in self.not_asked}), "not asked"),
            (self.excluded, f"{_plural(self.excluded, 'page')} excluded"),
            (self.unreadable, f"{_plural(self.unreadable, 'page')} not readable"),
            (others, f"{_plural(others, 'file')} passed over ({suffixes})"),
        ]
        pages, errors, warnings = (
            f"{counts[noun + 's']} {_plural(counts[noun + 's'], noun)}"
            for noun in ("page", "error", "warning")
        )
        extra = "".join(f", {count} {remark}" for count, remark in remarks if count)
        blocks = ", ".join(
            f"{counts['blocks_' + verdict]} {verdict.replace('_', ' ')}"
            for verdict in (UNDERSTOOD, NOT_UNDERSTOOD, SKIPPED)
        )
        summary = f"{pages}: {errors}, {warnings}{extra}. Blocks: {blocks}."
        if self.asked:
            summary += f" Commands judged by their programs: {self.asked}."
        return "\n".join([*not_asked_lines(self.not_asked), summary])


def _plural(count: int, noun: str) -> str:
    return noun if count == 1 else f"{noun}s"


def _terminal(report: Report) -> str:
    if report.has_statistics:
        table = [RuleCount._fields, *report.statistics()] if report.findings else []
        rows = [f"{row[0]:26}{row[1]:>7}{row[2]:>10}{row[3]:>9}\n" for row in table]
        return "".join(rows) + "\n" * bool(rows) + report.summary()
    colour = wants_colour()
    rendered = [render_finding(f, c.page, colour) for c in report.results for f in c.findings]
    return "\n\n".join([*rendered, report.summary()])


def _json(report: Report) -> str:
    records = [finding_record(in_cells(f, c.page)) for c in report.results for f in c.findings]
    document: dict[str, object] = {"findings": records, "summary": report.counts()}
    if report.asked:
        document["commands_asked"] = report.asked
    if report.not_asked:
        document["not_asked"] = [each._asdict() for each in report.not_asked]
    if report.has_statistics:
        document["statistics"] = [each._asdict() for each in report.statistics()]
    return json.dumps(document, indent=2)


def _github(report: Report) -> str:
    notices = [notice(report.not_asked)] if report.not_asked else []
    return "\n".join([*map(annotation, report.findings_in_files), *notices, report.summary()])


def _sarif(report: Report) -> str:
    return json.dumps(sarif_log(report.findings_in_files, report.not_asked), indent=2)


FORMATS: dict[str, Callable[[Report], str]] = {
    "terminal": _terminal,
    "json": _json,
    "junit": lambda report: junit_report(report.results),
    "github": _github,
    "sarif": _sarif,
}
