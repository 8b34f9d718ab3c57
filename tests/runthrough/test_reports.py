"""Reports are made here from results that are written out, so that no shell has to run."""

import json
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from runthrough.cli import main
from runthrough.reports.run_formats import as_json
from runthrough.run.results import BlockResult, Failure, RouteResult, Status

FAILS = "<!-- runthrough: fails 1 -->"
OUTPUT = "<!-- runthrough: output -->"
MARKUP = "</code></table>\n\n# [a](b) <img src=x> *c* &amp; `d` @e"


def failed_route(failures):
    blocks = [
        BlockResult(1, "curl :80", Status.PASSED, ran="curl :80", not_probed="it has a coprocess"),
        BlockResult(5, "test -f made", Status.PASSED, hidden=True),
        BlockResult(9, "(text)", Status.SKIPPED, reason="nothing says what it is", fix=OUTPUT),
        BlockResult(13, "false", Status.FAILED),
    ]
    return RouteResult(
        "page.md", "linux", blocks, Status.FAILED, "line 14", ran_with="bash", failures=failures
    )


@pytest.fixture
def merge(tmp_path, monkeypatch, capsys):
    """Stores a route with these failures, and prints it again through `merge`."""
    monkeypatch.chdir(tmp_path)

    def call(*options, failures=None):
        failures = failures or [
            Failure("output", 3, "the output differs"),
            Failure("command-failed", 14, "it failed", command="false", fix=FAILS),
        ]
        Path("report.json").write_text(as_json([failed_route(failures)], ()))
        assert main(["merge", "report.json", *options]) == 1
        return capsys.readouterr().out

    return call


@pytest.fixture
def step_summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example")
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/docs")
    monkeypatch.setenv("GITHUB_SHA", "abc")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    return tmp_path / "summary"


def test_the_summary_gives_every_failure_and_no_empty_column(merge):
    assert [" ".join(line.split()) for line in merge().splitlines() if line] == [
        "Page Route Result Blocks Ran with",
        "page.md linux failed 2 passed, 1 failed, 1 skipped bash, on the host",
        "page.md [linux] failed: line 3: the output differs",
        "page.md [linux] failed: line 14: it failed",
        "Routes: 0 passed, 1 failed, 0 not run. Blocks skipped: 1. "
        "Blocks in which a failure could go unseen: 1.",
    ]


def test_json_keeps_every_failure_and_what_is_known_of_each_block(merge):
    report = json.loads(merge("--format=json"))
    assert report == json.loads(Path("report.json").read_text())
    first, second = report["findings"]
    assert (first["line"], first["fix"]) == (3, None)
    assert second["line"] == 14 and second["fix"].endswith(FAILS)
    assert [block["hidden"] for block in report["routes"][0]["blocks"][:2]] == [False, True]


def test_junit_counts_skipped_blocks_and_tells_how_the_others_ran(merge):
    (suite,) = ElementTree.fromstring(merge("--format=junit"))
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    route, skipped = suite
    assert "line 9" in skipped.get("name") and OUTPUT in skipped.find("skipped").get("message")
    failure = route.findtext("failure")
    assert "page.md:3: error" in failure and "page.md:14: error" in failure and FAILS in failure
    for words in ("(hidden) test -f made", "it has a coprocess", "| curl :80"):
        assert words in route.findtext("system-out")


def test_the_step_summary_links_every_finding(merge, step_summary):
    merge("--format=github", failures=[Failure("output", n, "differs") for n in range(1, 31)])
    links = re.findall(r'href="(.*?)"', step_summary.read_text())
    url = "https://git.example/acme/docs/blob/abc/page.md?plain=1#L{}"
    assert links == [url.format(n) for n in range(1, 31)]


def test_a_users_text_stays_text_in_the_step_summary(merge, step_summary):
    merge("--format=github", failures=[Failure("output", 1, MARKUP)])
    html = MarkdownIt().render(step_summary.read_text("utf-8"))
    tags = {"h3", "p", "table", "tr", "th", "td", "a", "code"}
    assert set(re.findall(r"<(\w+)", html)) == tags
    shown = [unescape(text) for text in re.findall("<code>(.*?)</code>", html)]
    assert MARKUP.replace("\n", "\ufffd") in shown


def test_two_step_summaries_stay_under_githubs_limit(merge, step_summary):
    for _ in range(2):
        merge("--format=github", failures=[Failure("output", n, "x" * 1000) for n in range(1, 701)])
    text = step_summary.read_text()
    left_out = [int(count) for count in re.findall(r"(\d+) more findings", text)]
    assert len(text) < 2**20 and text.count("<a ") + sum(left_out) == 1400


def test_only_the_github_format_writes_a_step_summary(merge, step_summary):
    merge("--format=json")
    assert not step_summary.exists()
