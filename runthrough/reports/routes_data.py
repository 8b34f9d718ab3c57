"""A run for machines: JSON, which can be read back, JUnit and GitHub annotations."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from xml.etree import ElementTree

from runthrough.findings import Finding, Severity
from runthrough.reports.data import finding_record
from runthrough.reports.github import annotation
from runthrough.reports.junit import xml_text
from runthrough.reports.routes_terminal import describe_failure, describe_stand_ins
from runthrough.run.records import from_record, to_record
from runthrough.run.results import RouteResult, Status

Routes = Sequence[RouteResult]

_SUITE = "runthrough run"


def findings_of(routes: Routes, required: Collection[str]) -> list[Finding]:
    findings = []
    for route in routes:
        findings += route.findings
        if route.is_prevented:
            severity = Severity.ERROR if route.failed_or_missing(required) else Severity.WARNING
            message = f"the {route.title} route was not run: {route.reason}"
            findings.append(route.finding(1, "not-run", message, severity=severity))
    return findings


def as_json(routes: Routes, required: Collection[str]) -> str:
    findings = [finding_record(finding) for finding in findings_of(routes, required)]
    return (
        json.dumps({"findings": findings, "routes": list(map(to_record, routes))}, indent=2) + "\n"
    )


def from_json(text: str | bytes) -> list[RouteResult]:
    return [from_record(record) for record in json.loads(text)["routes"]]


def is_report(content: bytes) -> bool:
    """Whether `as_json` or `as_junit` wrote it. An empty file, as `mktemp` makes, counts too."""
    with suppress(ValueError, TypeError, RecursionError):
        return {"findings", "routes"} <= set(json.loads(content))
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        return [suite.get("name") for suite in ElementTree.fromstring(content)] == [_SUITE]
    return not content.strip()


def as_github(routes: Routes, required: Collection[str]) -> str:
    return "".join(annotation(finding) + "\n" for finding in findings_of(routes, required))


def as_junit(routes: Routes, required: Collection[str]) -> str:
    failures = sum(route.failed_or_missing(required) for route in routes)
    passed = sum(route.status is Status.PASSED for route in routes)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=_SUITE,
        tests=str(len(routes)),
        failures=str(failures),
        errors="0",
        skipped=str(len(routes) - passed - failures),
        time=f"{sum(route.seconds for route in routes):.3f}",
    )
    for route in routes:
        path, seconds = xml_text(route.path), f"{route.seconds:.3f}"
        case = ElementTree.SubElement(
            suite, "testcase", classname=path, name=xml_text(route.title), file=path, time=seconds
        )
        if route.failed_or_missing(required):
            failure = ElementTree.SubElement(case, "failure", message=xml_text(route.reason))
            failure.text = xml_text(describe_failure(route))
        elif route.status is Status.NOT_RUN:
            ElementTree.SubElement(case, "skipped", message=xml_text(route.reason))
        if route.ran_with:
            lines = [f"Ran with {route.where}", *describe_stand_ins(route)]
            ElementTree.SubElement(case, "system-out").text = xml_text("\n".join(lines))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return document.decode() + "\n"
