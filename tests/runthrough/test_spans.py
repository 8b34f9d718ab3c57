"""A span cuts the right text out of the source, however the block is set into the page."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runthrough.check.checking import check_page
from runthrough.check.rules import RULES
from runthrough.cli import main
from runthrough.pages import parse_page, read_page
from runthrough.plan.routes import Walkthrough

WORDS = ["a", "--b=c", "'d é'", '"🙂 $E"', "f\\ g", "$(h i)", "日本", "./j/k", "-l"]
commands = st.lists(st.sampled_from(WORDS), max_size=5).map(lambda words: ["tool", *words])
gaps = st.sampled_from([" ", "  ", "\t", " \\\n  "])


def with_margin(first, rest):
    return lambda lines: [first + lines[0], *(rest + line for line in lines[1:])]


WRAPPERS = {
    "indented": with_margin("  ", "  "),
    "listed": with_margin("1. ", "   "),
    "quoted": with_margin("> ", "> "),
    "tab": lambda lines: ['=== "Linux"', "", *with_margin("    ", "    ")(lines)],
    "tab character": lambda lines: ['=== "Linux"', "", *with_margin("\t", "\t")(lines)],
}


def cut(span, page):
    path = Path(span.path) if span.path else page
    rows = path.read_text("utf-8-sig").split("\n")[span.line - 1 : span.end_line]
    rows[-1] = rows[-1][: span.end_column - 1]
    return "\n".join([rows[0][span.column - 1 :], *rows[1:]])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(commands, min_size=1, max_size=3),
    gaps,
    st.sampled_from(["", "$ "]),
    st.sampled_from([None, *WRAPPERS]),
    st.sampled_from(["no", "body", "block"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_each_word_is_where_its_span_says(script, gap, prompt, wrapper, included, ending):
    body = "\n".join(prompt + gap.join(words) for words in script).split("\n")
    lines, other = ["```bash", *body, "```"], []
    if included == "body":
        lines, other = ["```bash", '--8<-- "part.txt"', "```"], body
    elif included == "block":
        lines, other = ['--8<-- "part.txt"'], lines
    if wrapper and not (other and wrapper in ("listed", "quoted")):
        lines = WRAPPERS[wrapper](lines)
    with TemporaryDirectory() as folder:
        page = Path(folder, "page.md")
        page.write_bytes(ending.join(["# Title", "", *lines, ""]).encode("utf-8-sig"))
        Path(folder, "part.txt").write_bytes(ending.join([*other, ""]).encode())
        (step,) = Walkthrough(read_page(page)).systems[0].steps
        found = [[cut(w.span, page) for w in command.words] for command in step.parsed.commands]
    assert found == script


@pytest.mark.parametrize(
    ("rule", "text", "related"),
    [
        ("wrong-port", "8000", "9000:8000"),
        ("model-name", "acme/chat", "helpdesk"),
        ("wrong-mount", "$HOME/models", "models/chat"),
        ("misspelt-flag", "--rest-port", None),
        ("wrong-endpoint", "/v3/models", "vllm"),
        ("unset-variable", "MODELID", "export MODEL_ID=acme/chat"),
        ("foreign-syntax", "'my chat'", "```bat"),
        ("unclosed-quote", '"', '"'),
        ("prose-number", "20", "Send 100 requests:"),
        ("wrong-tree", "coder", "models/chat"),
        ("speculative-config", "num_speculative_token", None),
    ],
)
def test_a_finding_points_at_both_sides(rule, text, related, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(RULES[rule].page(right=False), "utf-8")
    (finding,) = check_page(read_page(page)).findings
    assert cut(finding.span, page) == text
    assert [cut(span, page) for span in finding.related] == ([related] if related else [])


def test_every_finding_has_a_span_with_text_in_it(tmp_path):
    page = tmp_path / "page.md"
    for rule in RULES.values():
        page.write_text(rule.page(right=False), "utf-8")
        for finding in check_page(read_page(page)).findings:
            assert finding.span.line == finding.line
            assert all(cut(span, page).strip() for span in (finding.span, *finding.related)), rule


def test_columns_count_characters_in_python():
    code = '  x = "🙂é"; requests.get("http://localhost:9000/v1/models")'
    page = parse_page(f"```bash\nvllm serve a/b\n```\n```python\n  import requests\n{code}\n```")
    (finding,) = check_page(page).findings
    assert code[finding.span.column - 1 : finding.span.end_column - 1] == "9000"


def test_a_fault_in_an_included_file_is_reported_there(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("serve.sh").write_text("# Start\ncurl -s -m 100 http//localhost:1\n")
    Path("page.md").write_text('=== "Linux"\n\n    ```bash\n    --8<-- "serve.sh"\n    ```\n')
    main(["check", "page.md", "--format", "json"])
    (finding,) = json.loads(capsys.readouterr().out)["findings"]
    place = [finding[key] for key in ("path", "line", "column", "end_line", "end_column")]
    assert place == ["serve.sh", 2, 16, 2, 31]
    main(["check", "page.md", "--fix"])
    assert "= included at page.md:4" in capsys.readouterr().out
    assert "http//localhost" in Path("serve.sh").read_text()
