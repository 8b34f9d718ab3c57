"""The real SGLang's parser judges the guide, and a page of mistakes."""

from pathlib import Path

GUIDE = Path(__file__).parents[3] / "docs" / "guides" / "ovms-and-vllm.md"
MISTAKES = """```bash
python -m sglang.launch_server --model-path a/b --tp "$(nproc)" --enable-everything
python -m sglang.launch_server --model-path a/b --tool-call-parser none-such
python -m sglang.launch_server --port 9000
sglang serve a/b --enable-everything
```
"""


def test_the_guide_is_accepted_and_mistakes_are_refused(ask_programs, tmp_path):
    (page := tmp_path / "page.md").write_text(MISTAKES)
    report = ask_programs("--select=refused-command", GUIDE, page)
    assert "\npython -m sglang.launch_server " in GUIDE.read_text()
    assert [(each["path"], each["line"]) for each in report["findings"]] == [
        (str(page), line) for line in (2, 3, 4)
    ]
    assert all("of sglang 1.0.1 refuses this" in each["message"] for each in report["findings"])
    # `sglang serve` asks the hub which kind of model this is, and only then chooses a parser.
    not_asked = [each for each in report["not_asked"] if "sglang" in each["subject"]]
    assert [(each["path"], each["line"]) for each in not_asked] == [(str(page), 5)]
