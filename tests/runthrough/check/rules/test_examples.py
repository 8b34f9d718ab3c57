"""Each rule's example is a test, however the page was saved."""

import re

import pytest

from runthrough.check.checking import check_page
from runthrough.check.rules import RULES
from runthrough.pages import parse_page, read_page
from website.reference.example_hub import ExampleHub

# The others need programs or a history, and have their examples among the pages of test_pages.py.
SELF_CONTAINED = {
    name: rule
    for name, rule in RULES.items()
    if rule.needs != "--ask-programs" and name != "deleted-path"
}
every_rule = pytest.mark.parametrize("rule", SELF_CONTAINED.values(), ids=SELF_CONTAINED)

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": lambda text: (
        (text + "\ncaf\xe9\n").replace("\u2514\u2500\u2500", "`--").encode("cp1252")
    ),
    "tildes": lambda text: text.replace("```", "~~~").encode(),
    "capitals": lambda text: re.sub(r"```\w+", lambda fence: fence[0].upper(), text).encode(),
    "tabs": lambda text: re.sub(r"(?m)^    ", "\t", text).encode(),
}


def places(page, rule):
    findings = check_page(page, hub=ExampleHub() if rule.group == "hub" else None).findings
    return [(f.line, f.rule, f.severity, f.related_lines) for f in findings]


@every_rule
def test_the_wrong_example_breaks_the_rule(rule):
    assert rule.name in [name for _, name, *_ in places(parse_page(rule.page(right=False)), rule)]


@every_rule
def test_the_right_example_is_clean(rule):
    assert places(parse_page(rule.page(right=True)), rule) == []


@pytest.mark.parametrize("form", SAVED)
def test_findings_do_not_depend_on_how_the_file_was_saved(form, tmp_path):
    path = tmp_path / "page.md"
    for rule in RULES.values():
        text = rule.page(right=False)
        path.write_bytes(SAVED[form](text))
        assert places(read_page(path), rule) == places(parse_page(text), rule), rule.name
