import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runthrough.run.outputs.matching import difference
from runthrough.run.outputs.updates import refreshed
from runthrough.run.outputs.varying import varies_directive
from tests.runthrough.run.support import assert_failed, assert_passed, bash, block, shown

MAKE_MODELS = bash("mkdir -p models/org/chat && touch models/org/chat/{config.json,weights,.lock}")
TREE = """
    models
    └── org
        └── chat
            ├── config.json
            └── weights
"""


@pytest.mark.parametrize(
    ("page", "real", "varies"),
    [
        ("a  b\n c", "a b\r\nc\n", []),
        ("Paris...", "Paris is\nbig", []),
        ("first\n...\nlast", "first\nlast", []),
        ("took 1.5 s, 2x", "took 20 s, 1.75x", ["numbers"]),
        ('{"a": 1}', '{"b": 2, "a": 1.0}', []),
        ('{"id": "chat-...", "x": "..."}', '{"id": "chat-9", "x": [1]}', []),
        ('{"list": [1, "..."]}', '{"list": [1, 2, 3]}', []),
        ('{"in": [{"at": 5}]}', '{"in": [{"at": 6}]}', ["at"]),
        ('{"a": 1, // one\n"b": "http://x" # two\n}', '{"a":1,"b":"http://x"}', []),
        ('{"a": 1}\n{"a": 2}\n...', '{"a":1}\n{"a":2,"b":0}\n{"a":3}', []),
        ("===== 2 passed =====", "=========== 2 passed ===========", []),
        ("job ab-1 done", "job xyz-22 done", [r"/[a-z]+-\d+/"]),
        ('{"a": "v1", "n": 15}', '{"a": "v2", "n": 16}', [r"/v\d/", r"/1\d/"]),
        ("<A at 0x7f3a2c1b0e40>", "<A at 0x7f17366f00b0>", []),
        ('{"a": 1, ...}', '{"a": 1, "b": 2}', []),
    ],
)
def test_matches(page, real, varies):
    assert difference(page, real, varies) is None


@pytest.mark.parametrize(
    ("page", "real", "varies", "cause"),
    [
        ("one\ntwo", "one\nthree", [], 'shows "two", but the command printed "three"'),
        ("one", "one\ntwo", [], 'printed "one\\ntwo"'),
        ("job ab-1 done", "job failed done", [r"/[a-z]+-\d+/"], "job failed"),
        ("one", "", [], "printed nothing"),
        ("...\nb\n...\na", "a\nb", [], "printed"),
        ("ab...bc", "abc", [], "printed"),
        ("took 1 s", "took 2 s", [], '"took 2 s"'),
        ("eagle3 took 1 s", "eagle2 took 1 s", ["numbers"], "eagle2"),
        ('{"a": {"b": [0]}}', '{"a": {"b": [4]}}', [], "`a.b[0]` as 0, but it is 4"),
        ('{"a": 1}', '{"a": true}', [], "it is true"),
        ('{"a": 1}', '{"b": 1}', ["a"], "`a`, which the real output lacks"),
        ('{"a": "text"}', '{"a": null}', ["a"], "it is null"),
        ('{"a": 1}\n{"a": 2}', '{"a":1}\n{"a":3}', [], "`[1].a` as 2"),
        ("[1]", "[1, 2]", [], "1 items, but it has 2"),
    ],
)
def test_differences_are_named(page, real, varies, cause):
    assert cause in difference(page, real, varies)


documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("ab ", max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=8,
)
texts = st.lists(st.sampled_from(["one", "two 2", "two 3", "...", "t...", ""]), max_size=6)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(documents, documents)
def test_refreshed_json_always_matches(page, real):
    page, real = json.dumps({"x": page}), json.dumps({"x": real})
    assert difference(refreshed(page, real, []), real) is None


@settings(derandomize=True, max_examples=300, deadline=None)
@given(texts, texts)
def test_refreshed_text_always_matches(page, real):
    page, real = "\n".join(page), "\n".join(real)
    assert difference(refreshed(page, real, []), real) is None


@pytest.mark.parametrize(
    ("page", "real", "expected"),
    [
        ("Saved 3 files in ... s", "Saved 4 files in  0.25 s", "Saved 4 files in  ... s"),
        ("id=... has 3 rows", "id=9f2c has 4 rows", "id=... has 4 rows"),
        ("At ... we had 3", "At 9:30 on Monday, a long day, we had 4", "At ... we had 4"),
        ('{"said": "3 at ..."}', '{"said": "4 at noon"}', '{"said": "4 at ..."}'),
    ],
)
def test_a_line_that_drifted_keeps_its_wildcards(page, real, expected):
    assert refreshed(page, real, []) == expected + "\n"


def test_a_route_compares_what_follows_a_command(run):
    result = run(bash("echo real; echo noise >&2"), "It prints:\n\n", shown("imagined"))
    assert_failed(result, "output", '"imagined"', '"real"')
    assert (result.failure.line, result.failure.related_lines) == (8, (2,))
    assert_passed(run(bash("echo real; echo noise >&2"), shown("real")))


def test_an_example_is_not_taken_for_output(run):
    assert_passed(run(bash("true"), "A configuration might be:\n\n", block("json", "{}")))


@pytest.mark.parametrize(
    "tree",
    [
        TREE,
        "models/\n`-- org/\n    `-- chat/  # the model",
        ".\n└── models/org/chat\n    ├── *.json\n    └── ...\n\n3 directories, 2 files",
    ],
)
def test_a_true_tree_passes(run, tree):
    result = run(MAKE_MODELS, "You now have:\n\n", shown(tree))
    assert [block.status for block in result.blocks] == ["passed", "passed"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("weights", "model.bin", "`model.bin`, which `models/org/chat` lacks (it has `weights`"),
        ("            ├── config.json\n", "", "also holds `config.json`"),
        ("models", "~/models", "`~/models`, which does not exist"),
    ],
)
def test_a_false_tree_fails(run, old, new, cause):
    assert_failed(run(MAKE_MODELS, shown(TREE.replace(old, new))), "tree", cause)


def test_one_run_shows_every_mismatch(run):
    transcript = block("console", "$ echo 1\n2\n$ echo 2\n$ echo 3\n3\n$ echo 4\n5")
    result = run(bash("echo a"), shown("b"), transcript, bash("true"), bash("false"), bash("true"))
    assert [(each.rule, each.line, each.command) for each in result.failures] == [
        ("output", 6, "echo a"),
        ("output", 11, "echo 1"),
        ("output", 16, "echo 4"),
        ("command-failed", 24, "false"),
    ]
    statuses = [each.status for each in result.blocks]
    assert statuses == ["passed", "failed", "failed", "passed", "failed", "not-run"]
    assert result.failures[1].fix == "<!-- runthrough: varies numbers -->"


@pytest.mark.parametrize(
    ("page", "real", "directive"),
    [
        (
            '{"id": "a", "in": [{"at": 1}], "n": 1}',
            '{"id": "b", "in": [{"at": 2}], "n": 1}',
            "id at",
        ),
        ("took 1 s", "took 2 s", "numbers"),
        ("commit 9fceb02", "commit a1b2c3d", "/[0-9a-f-]{7,}/"),
        ("yes", "no", ""),
    ],
)
def test_the_directive_that_would_settle_a_mismatch(page, real, directive):
    assert varies_directive(page, real, []) == (directive and f"varies {directive}")


def test_a_mismatch_blames_the_command_that_printed_it(run):
    failure = run(bash("echo a\necho b\necho c\ntrue"), shown("a\nx\nc")).failure
    assert (failure.command, failure.output) == ("echo b", "b\n")
