import pytest

from runthrough.pages import read_page, routes_of
from runthrough.programs.description import load_catalog
from runthrough.running.options import Options
from runthrough.standins import sandbox
from runthrough.standins.outside import run_with_stand_ins


@pytest.fixture
def needs_sandbox():
    if reason := sandbox.why_unavailable():
        pytest.skip(reason)


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.md"


@pytest.fixture
def run(needs_sandbox, page):
    """Runs, with stand-ins, the first route of the page made of `parts`."""

    def run_page(*parts, programs=(), **options):
        page.write_text("".join(parts), encoding="utf-8")
        read = read_page(page)
        chosen = Options(**{"timeout": 90, **options})
        return run_with_stand_ins(read, routes_of(read)[0], load_catalog(programs), chosen)

    return run_page
