import difflib

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from runthrough.plan.patches import PatchError, patched

FILE = "A = [\n    1,\n]\nB = [\n    2,\n]\n"
rows = st.lists(st.sampled_from(["a\n", "b\n", "  c\n", "\n", "- d\n"]), max_size=12)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(rows, rows, st.integers(0, 3))
def test_a_unified_diff_gives_the_new_file(old, new, context):
    assume(old != new)
    diff = "".join(difflib.unified_diff(old, new, "a", "b", n=context))
    assert patched("".join(old), diff) == "".join(new)


@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        ("-    2,\n+    3,\n", FILE.replace("2", "3")),
        ("B = [\n+    3,\n", FILE.replace("    2", "    3,\n    2")),
        ("-    1,\n+    4,\n...\n-    2,\n+    3,\n", FILE.replace("2", "3").replace("1", "4")),
        ("B = [\n-    2,\n]\n", FILE.replace("    2,\n", "")),
        ("A = [\n    3,\n]\n", FILE.replace("1", "3")),
        ("A = [\n    # ...\n    3,\n]\n", FILE.replace("1,", "1,\n    3,")),
        ("...\n    2,\n]\nC = 1\n", FILE + "C = 1\n"),
    ],
)
def test_a_diff_or_an_excerpt_changes_only_its_lines(patch, expected):
    assert patched(FILE, patch) == expected
    assert patched(FILE.replace("\n", "\r\n"), patch) == expected.replace("\n", "\r\n")


def test_a_yaml_list_is_not_a_diff():
    assert patched("a:\n- b\nc: 1\n", "a:\n- b\n- d\nc: 1\n") == "a:\n- b\n- d\nc: 1\n"


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("-    9,\n+    3,\n", "has no line `    9,`"),
        (" ]\n+C = 1\n", "stands 2 times"),
        ("+C = 1\n", "no unchanged line"),
        ("C = 1\n", "has no line `C = 1`"),
        ("A = [\n    3,\n", "must end with a line of the file"),
        ("A = [\n    1,\n", "already has every line"),
        ("\n", "empty"),
    ],
)
def test_a_patch_that_does_not_fit_says_why(patch, cause):
    with pytest.raises(PatchError, match=cause):
        patched(FILE, patch)
