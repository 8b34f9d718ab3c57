"""`check` makes a job of each page, and does the jobs here, in several processes if that pays."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, analyse_page
from runthrough.check.checking import AskPrograms, Checked, check_page
from runthrough.check.fixing import as_diff, fix
from runthrough.check.rules import RULES
from runthrough.models.files import ModelHub
from runthrough.pages import Page, PageError, parse_page
from runthrough.pages.files import write_text
from runthrough.pages.formats import read_source
from runthrough.programs.catalog import Catalog

_PAGES_PER_WORKER = 50  # Fewer would not repay the start of a process.
_MAX_WORKERS = 8


class Job(NamedTuple):
    path: Path
    catalog: Catalog
    rules: set[str]
    fix: bool
    diff: bool
    piped: tuple[str, str] | None  # This is the text and encoding of standard input.

    def read(self) -> tuple[str, str]:
        return self.piped or read_source(self.path)


def do_jobs(jobs: list[Job]) -> list[Checked | PageError]:
    workers = min(os.cpu_count() or 1, len(jobs) // _PAGES_PER_WORKER, _MAX_WORKERS)
    if workers < 2:
        return [_do_job(job) for job in jobs]
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(workers) as pool:
        return list(pool.map(_do_job, jobs, chunksize=_PAGES_PER_WORKER // 2))


def do_jobs_asking(
    jobs: list[Job], *, ask_hub: bool, ask_programs: bool, on_host: bool
) -> list[Checked | PageError]:
    """The pages share one process, so that each model is read once, and each program imported."""
    with ExitStack() as stack:
        ask = None
        if ask_programs:
            from runthrough.asking.programs.asker import ProgramAsker

            ask = stack.enter_context(closing(ProgramAsker(on_host))).ask
        hub = _prefetched_hub(jobs) if ask_hub else None
        return [_do_job(job, hub, ask) for job in jobs]


def _prefetched_hub(jobs: list[Job]) -> ModelHub:
    from runthrough.asking.hub import Hub
    from runthrough.asking.hub_prefetch import prefetch

    def analyses() -> Iterator[PageAnalysis]:
        for job in jobs:
            if any(RULES[name].group == "hub" for name in job.rules):
                with suppress(PageError):  # It is reported when the page is checked.
                    text, _ = job.read()
                    yield analyse_page(parse_page(text, job.path), job.catalog, hub)

    hub = Hub()
    prefetch(analyses())
    return hub


def _do_job(
    job: Job, hub: ModelHub | None = None, ask_programs: AskPrograms | None = None
) -> Checked | PageError:
    def check(text: str) -> Checked:
        return check_page(parse_page(text, job.path), job.catalog, job.rules, hub, ask_programs)

    try:
        text, encoding = job.read()
        fixed_text, checked = fix(text, check) if job.fix or job.diff else (text, check(text))
        if job.diff:
            checked.diff = as_diff(job.path.as_posix(), text, fixed_text, encoding)
        elif fixed_text != text and not job.piped:
            write_text(job.path, fixed_text, encoding)
    except PageError as error:
        return error
    # Reports quote only the lines, and the rest of a page is costly to send between processes.
    page = checked.page
    cells = page.cells if checked.findings else None
    checked.page = Page(job.path, page.lines, included=page.included, cells=cells)
    checked.page.text = fixed_text if job.piped else ""
    return checked
