"""Asking each server whether the drafter that the page teaches was loaded, and did any good."""

import http.client
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from runthrough.pages import Page
from runthrough.programs.catalog import Catalog
from runthrough.programs.program import Counters, Program
from runthrough.run.results import Failure, Speculation
from runthrough.run.servers import ports
from runthrough.run.servers.running import RunningServer


def read_counters(server: RunningServer, catalog: Catalog) -> Speculation | None:
    """Returns None if the server does not answer, or has no described program's metrics."""
    described = [each.counters for each in reversed(catalog.descriptions) if each.counters.drafted]
    for path in dict.fromkeys(counters.path for counters in described):
        try:
            status, text = ports.get(server.port, path)
        except (OSError, http.client.HTTPException):
            return None
        samples = _samples_in(text) if status == http.client.OK else []
        fitting = [
            counters
            for counters in described
            if counters.path == path
            and any(each.name.startswith(counters.prefix or counters.drafted) for each in samples)
        ]
        if fitting:  # A server may have another's counters, and name its drafter besides.
            return _read(server, max(fitting, key=lambda each: bool(each.method)), samples)
    return None


def _samples_in(text: str) -> list[Sample]:
    """Comments are left out, since the parser would rename a counter that lacks `_total`."""
    rows = "\n".join(row for row in text.splitlines() if not row.startswith("#"))
    try:
        return [each for family in text_string_to_metric_families(rows) for each in family.samples]
    except (ValueError, IndexError):  # The server has some other page at that path.
        return []


def _read(server: RunningServer, counters: Counters, samples: list[Sample]) -> Speculation:
    names = (counters.steps, counters.drafted, counters.accepted)
    totals = (round(sum(each.value for each in samples if each.name == name)) for name in names)
    methods = (each.labels.get("method") for each in samples if each.name == counters.method)
    return Speculation(server.port, server.line, next(methods, None), *totals)


def read_log(server: RunningServer, program: Program) -> Speculation | None:
    """Returns None until the log shows that the server has started."""
    patterns = program.log
    log = server.log() if patterns.started else ""

    def rows(pattern: str) -> list[dict[str, str]]:
        found = re.finditer(pattern, log, re.MULTILINE) if pattern else ()
        return [match.groupdict("") for match in found]

    if not rows(patterns.started):
        return None
    latest = {row.get("method"): row for row in rows(patterns.totals)}
    counted = list(latest.values()) or rows(patterns.reply)
    steps, drafted, accepted = (
        sum(int(text) for row in counted if (text := row.get(name, "")).isdecimal())
        for name in ("steps", "drafted", "accepted")
    )
    names = [row["method"] for row in rows(patterns.drafter)]
    method = program.speculation.plain(",".join(names)) if names else None
    return Speculation(server.port, server.line, method, steps, drafted, accepted)


class SpeculationWatch:
    """Any command may stop a server, so each is asked after every command."""

    def __init__(self, page: Page, catalog: Catalog, can_count: Callable[[], bool]) -> None:
        self._catalog, self._can_count = catalog, can_count
        self.uncounted: list[Speculation] = []
        self.confirmed: list[Speculation] = []
        self._page = page
        self._latest: dict[RunningServer, Speculation] = {}
        self._declared_at = next(
            (n for n, text in enumerate(page.lines, 1) if text.startswith("runthrough")), 1
        )

    def read(self, server: RunningServer) -> Speculation | None:
        """Prefers the counters. A build may lack them, or name its drafter only in its log."""
        counted, logged = (
            read_counters(server, self._catalog),
            read_log(server, server.program or Program()),
        )
        if counted and logged:
            return replace(counted, method=counted.method or logged.method)
        return counted or logged

    def observe(self, running: Iterable[RunningServer]) -> None:
        if self._page.method is None:
            return
        running = list(running)
        for server in running:
            if reading := self.read(server):
                self._check_drafter(reading)
                self._latest[server] = reading
        for stopped in [server for server in self._latest if server not in running]:
            self.check_acceptance(self._latest.pop(stopped))

    def finish(self) -> None:
        while self._latest:
            self.check_acceptance(self._latest.pop(next(iter(self._latest))))
        if self._page.method and not (self.confirmed or self.uncounted):
            raise Failure(
                "speculation",
                self._declared_at,
                f"the page teaches {self._page.method}, but no server that it started showed "
                "accepted draft tokens at /metrics or in its log",
            )

    def _check_drafter(self, reading: Speculation) -> None:
        loaded = "no drafter" if reading.method == "none" else f"the {reading.method} drafter"
        if self._is_baseline(reading):
            if reading.method not in (None, "none") or reading.drafted:
                raise self._failure(reading, "is marked as the baseline, but it has a drafter")
        elif reading.method not in (None, self._page.method):
            raise self._failure(
                reading, f"loaded {loaded}, but the page teaches {self._page.method}"
            )

    def check_acceptance(self, reading: Speculation) -> None:
        if self._is_baseline(reading):
            return
        if not self._can_count():
            self.uncounted.append(reading)
            return
        if not reading.drafted:
            raise self._failure(reading, "never drafted a token, so nothing shows it speculates")
        if not reading.accepted:
            raise self._failure(reading, f"accepted none of its {reading.drafted} drafted tokens")
        self.confirmed.append(reading)

    def _is_baseline(self, reading: Speculation) -> bool:
        return any(
            block.line <= reading.line <= block.end_line and block.directive("baseline")
            for block in self._page.blocks
        )

    def _failure(self, reading: Speculation, fault: str) -> Failure:
        message = f"the server that line {reading.line} started on port {reading.port} {fault}"
        return Failure("speculation", reading.line, message, (self._declared_at,))
