"""The llama.cpp walkthrough on a current build. `make test-docs` runs it on conda-forge's."""

from pathlib import Path

import pytest

from runthrough.pages import parse_page
from runthrough.plan.routes import Walkthrough
from runthrough.run.route import run_route
from tests.runthrough.run.support import assert_failed, assert_passed, line_of

PAGE = Path(__file__).parents[3] / "docs/guides/llama-cpp.md"
TEXT = PAGE.read_text(encoding="utf-8")
METHOD = "--spec-type draft-simple"
# These steps end with a request, whose shown counts are left out so that only the runner judges.
DEPLOYMENT = TEXT[: TEXT.index("llama.cpp counts drafted")]


@pytest.fixture(scope="module", autouse=True)
def current_build(activate):
    activate("llama")


def run(text):
    page = parse_page(text, PAGE)
    (route,) = Walkthrough(page).systems
    return run_route(page, route)


def test_the_page_passes():
    result = run(TEXT)
    assert_passed(result)
    (reading,) = result.speculation
    assert reading.accepted > 0
    assert reading.method is None, (
        "only older builds name the drafter, so this is not a current one"
    )


def test_the_counters_are_enough_without_a_log():
    result = run(DEPLOYMENT.replace(METHOD, f"{METHOD} --metrics --log-disable"))
    assert_passed(result)
    assert result.speculation[0].tokens_per_step > 1


@pytest.mark.parametrize("options", ["", "--metrics"], ids=["log", "counters"])
def test_a_draft_with_no_method_fails(options):
    text = DEPLOYMENT.replace(METHOD, options)
    result = run(text)
    assert_failed(result, "speculation", "never drafted")
    assert result.failure.line == line_of(text, "llama-server --model")
