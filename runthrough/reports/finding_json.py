"""The JSON reports of `check` and `run` give a finding in this form."""

from typing import Any

from runthrough.findings import Finding
from runthrough.pages.spans import Span


def finding_record(finding: Finding) -> dict[str, Any]:
    return {
        "path": finding.path,
        "line": finding.line,
        **_extent(finding.span),
        "related_lines": list(finding.related_lines),
        "related": [
            {"path": finding.file_of(span), "line": span.line, **_extent(span)}
            for span in finding.related
        ],
        "rule": finding.rule,
        "severity": finding.severity.value,
        "message": finding.message,
        "routes": list(finding.routes),
        "fix": finding.fix or None,
    }


def _extent(span: Span) -> dict[str, int]:
    extent = {"column": span.column, "end_line": span.end_line, "end_column": span.end_column}
    return {**extent, "cell": span.cell} if span.cell else extent
