"""The JSON report stores each route's result in this form, and `merge` reads it back.

A field that was added after the first release has a default, so that every stored report opens.
"""

import json
from dataclasses import replace
from pathlib import Path

import msgspec

from runthrough.errors import UsageError
from runthrough.pages.spans import Span
from runthrough.run.results import (
    BlockResult,
    Failure,
    Override,
    RouteResult,
    Speculation,
    Status,
)

# Raise this when an earlier Runthrough would misread a report. A new field is no such change.
FORMAT_VERSION = 1


class WarningRecord(msgspec.Struct):
    line: int
    rule: str
    message: str


class RouteRecord(msgspec.Struct, kw_only=True):
    path: str
    route: str
    alternatives: list[str] = []
    status: Status
    reason: str
    prevented: bool
    ran_with: str
    sandboxed: bool = False
    stand_ins: list[str]
    overrides: list[Override] = []
    seconds: float
    blocks: list[BlockResult]
    speculation: list[Speculation]
    warnings: list[WarningRecord]
    failure: Failure | None  # This is the first of `failures`, and the first reports had no more.
    failures: list[Failure] = []
    spans: list[Span] = []


class _Header(msgspec.Struct):
    format_version: int = 1  # The first reports did not state it.


class _Report(msgspec.Struct):
    routes: list[RouteRecord]


def read_routes(path: Path) -> list[RouteResult]:
    try:
        document = json.loads(path.read_bytes())  # Unlike msgspec, it reads UTF-16 and a BOM.
        version = msgspec.convert(document, _Header).format_version
        if version > FORMAT_VERSION:
            raise UsageError(
                f"{path}: its format_version is {version}, and this Runthrough reads only up to "
                f"{FORMAT_VERSION}; upgrade Runthrough"
            )
        records = msgspec.convert(document, _Report).routes
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not a JSON report of `runthrough run`: {error}") from error
    return [_from_typed_record(record) for record in records]


def to_record(route: RouteResult) -> object:
    """Returns the result as plain data, which `json` can write."""
    places = [span for found in route.findings for span in (found.span, *found.related)]
    places += [route.place(block.line) for block in route.blocks if not block.page]
    record = RouteRecord(
        path=route.path,
        route=route.route,
        alternatives=route.alternatives,
        status=route.status,
        reason=route.reason,
        prevented=route.is_prevented,
        ran_with=route.ran_with,
        sandboxed=route.is_sandboxed,
        stand_ins=route.stand_ins,
        overrides=route.overrides,
        seconds=round(route.seconds, 3),
        blocks=[replace(block, seconds=round(block.seconds, 3)) for block in route.blocks],
        speculation=route.speculation,
        warnings=[WarningRecord(w.page_line, w.rule, w.message) for w in route.warnings],
        failure=route.failure,
        failures=route.failures,
        spans=places,
    )
    return msgspec.to_builtins(record)


def from_record(record: object) -> RouteResult:
    return _from_typed_record(msgspec.convert(record, RouteRecord))


def _from_typed_record(record: RouteRecord) -> RouteResult:
    route = RouteResult(
        path=record.path,
        route=record.route,
        alternatives=record.alternatives,
        status=record.status,
        reason=record.reason,
        is_prevented=record.prevented,
        ran_with=record.ran_with,
        is_sandboxed=record.sandboxed,
        stand_ins=record.stand_ins,
        overrides=record.overrides,
        seconds=record.seconds,
        blocks=record.blocks,
        speculation=record.speculation,
        failures=record.failures or ([record.failure] if record.failure else []),
        spans={span.page_line: span for span in record.spans},
    )
    for warning in record.warnings:
        route.warn(warning.line, warning.rule, warning.message)
    return route
