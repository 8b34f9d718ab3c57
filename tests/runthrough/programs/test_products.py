"""All that is known of a product stands in its description and its behaviour."""

import re
from pathlib import Path

import runthrough
from runthrough.check.checking import check_page
from runthrough.pages import parse_page
from runthrough.programs.catalog import load_catalog
from tests.runthrough.checked import block, found

PACKAGE = Path(runthrough.__file__).parent
# A rule's example is a page, and needs some bundled program to show the fault with.
EXAMPLE = re.compile(r'^Example:\n.*?"""', re.DOTALL | re.MULTILINE)
ACME = """
[[program]]
name = "acme serve"
commands = ["acme serve"]
does = "serve"
values = "--weights --name"
json = "--spec"
roles = { model_path = "--weights", name = "--name", speculative_config = "--spec" }
"""


def product_names():
    """Of the servers, exporters and load generators, and of their images."""
    products = [d for d in load_catalog().descriptions if d.roles and d.name != "git clone"]
    names = {name.split()[0] for each in products for name in (*each.commands, *each.images)}
    return {re.split(r"[/.*]", name)[0] for name in names}


def test_no_product_is_named_elsewhere():
    names = product_names()
    assert {"vllm", "ovms", "specserve", "openvino", "hf"} <= names
    pattern = re.compile(
        rf"(?<![a-z])(?:{'|'.join(map(re.escape, names))})(?![a-z_])", re.IGNORECASE
    )
    files = [p for p in PACKAGE.rglob("*.*") if p.suffix in (".py", ".sh", ".ps1", ".bat", ".c")]
    named = {
        str(path.relative_to(PACKAGE)): words
        for path in files
        if {"programs", "behaviours"}.isdisjoint(path.relative_to(PACKAGE).parts)
        if (words := pattern.findall(EXAMPLE.sub("", path.read_text("utf-8"))))
    }
    assert named == {}


def rules_for(script, tmp_path, more=""):
    (tmp_path / "acme.toml").write_text(ACME + more)
    findings = check_page(
        parse_page(block(script)), load_catalog([tmp_path / "acme.toml"])
    ).findings
    return [finding.rule for finding in findings]


def test_a_server_has_only_the_methods_that_it_declares(tmp_path):
    script = """acme serve --weights /w --spec '{"method": "EAGLE"}'"""
    assert rules_for(script, tmp_path) == []
    assert rules_for(script.replace("EAGLE", "guess"), tmp_path) == ["removed-flag"]
    assert rules_for(script, tmp_path, 'speculation = { methods = "EAGLE3" }') == [
        "speculative-config"
    ]


def test_check_refuses_what_the_server_refuses():
    assert found(block("ovms --rest_port 8000 --config_path c.json --target_device GPU")) == [
        "2 incomplete-command"
    ]
