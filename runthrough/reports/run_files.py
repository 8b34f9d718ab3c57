"""`--report FILE` writes a run's report, and replaces no file except an earlier report."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from runthrough.errors import UsageError
from runthrough.pages.files import write_text
from runthrough.reports.run_formats import JUNIT_SUITE, as_json, as_junit
from runthrough.run.results import RouteResult

_FORMATS = {".json": as_json, ".xml": as_junit}


def why_not_writable(path: Path) -> str | None:
    """Refuses a slip such as `--report package.json` before the run starts."""
    if path.suffix.lower() not in _FORMATS:
        return "the name must end in .json or .xml"
    try:
        if not path.exists() or (path.is_file() and _is_report(path.read_bytes())):
            return None
    except OSError as error:
        return error.strerror
    return "it exists, and is not a report of `runthrough run`; remove it, or choose another name"


def write_report(path: Path, routes: Sequence[RouteResult], required: Collection[str]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    write_text(path, _FORMATS[path.suffix.lower()](routes, required), "utf-8")


def _is_report(content: bytes) -> bool:
    """An empty file, such as `mktemp` makes, counts as a report too."""
    with suppress(ValueError, TypeError, RecursionError):
        return {"findings", "routes"} <= set(json.loads(content))
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        return [suite.get("name") for suite in ElementTree.fromstring(content)] == [JUNIT_SUITE]
    return not content.strip()
