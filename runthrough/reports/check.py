"""The report of `runthrough check`, in each format."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from runthrough.checking import NOT_UNDERSTOOD, SKIPPED, UNDERSTOOD, Checked
from runthrough.findings import Finding, Severity
from runthrough.reports.data import finding_record
from runthrough.reports.github import annotation
from runthrough.reports.junit import junit_report
from runthrough.reports.sarif import sarif_log
from runthrough.reports.terminal import render_finding, wants_colour


@dataclass(slots=True)
class Report:
    results: list[Checked] = field(default_factory=list)
    accepted: int = 0  # findings that a baseline holds
    excluded: int = 0  # pages
    unreadable: int = 0

    @property
    def findings(self) -> list[Finding]:
        return [finding for checked in self.results for finding in checked.findings]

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
            "errors": severities[Severity.ERROR],
            "warnings": severities[Severity.WARNING],
            "fixed": self.fixed,
            "in_baseline": self.accepted,
            **blocks,
        }

    def summary(self) -> str:
        counts = self.counts()
        remarks = [
            (self.fixed, "fixed"),
            (self.accepted, "in the baseline"),
            (self.excluded, f"{_plural(self.excluded, 'page')} excluded"),
            (self.unreadable, f"{_plural(self.unreadable, 'page')} not readable"),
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
        return f"{pages}: {errors}, {warnings}{extra}. Blocks: {blocks}."


def _plural(count: int, noun: str) -> str:
    return noun if count == 1 else f"{noun}s"


def _terminal(report: Report) -> str:
    colour = wants_colour()
    rendered = [render_finding(f, c.page, colour) for c in report.results for f in c.findings]
    return "\n\n".join([*rendered, report.summary()])


def _json(report: Report) -> str:
    records = [finding_record(finding) for finding in report.findings]
    return json.dumps({"findings": records, "summary": report.counts()}, indent=2)


FORMATS: dict[str, Callable[[Report], str]] = {
    "terminal": _terminal,
    "json": _json,
    "junit": lambda report: junit_report(report.results),
    "github": lambda report: "\n".join([*map(annotation, report.findings), report.summary()]),
    "sarif": lambda report: json.dumps(sarif_log(report.findings), indent=2),
}
