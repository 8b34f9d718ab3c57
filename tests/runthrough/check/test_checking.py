"""What holds for every rule: its severity, its old names, and what prose may do to it."""

from pathlib import Path

import pytest

from runthrough.check.checking import check_page
from runthrough.check.rules import RULES, rules_named
from runthrough.check.rules.names import SUCCESSORS
from runthrough.errors import UsageError
from runthrough.findings import Severity
from runthrough.pages import parse_page
from tests.runthrough.checked import block, found

PAGES = sorted(Path(__file__).with_name("rules").glob("pages/*/*.md"))
SENTENCES = [
    "Start a baseline without speculation, and compare it with your own proxy on port 8000.",
    "Inside the container, on Windows, this command deploys the EAGLE3 draft model on the NPU.",
    "In another terminal, replace this fragment with a file of yours, for example.",
]


def findings(text):
    return check_page(parse_page(text)).findings


def errors(text):
    return [each.rule for each in findings(text) if each.severity is Severity.ERROR]


@pytest.mark.parametrize("sentence", SENTENCES)
def test_running_prose_neither_raises_nor_silences_an_error(sentence):
    for rule in RULES.values():
        for text in (rule.page(right=False), rule.page(right=True)):
            with_prose = f"\n{text}".replace("\n```b", f"\n\n{sentence}\n\n```b")
            assert errors(with_prose) == errors(text), rule.name


def test_strict_only_raises_severities():
    raised = 0
    for path in PAGES:
        text = path.read_text("utf-8")
        if not text.startswith("---"):
            plain = findings(f"---\ntitle: a\n---\n{text}")
            strict = findings(f"---\nrunthrough: {{strict: true}}\n---\n{text}")
            assert [(f.span, f.message) for f in strict] == [(f.span, f.message) for f in plain]
            assert all(each.severity is RULES[each.rule].severity for each in plain)
            assert all(each.severity is Severity.ERROR for each in strict)
            raised += sum(each.severity is Severity.WARNING for each in plain)
    assert raised


def test_one_fault_that_breaks_two_rules_is_one_finding():
    page = block("""curl localhost:8000/v1/completions -d '{"prompt": "Hi"}'""", "bat")
    assert len(findings(page)) == 1
    assert check_page(parse_page(page), rules=["invalid-json"]).findings


def test_two_faults_on_one_line_are_two_findings():
    page = block("vllm serve acme/chat --max-modle-len 4096 --port eighty")
    assert found(page) == ["2 misspelt-flag", "2 wrong-value"]


def test_a_retired_name_selects_the_rules_that_took_over():
    assert rules_named(["outside-mount", "too-few-gpus"]) == {"wrong-mount"}
    assert rules_named(["missing-path"]) == {"missing-path"}
    assert rules_named(SUCCESSORS) <= RULES.keys()
    assert {name for names in SUCCESSORS.values() for name in names} <= RULES.keys()
    with pytest.raises(UsageError, match="did you mean `wrong-mount`"):
        rules_named(["wrong-muont"])
