"""Runs a route in a sandbox of its own, and passes on what is heard from there."""

import json
import pickle
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from runthrough.errors import UsageError
from runthrough.pages import Page, Route, Shell
from runthrough.programs.description import Catalog
from runthrough.running.availability import why_no_shell
from runthrough.running.options import STAND_IN_TIMEOUT_SECONDS, Options, Progress
from runthrough.running.records import block_from_record, from_record
from runthrough.running.results import Failure, RouteResult, Status, worst_of
from runthrough.running.wine.prefix import cached_template
from runthrough.simulation.analysis import analyse_page
from runthrough.standins import limits, sandbox
from runthrough.standins.sandbox_setup import python_running
from runthrough.walkthrough.tutorials import around


def require_sandbox() -> None:
    if reason := sandbox.why_unavailable():
        raise UsageError(f"stand-ins run only in a sandbox, and {reason}")


def run_with_stand_ins(
    page: Page,
    route: Route,
    catalog: Catalog,
    options: Options | None = None,
    progress: Progress | None = None,
) -> RouteResult:
    require_sandbox()
    options, progress = options or Options(STAND_IN_TIMEOUT_SECONDS), progress or Progress()
    options = replace(options, catalog=catalog, on_host=True, around=options.around or around(page))
    if route.taken is None:
        routes = analyse_page(page, catalog).routes_within(route)
        return worst_of(
            run_with_stand_ins(page, each, catalog, options, progress) for each in routes
        )
    if Shell.CMD in route.shells and not why_no_shell(route):
        with suppress(OSError):  # the route meets the same error, and reports it
            cached_template()
    kept = Path(tempfile.mkdtemp(prefix="runthrough-kept-")).resolve() if options.keep else None
    command = [
        *sandbox.command(_copied_folders(page), kept),
        *python_running("runthrough.standins.inside"),
    ]
    # Pickles go in, and only JSON comes out: nothing in the sandbox is trusted.
    order = pickle.dumps((page, route, options, Path.cwd()))
    result = RouteResult(str(page.path), route.name, [], alternatives=route.alternatives)
    progress.route_started(result)
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
        stdin.write(order)
        stdin.seek(0)
        with subprocess.Popen(
            command,
            env=sandbox.environment(kept),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
        ) as process:
            try:
                assert process.stdout
                with limits.enforced(process.pid) as excess:
                    heard = _relay(process.stdout, progress)
            finally:
                process.kill()  # and with it every process in the sandbox
        stderr.seek(0)
        last_words = options.secrets.mask(stderr.read().decode(errors="replace"))
        result = heard or _lost(result, excess.message, last_words)
    progress.route_finished(result)
    return result


def _copied_folders(page: Page) -> list[Path]:
    names = (directive.argument for directive in page.directives if directive.name == "copy")
    folders = ((page.path.parent / name).resolve() for name in names)
    # A page must not be able to ask for the host's sockets, which are outside any checkout.
    tops = [Path.cwd().resolve(), page.path.resolve().parent]
    return [
        folder
        for folder in folders
        if folder.is_dir() and any(map(folder.is_relative_to, tops)) and not _has_socket(folder)
    ]


def _has_socket(folder: Path) -> bool:
    return any(path.is_socket() for path in folder.rglob("*"))


def _relay(rows: Iterable[bytes], progress: Progress) -> RouteResult | None:
    for row in rows:
        event: list[Any] = json.loads(row)
        match event:
            case ["started", block]:
                progress.block_started(block_from_record(block))
            case ["running", latest_output]:
                progress.block_running(latest_output)
            case ["finished", block]:
                progress.block_finished(block_from_record(block))
            case ["kept", folder]:
                progress.hold(Path(folder), [])
            case ["result", route]:
                return from_record(route)
    return None


def _lost(result: RouteResult, excess: str, last_words: str) -> RouteResult:
    message = excess or "the runner in the sandbox ended before the route did"
    result.failure = Failure("runner", 1, message, output=last_words)
    result.status, result.reason = Status.FAILED, message
    return result
