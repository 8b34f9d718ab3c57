"""On GitHub Actions, findings become annotations and a table in the step's summary."""

import os
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from runthrough.errors import UsageError
from runthrough.findings import Finding, Severity
from runthrough.reports.text import counted, printable

# GitHub drops a step's summary that is over 1 MiB, and the Action writes two tables in one step.
_MAX_TABLE_BYTES = 450_000


def annotation(finding: Finding) -> str:
    message = printable(finding.message)
    if finding.span.cell:
        message = f"{finding.span.name}: {message}"
    if finding.fix:
        message += f"\nFix: {printable(finding.fix)}"
    file, title = _escape_property(finding.path), _escape_property(finding.rule)
    place = f"file={file},line={_line_in_file(finding)},title={title}"
    return f"::{finding.severity} {place}::{_escape_data(message)}"


def notice(title: str, lines: Iterable[str]) -> str:
    """GitHub shows only ten notices for a step, so one holds all the lines."""
    return f"::notice title={_escape_property(title)}::" + _escape_data("\n".join(lines))


def write_step_summary(title: str, findings: Sequence[Finding], summary: str) -> None:
    """Lists every finding, since GitHub keeps only ten annotations of each severity.

    It is all HTML with no blank line, so that no user's text is read as Markdown.
    """
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    parts = [f"<h3>{title}</h3>", *(f"<p>{_code(line)}</p>" for line in summary.splitlines())]
    if findings:
        parts += _table(findings)
    try:
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.write("\n" + "\n".join(parts) + "\n\n")
    except OSError as error:
        raise UsageError(f"cannot write the step summary {path}: {error.strerror}") from error


def _table(findings: Sequence[Finding]) -> list[str]:
    rows = []
    size = 0
    for finding in sorted(findings, key=lambda each: each.severity is not Severity.ERROR):
        row = _row(finding)
        size += len(row.encode(errors="replace"))
        if size > _MAX_TABLE_BYTES:
            break
        rows.append(row)
    heading = "<tr><th>Place</th><th>Severity</th><th>Rule</th><th>Message</th></tr>"
    parts = ["<table>", heading, *rows, "</table>"]
    if left_out := len(findings) - len(rows):
        parts.append(f"<p>The step's log has {counted(left_out, 'more finding')}.</p>")
    return parts


def _row(finding: Finding) -> str:
    place = _code(finding.span.after(finding.path))
    if url := _url_of(finding):
        place = f'<a href="{escape(url)}">{place}</a>'
    message = _code(finding.message)
    if finding.fix:
        message += f"<br>Fix: {_code(finding.fix)}"
    cells = (place, finding.severity, _code(finding.rule), message)
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _url_of(finding: Finding) -> str | None:
    names = ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_SHA", "GITHUB_WORKSPACE")
    server, repository, commit, workspace = (os.environ.get(name, "") for name in names)
    file, root = Path(finding.path).resolve(), Path(workspace).resolve()
    if not (server and repository and commit and file.is_relative_to(root)):
        return None
    path = quote(file.relative_to(root).as_posix(), errors="replace")
    return f"{server}/{repository}/blob/{commit}/{path}?plain=1#L{_line_in_file(finding)}"


def _line_in_file(finding: Finding) -> int:
    return (finding.span.file_line or 1) if finding.span.cell else finding.line


def _code(text: str) -> str:
    """GitHub makes no link, mention or emoji out of code."""
    return f"<code>{escape(printable(text))}</code>"


def _escape_data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")
