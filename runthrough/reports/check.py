"""This is what `runthrough check` found, with its counts."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from runthrough.check.checking import NOT_UNDERSTOOD, SKIPPED, UNDERSTOOD, Checked
from runthrough.findings import Finding, Severity, Unanswered
from runthrough.pages.search import describe_passed_over
from runthrough.reports.text import counted, printable

_BLOCK_KINDS = (UNDERSTOOD, NOT_UNDERSTOOD, SKIPPED)


class RuleCount(NamedTuple):
    rule: str
    errors: int
    warnings: int
    fixable: int


@dataclass(slots=True)
class CheckReport:
    results: list[Checked] = field(default_factory=list)
    in_baseline: int = 0
    pages_excluded: int = 0
    pages_unreadable: int = 0
    passed_over: list[Path] = field(default_factory=list)  # These are in formats that are not read.
    has_statistics: bool = False

    @property
    def findings(self) -> list[Finding]:
        return [finding for checked in self.results for finding in checked.findings]

    @property
    def not_asked(self) -> list[Unanswered]:
        return [each for checked in self.results for each in checked.not_asked]

    @property
    def commands_asked(self) -> int:
        return sum(checked.asked for checked in self.results)

    @property
    def fixed(self) -> int:
        return sum(checked.fixed for checked in self.results)

    def statistics(self) -> list[RuleCount]:
        """The commonest rule comes first."""
        findings = self.findings
        errors = Counter(each.rule for each in findings if each.severity is Severity.ERROR)
        fixable = Counter(each.rule for each in findings if each.edits)
        totals = Counter(sorted(each.rule for each in findings))
        return [
            RuleCount(rule, errors[rule], total - errors[rule], fixable[rule])
            for rule, total in totals.most_common()
        ]

    def counts(self) -> dict[str, int]:
        severities = Counter(finding.severity for finding in self.findings)
        return {
            "pages": len(self.results),
            "pages_excluded": self.pages_excluded,
            "pages_unreadable": self.pages_unreadable,
            "pages_passed_over": len(self.passed_over),
            "errors": severities[Severity.ERROR],
            "warnings": severities[Severity.WARNING],
            "fixed": self.fixed,
            "in_baseline": self.in_baseline,
            **{f"blocks_{kind}": self._count_blocks(kind) for kind in _BLOCK_KINDS},
        }

    def summary(self) -> str:
        counts = self.counts()
        found = [counted(counts["errors"], "error"), counted(counts["warnings"], "warning")]
        blocks = (f"{self._count_blocks(kind)} {kind.replace('_', ' ')}" for kind in _BLOCK_KINDS)
        summary = (
            f"{counted(counts['pages'], 'page')}: {', '.join(found + self._remarks())}. "
            f"Blocks: {', '.join(blocks)}."
        )
        if self.commands_asked:
            summary += f" Commands judged by their programs: {self.commands_asked}."
        return summary

    def _remarks(self) -> list[str]:
        not_asked = len({each.subject for each in self.not_asked})
        files = len(self.passed_over)
        suffixes = printable(describe_passed_over(self.passed_over))
        remarks = [
            (self.fixed, f"{self.fixed} fixed"),
            (self.in_baseline, f"{self.in_baseline} in the baseline"),
            (not_asked, f"{not_asked} not asked"),
            (self.pages_excluded, f"{counted(self.pages_excluded, 'page')} excluded"),
            (self.pages_unreadable, f"{counted(self.pages_unreadable, 'page')} not readable"),
            (files, f"{counted(files, 'file')} passed over ({suffixes})"),
        ]
        return [remark for count, remark in remarks if count]

    def _count_blocks(self, kind: str) -> int:
        return sum(checked.blocks[kind] for checked in self.results)
