"""The reference says what the code has."""

import re
import subprocess
import sys
from html import unescape

import pytest
from mkdocs.exceptions import PluginError

from runthrough.check.rules import RULES
from tests.site.building import ROOT
from website.reference import filled_from_code


def read(site, url):
    """A page's words, as its reader sees them."""
    article = re.search(r"<article.*</article>", (site / url / "index.html").read_text(), re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]+>", "", article[0])).split())


@pytest.mark.parametrize("command", ["runthrough run", "specserve serve"])
def test_a_command_has_every_option_of_its_help(site, command):
    help_text = subprocess.check_output([sys.executable, "-m", *command.split(), "-h"], text=True)
    options = re.findall(r"^  (--[\w-]+)", help_text, re.MULTILINE)
    section = read(site, "reference/commands").split(f"{command}¶")[1].split("¶")[0]
    assert len(options) > 5 and [option for option in options if option not in section] == []


def test_the_api_has_the_codes_limits_methods_and_metrics(site):
    text = read(site, "reference/http-api")
    assert "temperature† number (≥ 0, ≤ 2) 1.0 0 is greedy" in text
    assert "/tokenize POST" in text
    assert "vllm:spec_decode_num_accepted_tokens_per_pos_total{position} counter" in text


def test_each_rule_has_a_page_with_both_examples_and_the_real_finding(site):
    for name, rule in RULES.items():
        text = read(site, f"reference/rules/{name}")
        has_finding = re.search(rf"page\.md:\d+: (error|warning)\[{name}\]", text)
        # The site's examples have no installed programs, and no repository with a history.
        assert has_finding or rule.needs == "--ask-programs" or name == "deleted-path", name
        assert rule.summary.replace("`", "") in text
        for right in (False, True):
            assert " ".join(rule.page(right).split()) in text, name


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("| `exclude` |", "| |", "the table lacks exclude"),
        ("| `exclude` |", "| `exclude`, `omit` |", "the table has omit"),
        ("from-code: settings", "from-code: setings", "nothing makes `setings`"),
    ],
)
def test_a_table_that_disagrees_with_the_code_stops_the_build(old, new, complaint):
    text = (ROOT / "docs/reference/configuration.md").read_text()
    with pytest.raises(PluginError, match=f"page.md: {complaint}"):
        filled_from_code(text.replace(old, new), "page.md")
