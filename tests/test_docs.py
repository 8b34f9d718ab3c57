"""The main job: every page of the project, on every route."""

import os
from contextlib import chdir
from functools import partial
from pathlib import Path

import pytest

from runthrough.pages import read_page
from runthrough.pytest_plugin import conclude_test, options_for, progress_for
from runthrough.run.availability import why_missing
from runthrough.run.batch.selection import choose, runnable_routes
from runthrough.run.batch.together import run_routes
from tests.runthrough.run.support import lacks_only_the_image

# The install page mostly waits for the disk, so it goes beside the demos, and not last and alone.
PAGES = ["docs/install.md", "demos", "examples", "README.md", "docs"]
ROOT = Path(__file__).parent.parent
JOBS = int(os.environ.get("JOBS") or 1)


def choices():
    with chdir(ROOT):  # so that reports name pages as the repository does
        return [
            pytest.param(chosen, id=f"{chosen.page.path}-{chosen.route.title}")
            for chosen in choose(PAGES)
        ]


def why_left_out(chosen, config):
    if {"all", chosen.route.name} & set(config.getoption("runthrough_require")):
        return None
    if chosen.route.name == "docker" and lacks_only_the_image():
        return "the image is not built: sudo make image"
    if chosen.page.path.stem == "llama-cpp" and why_missing("llama-server"):
        return "llama-server is not installed: make llama"
    return None


@pytest.fixture(scope="session")
def results(request, pytestconfig):
    """Runs the routes of all the selected tests, several at a time."""
    tests = (test for test in request.session.items if "results" in test.fixturenames)
    selected = (test.callspec.params["chosen"] for test in tests)
    due = [chosen for chosen in selected if not why_left_out(chosen, pytestconfig)]
    with chdir(ROOT):
        ran = run_routes(due, partial(options_for, pytestconfig), progress_for(pytestconfig), JOBS)
    return {chosen.title: result for chosen, result in zip(due, ran, strict=True)}


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("demos/*/README.md")), ids=lambda p: p.parent.name
)
def test_a_demo_is_short_and_has_every_route(path):
    page = read_page(path)
    assert len(page.lines) <= 280
    titles = [route.title for route in runnable_routes(page)]
    assert titles == ["linux", "docker", "windows", "powershell"]


@pytest.mark.parametrize("chosen", choices())
def test_route(chosen, results, request):
    if reason := why_left_out(chosen, request.config):
        pytest.skip(f"not run, since {reason}")
    conclude_test(request.node, [results[chosen.title]])
