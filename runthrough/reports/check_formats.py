"""Each function here prints the report of `runthrough check` in one format."""

import json
from collections.abc import Callable

from runthrough.findings import Finding, Severity
from runthrough.reports import github
from runthrough.reports.cells import in_cells, in_file
from runthrough.reports.check import CheckReport
from runthrough.reports.finding_json import finding_record
from runthrough.reports.sarif import sarif_log
from runthrough.reports.text import not_asked_lines

FORMAT_VERSION = 1


def _print_terminal(report: CheckReport) -> None:
    if report.findings:  # A clean check does not wait for rich to load.
        _print_findings(report)
    for line in not_asked_lines(report.not_asked):
        print(line)
    print(report.summary())


def _print_findings(report: CheckReport) -> None:
    from runthrough.reports.console import new_console, table
    from runthrough.reports.terminal import coloured_finding

    console = new_console()
    if report.has_statistics:
        rows = (count._asdict() for count in report.statistics())
        console.print(table([{key: str(value) for key, value in row.items()} for row in rows]))
        console.print()
        return
    for checked in report.results:
        for finding in checked.findings:
            console.print(coloured_finding(finding, checked.page), end="\n\n")


def _print_json(report: CheckReport) -> None:
    document: dict[str, object] = {
        "format_version": FORMAT_VERSION,
        "findings": [finding_record(finding) for finding in _findings_in_cells(report)],
        "summary": report.counts(),
    }
    if report.commands_asked:
        document["commands_asked"] = report.commands_asked
    if report.not_asked:
        document["not_asked"] = [each._asdict() for each in report.not_asked]
    if report.has_statistics:
        document["statistics"] = [each._asdict() for each in report.statistics()]
    print(json.dumps(document, indent=2))


def _print_junit(report: CheckReport) -> None:
    """Each page is a test case, which its errors fail."""
    from runthrough.reports.junit import Case, junit_xml
    from runthrough.reports.terminal import render_finding

    cases = []
    for checked in report.results:
        path = checked.page.path.as_posix()
        errors = [each for each in checked.findings if each.severity is Severity.ERROR]
        warnings = [each for each in checked.findings if each.severity is Severity.WARNING]
        case = Case(path, "check", path)
        if errors:
            details = "\n\n".join(render_finding(each, checked.page) for each in errors)
            case.fail(errors[0].rule, errors[0].message, details)
        case.note("\n\n".join(render_finding(each, checked.page) for each in warnings))
        cases.append(case)
        if checked.not_asked:
            case = Case(path, "check", f"{path}: not asked")
            case.skip("\n".join(not_asked_lines(checked.not_asked)))
            cases.append(case)
    print(junit_xml("runthrough check", cases))


def _print_github(report: CheckReport) -> None:
    findings = _findings_in_files(report)
    for finding in findings:
        print(github.annotation(finding))
    not_asked = list(not_asked_lines(report.not_asked))
    if not_asked:
        print(github.notice("not asked", not_asked))
    summary = "\n".join([*not_asked, report.summary()])
    print(summary)
    github.write_step_summary("runthrough check", findings, summary)


def _print_sarif(report: CheckReport) -> None:
    print(json.dumps(sarif_log(_findings_in_files(report), report.not_asked), indent=2))


def _findings_in_cells(report: CheckReport) -> list[Finding]:
    return [in_cells(found, each.page) for each in report.results for found in each.findings]


def _findings_in_files(report: CheckReport) -> list[Finding]:
    return [in_file(found, each.page) for each in report.results for found in each.findings]


PRINTERS: dict[str, Callable[[CheckReport], None]] = {
    "terminal": _print_terminal,
    "json": _print_json,
    "junit": _print_junit,
    "github": _print_github,
    "sarif": _print_sarif,
}
