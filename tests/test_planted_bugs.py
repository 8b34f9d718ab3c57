"""Bugs that a published walkthrough had, planted in our own demos, against the real engine."""

import re
from pathlib import Path

import pytest

from runthrough.check.checking import check_page
from runthrough.findings import Severity
from runthrough.pages import parse_page
from runthrough.plan.routes import Walkthrough
from runthrough.run.availability import why_missing
from runthrough.run.route import run_route
from tests.runthrough.run.support import assert_failed, line_of, needs, on

ROOT = Path(__file__).parent.parent
DEMOS = {path.parent.name: path for path in sorted(ROOT.glob("demos/*/README.md"))}
PAGES = DEMOS | {"llama-cpp": ROOT / "docs/guides/llama-cpp.md"}
NO_LLAMA = why_missing("llama-server")
EACH_PAGE = [
    *DEMOS,
    pytest.param("llama-cpp", marks=pytest.mark.skipif(bool(NO_LLAMA), reason=f"{NO_LLAMA}")),
]
DRAFT_FLAGS = (
    r"--draft_model_path \S+ ?|--speculative-config '[^']*' ?|--spec-type .*?--spec-draft-n-max \d+"
)


def planted(demo, pattern, replacement, tab=None):
    """The demo, with the first match replaced: in the whole page, or in tabs of one label."""
    text = PAGES[demo].read_text(encoding="utf-8")
    lead = rf"/// tab \| {tab}\n(?:(?!///).)*?" if tab else ""
    text, count = re.subn(
        f"({lead})(?:{pattern})", lambda m: m[1] + replacement, text, count=1, flags=re.S
    )
    assert count == 1, "the demo no longer has the text that this bug replaces"
    return text


def run(text, route_name):
    page = parse_page(text, Path("planted.md"))
    return run_route(
        page, next(route for route in Walkthrough(page).systems if route.name == route_name)
    )


def errors_of(text):
    findings = check_page(parse_page(text, Path("planted.md"))).findings
    return {finding.rule for finding in findings if finding.severity is Severity.ERROR}


@pytest.mark.parametrize("demo", EACH_PAGE)
def test_a_dropped_draft_fails_both_check_and_run(demo):
    text = planted(demo, rf"(?<=\n  )(?:{DRAFT_FLAGS})", "")
    assert "missing-draft" in errors_of(text)
    assert_failed(run(text, "linux"), "speculation", "loaded no drafter")


@pytest.mark.parametrize("demo", EACH_PAGE)
def test_a_mismatched_model_path_fails_both_check_and_run(demo):
    text = planted(demo, r"(?:(?<=--model_path )|(?<=--model ))models/HuggingFaceTB/", "models/")
    assert "missing-path" in errors_of(text)
    result = run(text, "linux")
    assert_failed(result, "command-failed")
    assert result.failure.line == line_of(text, " models/SmolLM2")


@pytest.mark.parametrize(("route", "tab"), [on("docker", "Docker"), on("windows", "Windows")])
def test_the_draft_flag_dropped_from_one_deployment(route, tab):
    text = planted("eagle3", DRAFT_FLAGS, "", tab)
    result = run(text, route)
    assert_failed(result, "speculation", "loaded no drafter, but the page teaches eagle3")
    assert "serve" in result.failure.command
    above = "\n".join(text.splitlines()[: result.failure.line])
    assert re.findall(r"/// tab \| (\w+)", above)[-1] == tab


@needs("docker")
def test_export_to_the_working_folder_with_home_mounted():
    text = planted("eagle3", r"\$\(pwd\)/models", "${HOME}/models", "Docker")
    result = run(text, "docker")
    assert_failed(
        result, "server-exited", "/models is mounted from", "reader/models, which is empty"
    )
    assert result.failure.line == line_of(text, "docker run")


def test_a_tree_that_differs_from_the_real_one():
    text = planted("eagle3", "── bundled-smollm2-360m-eagle3", "── smollm2-360m-eagle3")
    result = run(text, "linux")
    assert_failed(result, "tree", "`smollm2-360m-eagle3`", "lacks")
    assert result.failure.line == line_of(text, "── smollm2-360m-eagle3")


def test_a_false_statement_that_a_request_is_refused():
    text = planted("eagle3", "```bash\ncurl", "<!-- runthrough: http-error 400 -->\n```bash\ncurl")
    result = run(text, "linux")
    assert_failed(result, "announced-error", "refused with HTTP 400, but it got HTTP 200")
