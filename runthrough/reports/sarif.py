"""Code scanning services read findings as SARIF 2.1.0."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from runthrough.check.rules import RULES
from runthrough.findings import Finding, Unanswered
from runthrough.pages.spans import Span


def sarif_log(findings: Sequence[Finding], not_asked: Sequence[Unanswered] = ()) -> dict[str, Any]:
    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": " ".join(rule.explanation.split())},
            "defaultConfiguration": {"level": rule.severity.value},
            "properties": {"tags": [rule.group]},
        }
        for rule in RULES.values()
    ]
    results = [_result(finding) for finding in findings]
    tool = {"driver": {"name": "runthrough", "rules": rules}}
    run: dict[str, Any] = {"tool": tool, "columnKind": "unicodeCodePoints", "results": results}
    if not_asked:
        notes = [_notification(each) for each in not_asked]
        run["invocations"] = [{"executionSuccessful": True, "toolExecutionNotifications": notes}]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


def _result(finding: Finding) -> dict[str, Any]:
    text = f"{finding.message}. Fix: {finding.fix}" if finding.fix else finding.message
    related = enumerate(finding.related, start=1)
    return {
        "ruleId": finding.rule,
        "level": finding.severity.value,
        "message": _message(text),
        "locations": [_location(finding, finding.span)],
        "relatedLocations": [{"id": n, **_location(finding, span)} for n, span in related],
    }


def _notification(not_asked: Unanswered) -> dict[str, Any]:
    return {
        "level": "note",
        "message": _message(f"not asked: {not_asked.subject}: {not_asked.reason}"),
        "locations": [_place(not_asked.path, {"startLine": not_asked.line})],
    }


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, square brackets make a link, and braces a placeholder."""
    escapes = {"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}


def _location(finding: Finding, span: Span) -> dict[str, Any]:
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), span, strict=False))
    return _place(finding.file_of(span), region)


def _place(path: str, region: dict[str, Any]) -> dict[str, Any]:
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="replace")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
