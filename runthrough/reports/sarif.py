"""Findings as SARIF 2.1.0, which code scanning services read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from runthrough.findings import Finding
from runthrough.pages.spans import Span
from runthrough.rules import RULES


def sarif_log(findings: Sequence[Finding]) -> dict[str, Any]:
    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": " ".join(rule.explanation.split())},
            "properties": {"tags": [rule.group]},
        }
        for rule in RULES.values()
    ]
    results = [_result(finding) for finding in findings]
    tool = {"driver": {"name": "runthrough", "rules": rules}}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "columnKind": "unicodeCodePoints", "results": results}],
    }


def _result(finding: Finding) -> dict[str, Any]:
    text = f"{finding.message}. Fix: {finding.fix}" if finding.fix else finding.message
    related = enumerate(finding.related, start=1)
    # In a SARIF message, square brackets make a link, and braces a placeholder.
    escapes = {"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {
        "ruleId": finding.rule,
        "level": finding.severity.value,
        "message": {"text": text.translate(str.maketrans(escapes))},
        "locations": [_location(finding, finding.span)],
        "relatedLocations": [{"id": n, **_location(finding, span)} for n, span in related],
    }


def _location(finding: Finding, span: Span) -> dict[str, Any]:
    path = finding.file_of(span)
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), span, strict=False))
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="replace")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
