"""`check` and `run` take the same steps."""

from pathlib import Path

import pytest

from runthrough.check import steps as simulated
from runthrough.check.analysis import analyse_page
from runthrough.check.checking import check_page
from runthrough.check.rules import RULES
from runthrough.pages import parse_page, read_page
from runthrough.pages.search import search
from runthrough.plan.steps import Kind
from runthrough.programs.catalog import load_catalog
from runthrough.run.batch.selection import runnable_routes
from runthrough.run.route import run_route
from tests.runthrough.checked import block

ROOT = Path(__file__).parents[3]
OWN = [read_page(path) for path in search([ROOT / "demos", ROOT / "docs", ROOT / "examples"]).pages]
MIXED = f"""
/// tab | Docker
{block("docker run -d -p 8000:8000 acme/app")}///
/// tab | Bare metal
{block("app.exe --port 8000", "bat")}///

## Ask
/// tab | Linux
{block("curl localhost:8000")}///
/// tab | Windows
{block("irm http://localhost:8000", "powershell")}{block("curl localhost:8000", "bat")}///

## Option 1
{block("export A=1", "console")}
## Option 2
On Windows:
{block("set A=%CD%", "console")}
"""
EXAMPLES = [parse_page(text) for text in (MIXED, *(rule.page(False) for rule in RULES.values()))]


@pytest.mark.parametrize("pages", [OWN, EXAMPLES], ids=["own pages", "examples"])
def test_check_reads_the_blocks_that_run_would_run(pages, monkeypatch):
    read = []
    monkeypatch.setattr(simulated, "_run_script", lambda _, step, *rest: read.append(step.block))
    monkeypatch.setattr(simulated, "read_python", lambda _, block, *rest: read.append(block))
    monkeypatch.setattr("runthrough.run.route.why_cannot_run", lambda _: "only its plan counts")
    routes = 0
    for page in pages:
        checked = [route for route in analyse_page(page, load_catalog()).routes if route.steps]
        for ours, theirs in zip(checked, runnable_routes(page) if checked else [], strict=True):
            read.clear()
            simulated.build_world(page, ours, load_catalog())
            planned = run_route(page, theirs).blocks
            run = [result.line for result in planned if not result.summary.startswith("(")]
            assert [
                block.line for block in read if block.is_commands or block.language != "text"
            ] == run
            routes += 1
    assert routes > 20


def test_a_step_with_no_version_for_a_route_takes_the_same_systems():
    firsts = {r.name: r.steps[0] for r in runnable_routes(parse_page(MIXED))}
    assert firsts["linux"].script.startswith("docker run")
    assert (firsts["powershell"].script, firsts["powershell"].shell) == (
        "app.exe --port 8000\n",
        "cmd",
    )


def test_a_step_for_docker_alone_stays_dockers_where_the_page_tells_it_from_linux():
    tabs = "/// tab | {}\n{}///\n"
    page = tabs.format("Linux", block("app")) + tabs.format("Docker", block("docker run app"))
    page += "Clean up:\n" + tabs.format("Docker", block("docker stop app"))
    assert [len(route.steps) for route in runnable_routes(parse_page(page))] == [1, 2]


def test_each_step_has_its_kind():
    page = block("a") + block("out", "text") + block("x\n└── y", "text") + block("b = 1", "python")
    page += "<!-- runthrough: file c.sh -->\n" + block("c") + block("d: 1", "yaml")
    (route,) = runnable_routes(parse_page(page))
    kinds = [Kind.COMMANDS, Kind.OUTPUT, Kind.TREE, Kind.PYTHON, Kind.FILE, Kind.TEXT]
    assert [step.kind for step in route.all_steps] == kinds


def test_check_sees_hidden_blocks():
    page = parse_page("<!-- runthrough: hidden\n" + block("curl a \\ \n  -s") + "-->\n")
    assert [finding.span.line for finding in check_page(page).findings] == [3]
