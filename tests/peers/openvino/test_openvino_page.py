"""The OpenVINO GenAI walkthrough, on the real library."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from runthrough.pages import parse_page, read_page
from runthrough.plan.routes import Walkthrough
from runthrough.run.route import run_route
from tests.runthrough.run.support import assert_failed, assert_passed, bash

ROOT = Path(__file__).parents[3]
PAGE = ROOT / "docs/guides/openvino-genai.md"
TEXT = PAGE.read_text(encoding="utf-8")


@pytest.fixture(scope="module", autouse=True)
def environment(activate):
    return activate("openvino")


def test_the_page_installs_what_it_is_tested_with(environment):
    script = (ROOT / "scripts/install-peers.sh").read_text(encoding="utf-8")
    lines = re.findall(r"^pip install --quiet (.*)$", re.sub(r"[\\^]\n +", "", TEXT), re.M)
    assert len(lines) == 2
    assert all(f" {line}\n" in script for line in lines)
    assert not list(environment.glob("lib/*/site-packages/openvino_telemetry"))


@pytest.mark.parametrize(
    "route", Walkthrough(read_page(PAGE)).systems, ids=lambda route: route.name
)
def test_the_page_passes(route, run_page_route):
    result = run_page_route(read_page(PAGE), route)
    assert_passed(result)
    assert [block.reason for block in result.blocks if "needs" in block.reason] == []


@pytest.fixture(scope="module")
def exported(environment, tmp_path_factory):
    """A folder with what the page exports, so that each planted fault need not export it again."""
    folder = tmp_path_factory.mktemp("exported")
    (folder / "engine").symlink_to(ROOT / "engine")
    export = next(block for block in read_page(PAGE).blocks if block.directive("copy"))
    script = f"source {shlex.quote(str(environment))}/bin/activate\n{export.text}"
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True)
    (folder / "engine").unlink()
    return folder


@pytest.mark.parametrize(
    "dropped",
    [*(f", draft_model={each}" for each in ("draft", "head", "blocks")), ", prompt_lookup=True"],
)
def test_the_page_fails_without(dropped, exported):
    steps = TEXT[TEXT.index("## 3.") :].replace(dropped, "")
    page = parse_page(bash("ls ov-models", "copy .") + steps, exported / "page.md")
    result = run_route(page, Walkthrough(page).systems[0])
    assert_failed(result, "output", "Accepted drafts: none")
