"""A route's result as plain data, and back."""

from dataclasses import asdict
from typing import Any

from runthrough.pages.spans import Span
from runthrough.run.results import (
    BlockResult,
    Failure,
    Override,
    RouteResult,
    Speculation,
    Status,
)


def to_record(route: RouteResult) -> dict[str, Any]:
    return {
        "path": route.path,
        "route": route.route,
        "alternatives": route.alternatives,
        "status": route.status,
        "reason": route.reason,
        "prevented": route.is_prevented,
        "ran_with": route.ran_with,
        "sandboxed": route.is_sandboxed,
        "stand_ins": route.stand_ins,
        "overrides": [asdict(override) for override in route.overrides],
        "seconds": round(route.seconds, 3),
        "blocks": [asdict(block) | {"seconds": round(block.seconds, 3)} for block in route.blocks],
        "speculation": [asdict(reading) for reading in route.speculation],
        "warnings": [
            {"line": w.span.page_line or w.line, "rule": w.rule, "message": w.message}
            for w in route.warnings
        ],
        "failure": asdict(route.failure) if route.failure else None,
        "spans": [
            span if span.cell else span[:4]
            for found in route.findings
            for span in (found.span, *found.related)
        ],
    }


def from_record(record: dict[str, Any]) -> RouteResult:
    path, name, failure = record["path"], record["route"], record["failure"]
    route = RouteResult(
        path,
        name,
        list(map(_block_from_record, record["blocks"])),
        Status(record["status"]),
        record["reason"],
        record["prevented"],
        record["ran_with"],
        float(record["seconds"]),
        [Failure(**failure | {"related_lines": tuple(failure["related_lines"])})]
        if failure
        else [],
        speculation=[Speculation(**reading) for reading in record["speculation"]],
        is_sandboxed=record.get("sandboxed", False),
        stand_ins=list(record["stand_ins"]),
        overrides=[Override(**override) for override in record.get("overrides", ())],
        alternatives=list(record.get("alternatives", ())),
        spans={span.page_line: span for span in (Span(*each) for each in record.get("spans", ()))},
    )
    for warning in record["warnings"]:
        route.warn(**warning)
    return route


def _block_from_record(record: dict[str, Any]) -> BlockResult:
    block = BlockResult(**record)
    block.status = Status(block.status)
    return block
