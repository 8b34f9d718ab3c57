import pytest

from tests.runthrough.checked import block, found

WALKTHROUGH = "---\nrunthrough: {method: ngram}\n---\n"


def tabs(linux, windows):
    return f"/// tab | Linux\n{linux}///\n/// tab | Windows\n{windows}///\n"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--served-model-name b --seed 1 --port 81", []),
        ("--served-model-name b", ["8 tabs-differ?"]),
        ("--seed 1", ["8 tabs-differ"]),
    ],
)
def test_twins_may_differ_in_place_but_not_in_meaning(options, expected):
    linux = block("vllm serve a/b --served-model-name b --seed 1")
    assert found(tabs(linux, block(f"vllm serve a/b {options}", "bat"))) == expected


def test_a_file_made_for_one_system_only():
    text = tabs(block("curl -O example.com/a.py"), block("cd .", "bat")) + "Then:\n"
    assert found(text + block("python a.py", "console")) == ["13 missing-path"]


def test_a_block_for_everyone_that_only_bash_can_run():
    text = (
        tabs(block("ls"), block("dir", "bat")) + "Then:\n" + block("pip install \\\n a", "console")
    )
    assert found(text) == ["12 one-system-only?"]
    assert found(WALKTHROUGH + text) == ["15 one-system-only"]


def test_a_stray_closing_fence():
    assert found("Output:\n\nHello\n```\n\n## Next\n" + block("ls")) == ["4 broken-fence"]


def test_a_stray_fence_is_blamed_and_not_the_last_one_that_it_throws_off():
    text = "Hello\n```\n\nThen:\n\n```\nBye\n```\n\nThe end.\n"
    assert found(text) == ["2 broken-fence"]


def test_a_pattern_may_stand_in_a_text_fence():
    assert found(block("vllm serve <model>", "text") + block("ls")) == []


def test_a_placeholder_is_fine_where_it_is_explained():
    assert found("Replace `<choice>`:\n" + block("vllm serve <choice>")) == []
    assert found(block("vllm serve <choice>")) == ["2 placeholder?"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import os\nprint(os.name", ["3 python-error"]),
        ('"temperature": 0.6,\n"top_p": 0.9', []),
        ("import os\nclient = ...\nif os:\n...", []),
        ("import os\nwith open('a') as f:\n    print([x for x in f], (n := 1), n)", []),
    ],
)
def test_python(code, expected):
    assert found(block(code, "python")) == expected


def test_ignore_covers_only_the_next_block_and_the_rule_it_names():
    faulty = block("vllm serve a/b --prot 1 --seed")
    text = f"<!-- runthrough: ignore misspelt-flag our fork has it -->\n{faulty}{faulty}"
    assert found(text) == ["3 missing-value", "6 missing-value", "6 misspelt-flag"]
    assert found(text.replace("ignore", "ignore-page")) == ["3 missing-value", "6 missing-value"]


def test_ignoring_an_unknown_rule_is_an_error():
    assert found("<!-- runthrough: ignore wrong-prot why -->\n") == ["1 directive"]


@pytest.mark.parametrize(
    ("setting", "findings"),
    [("shared", []), ("separate", ["9 python-error"]), ("apart", ["2 directive"])],
)
def test_separate_python_blocks_borrow_no_names(setting, findings):
    blocks = block("import os\nprint(os.sep)", "python") + block("print(os.sep)", "python")
    assert found(f"---\nrunthrough: {{python: {setting}}}\n---\n{blocks}") == findings
