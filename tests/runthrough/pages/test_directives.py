import re
from pathlib import Path

import pytest

from runthrough.pages import parse_page
from runthrough.pages.directives import DIRECTIVES
from runthrough.pages.formats import as_directive
from runthrough.pages.front_matter import CHOICES, SETTINGS

REFERENCE = Path(__file__).parents[3] / "docs/reference/directives.md"
BLOCK = "\n```sh\nls\n```\n"


def rows_of(text):
    return dict(re.findall(r"^\| `([^`]+)` \| (.+) \|$", text, re.MULTILINE))


def test_the_reference_has_each_directive_and_setting_and_no_other():
    directives, settings = map(rows_of, REFERENCE.read_text("utf-8").split("## Front matter"))
    assert set(directives) == {syntax.usage for syntax in DIRECTIVES.values()}
    assert set(settings) == set(SETTINGS)
    for key, values in CHOICES.items():
        assert [value for value in values if f"`{value}`" not in settings[key]] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<!-- runthrough: wait-for -->" + BLOCK, "a URL, a port, or a text in quotes"),
        ("<!-- runthrough: wait-for localhost:80 -->" + BLOCK, "a URL, a port, or a text"),
        ("<!-- runthrough: wait-for 70000 -->" + BLOCK, "from 1 to 65535"),
        ('<!-- runthrough: wait-for "" -->' + BLOCK, "a text in quotes"),
        ("<!-- runthrough: input yes -->" + BLOCK, 'input "TEXT"'),
        ("<!-- runthrough: append -->" + BLOCK, "append PATH"),
        ("<!-- runthrough: patch a b -->" + BLOCK, "patch PATH"),
        ("<!-- runthrough: run-as ruby -->" + BLOCK, "`ruby` cannot be run"),
        ("<!-- runthrough: file a -->\n<!-- runthrough: patch a -->" + BLOCK, "both `file` and"),
        ("<!-- runthrough: hidden -->" + BLOCK, "holds no block"),
        ("<!-- runthrough: hidden" + BLOCK, "never closed"),
        ("<!-- runthrough: hidden ls -->" + BLOCK, "nothing may follow"),
        ("<!-- runthrough: hidden\n```sh\necho '-->'\n```\n-->", "ends inside this block"),
        ("---\nrunthrough: {strict: very}\n---\n", "true or false"),
    ],
)
def test_a_bad_argument_is_a_problem_that_names_its_cause(text, cause):
    assert cause in parse_page(text).problems[0].text


@pytest.mark.parametrize("name", ["a.md", "a.mdx", "a.rst"])
def test_a_suggested_directive_can_be_pasted_into_the_page(name):
    page = parse_page(as_directive(Path(name), "file a.txt") + "\n", name)
    assert [(each.name, each.argument) for each in page.directives] == [("file", "a.txt")]
