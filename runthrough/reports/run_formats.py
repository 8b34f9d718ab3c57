"""Programs read a run's report as JSON, as JUnit XML, or as GitHub's annotations."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from runthrough.findings import Finding, Severity
from runthrough.reports.finding_json import finding_record
from runthrough.reports.github import annotation
from runthrough.reports.junit import Case, junit_xml
from runthrough.reports.run_text import (
    advice_on,
    describe_failures,
    describe_stand_ins,
    notes_on,
    title_of,
)
from runthrough.run.records import FORMAT_VERSION, to_record
from runthrough.run.results import RouteResult, Status

JUNIT_SUITE = "runthrough run"


def findings_of(routes: Sequence[RouteResult], required: Collection[str]) -> list[Finding]:
    """Returns the routes' own findings, and one for each route that this machine could not run."""
    findings = []
    for route in routes:
        findings += route.warnings
        for each in route.failures:
            error = route.finding(each.line, each.rule, each.message, each.related_lines)
            findings.append(replace(error, fix=advice_on(each)))
        if route.is_prevented:
            severity = Severity.ERROR if route.failed_or_missing(required) else Severity.WARNING
            message = f"the {route.title} route was not run: {route.reason}"
            findings.append(route.finding(1, "not-run", message, severity=severity))
    return findings


def as_json(routes: Sequence[RouteResult], required: Collection[str]) -> str:
    document = {
        "format_version": FORMAT_VERSION,
        "findings": [finding_record(finding) for finding in findings_of(routes, required)],
        "routes": [to_record(route) for route in routes],
    }
    return json.dumps(document, indent=2) + "\n"


def as_annotations(routes: Sequence[RouteResult], required: Collection[str]) -> str:
    return "".join(annotation(finding) + "\n" for finding in findings_of(routes, required))


def as_junit(routes: Sequence[RouteResult], required: Collection[str]) -> str:
    """Each route is a test case, and each skipped block is a skipped one."""
    cases = []
    for route in routes:
        cases += [_route_case(route, required), *_skipped_block_cases(route)]
    return junit_xml(JUNIT_SUITE, cases) + "\n"


def _route_case(route: RouteResult, required: Collection[str]) -> Case:
    case = Case(route.path, route.path, route.title, route.seconds)
    if route.failed_or_missing(required):
        rule = route.failure.rule if route.failure else "not-run"
        case.fail(rule, route.reason, describe_failures(route))
    elif route.status is Status.NOT_RUN:
        case.skip(route.reason)
    if route.ran_with:
        case.note("\n".join(_how_it_ran(route)))
    return case


def _how_it_ran(route: RouteResult) -> Iterator[str]:
    yield f"Ran with {route.where}"
    yield from describe_stand_ins(route)
    for block in route.blocks:
        yield f"{block.status:<7}  {title_of(route, block)}"
        yield from (f"    {note}" for note in notes_on(block))


def _skipped_block_cases(route: RouteResult) -> Iterator[Case]:
    for block in route.blocks:
        if block.status is Status.SKIPPED:
            name = f"{route.title}: {title_of(route, block)}"
            case = Case(block.page or route.path, route.path, name)
            case.skip("; ".join(notes_on(block)))
            yield case
