"""The main job: every page of the project, on every route."""

from pathlib import Path

import pytest

from runthrough.pages import read_page
from runthrough.run.availability import why_missing
from runthrough.run.batch.selection import choose, runnable_routes
from tests.runthrough.run.support import lacks_only_the_image

PAGES = ["demos", "examples", "README.md", "docs"]
ROOT = Path(__file__).parent.parent


def choices():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)  # so that reports name pages as the repository does
        return [
            pytest.param(*choice, id=f"{choice.page.path}-{choice.route.title}")
            for choice in choose(PAGES)
        ]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("demos/*/README.md")), ids=lambda p: p.parent.name
)
def test_a_demo_is_short_and_has_every_route(path):
    page = read_page(path)
    assert len(page.lines) <= 280
    titles = [route.title for route in runnable_routes(page)]
    assert titles == ["linux", "docker", "windows", "powershell"]


@pytest.mark.parametrize(("page", "route"), choices())
def test_route(page, route, run_page_route, monkeypatch, pytestconfig):
    is_required = {"all", route.name} & set(pytestconfig.getoption("runthrough_require"))
    if route.name == "docker" and not is_required and lacks_only_the_image():
        pytest.skip("not run, since the image is not built: sudo make image")
    if page.path.stem == "llama-cpp" and not is_required and why_missing("llama-server"):
        pytest.skip("not run, since llama-server is not installed: make llama")
    monkeypatch.chdir(ROOT)
    run_page_route(page, route)
