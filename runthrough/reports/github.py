"""Findings as GitHub Actions annotations."""

from runthrough.findings import Finding, NotAsked
from runthrough.reports.terminal import not_asked_lines, printable


def annotation(finding: Finding) -> str:
    message, line = printable(finding.message), finding.line
    if finding.span.cell:
        message, line = f"{finding.span.name}: {message}", finding.span.file_line or 1
    if finding.fix:
        message += f"\nFix: {printable(finding.fix)}"
    place = f"file={_property(finding.path)},line={line},title={_property(finding.rule)}"
    return f"::{finding.severity} {place}::{_data(message)}"


def notice(not_asked: list[NotAsked]) -> str:
    """GitHub shows only ten notices for a step, so one holds them all."""
    return "::notice title=not asked::" + _data("\n".join(not_asked_lines(not_asked)))


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
