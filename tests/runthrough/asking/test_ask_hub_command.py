"""`check --ask-hub`, from the command line to each format of report."""

import json
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest

from runthrough.cli import main
from tests.runthrough.asking.hubs import decoder, point_at, serving
from tests.runthrough.checked import block

GATED = "not asked: `acme/gated`: it is gated"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving({"acme/base": decoder(), "acme/gated": decoder()}) as server:
        server.gated.add("acme/gated")
        point_at(server, monkeypatch, tmp_path)
        yield server


@pytest.fixture
def check(hub, capsys):
    def run(script, *options):
        Path("page.md").write_text(block(script))
        return main(["check", *options]), capsys.readouterr().out

    return run


def test_only_the_option_makes_check_ask(check, hub):
    assert check("vllm serve acme/base -tp 3")[0] == 0
    assert hub.requests == []
    status, output = check("vllm serve acme/base -tp 3", "--ask-hub")
    assert status == 1 and "error[wrong-parallel-size]" in output


def test_selecting_only_rules_that_need_the_option_is_refused(check):
    assert check("vllm serve acme/none", "--select=hub")[0] == 2
    assert check("vllm serve acme/none", "--select=hub", "--ask-hub")[0] == 1


def test_models_are_asked_about_together_and_once(check, hub):
    hub.barrier = threading.Barrier(2)
    Path("other.md").write_text(block("hf download acme/gated\nvllm serve acme/base"))
    assert check("vllm serve acme/base", "--ask-hub")[0] == 0
    assert not hub.barrier.broken
    assert len(hub.requests) == len(set(hub.requests)) == 4


def test_each_format_says_what_was_not_asked_and_nothing_fails(check):
    def report(name):
        status, output = check("vllm serve acme/gated", "--ask-hub", "--strict", f"--format={name}")
        assert status == 0
        return output

    assert report("terminal").startswith(f"page.md:2: {GATED}")
    assert report("github").startswith(f"::notice title=not asked::page.md:2: {GATED}")
    (record,) = json.loads(report("json"))["not_asked"]
    assert (record["path"], record["line"], record["subject"]) == ("page.md", 2, "acme/gated")
    assert GATED in ElementTree.fromstring(report("junit")).find(".//skipped").get("message")
    (run,) = json.loads(report("sarif"))["runs"]
    (note,) = run["invocations"][0]["toolExecutionNotifications"]
    assert run["results"] == [] and "acme/gated: it is gated" in note["message"]["text"]


def test_a_baseline_keeps_its_hub_findings_until_the_hub_clears_them(check, hub):
    def entries(script, *options):
        check(script, "--write-baseline", *options)
        return len(json.loads(Path("runthrough-baseline.json").read_text())["findings"])

    assert entries("vllm serve acme/none", "--ask-hub") == 1
    assert entries("vllm serve acme/none") == 1
    hub.status = 503
    assert entries("vllm serve acme/none", "--ask-hub") == 1
    hub.status = None
    assert entries("vllm serve acme/base", "--ask-hub") == 0
