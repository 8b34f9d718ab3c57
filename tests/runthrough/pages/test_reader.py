import pytest
from markdown_it import MarkdownIt

from runthrough.pages import PageError, parse_page, read_page
from runthrough.pages.files import MAX_BYTES
from runthrough.pages.search import search
from runthrough.pages.spans import Span, name_cells
from runthrough.plan.routes import Walkthrough
from runthrough.plan.transcripts import transcript_of

TABS = {
    "material": '=== "Linux"\n\n    ```bash\n    a\n    ```\n\n'
    '=== "Windows"\n\n\t```bat\n\tb\n\t```\n',
    "blocks": "/// tab | Linux\n```bash\na\n```\n///\n\n/// tab | Windows\n```bat\nb\n```\n///\n",
    "myst": "::::{tab-set}\n:::{tab-item} Linux\n:sync: l\n```bash\na\n```\n:::\n"
    "::: {tab-item} Windows\n```bat\nb\n```\n:::\n::::\n",
    "myst in backticks": "`````{tab-set}\n````{tab-item} Linux\n```{code-block} bash\na\n```\n"
    "````\n````{tab-item} Windows\n```bat\nb\n```\n````\n`````\n",
    "dropdown": ":::{dropdown} **Linux**\n```bash\na\n```\n:::\n\n"
    ":::{dropdown} Windows\n```bat\nb\n```\n:::\n",
    "details": "<details>\n<summary>Linux</summary>\n\n```bash\na\n```\n</details>\n"
    "<details><summary><b>Windows</b></summary>\n\n```bat\nb\n```\n\n</details>\n",
}


def scripts_by_route(text):
    routes = Walkthrough(parse_page(text)).systems
    return {route.name: [step.script.strip() for step in route.steps] for route in routes}


@pytest.mark.parametrize("form", TABS)
def test_every_form_of_tab_gives_the_same_routes(form):
    text = TABS[form] + "\n```console\nc\n```\n"
    first, second, last = parse_page(text).blocks
    assert [tab.label for tab in first.tabs + second.tabs] == ["Linux", "Windows"]
    assert first.tabs[0].group == second.tabs[0].group
    assert last.tabs == ()
    assert scripts_by_route(text) == {"linux": ["a", "c"], "windows": ["b", "c"]}


@pytest.mark.parametrize("label", ["**{}**", "### {}", "On {}:"])
def test_a_written_label_gives_a_block_to_one_system(label):
    linux, windows = label.format("Linux"), label.format("Windows")
    text = f"{linux}\n```console\na\n```\n{windows}\n```console\nb\n```\n"
    assert scripts_by_route(text) == {"linux": ["a"], "windows": ["b"]}


def test_a_negated_label_names_no_system():
    text = "Systems other than Windows:\n```console\na\n```\n```bash\nb\n```\n"
    assert scripts_by_route(text) == {"linux": ["a", "b"]}


def test_docker_takes_the_linux_tab_where_it_has_none():
    tab = "/// tab | {}\n```{}\n{}\n```\n///\n".format
    text = (
        tab("Linux", "bash", "a")
        + tab("Docker", "bash", "b")
        + "Then:\n"
        + tab("Linux", "bash", "c")
    )
    assert scripts_by_route(text) == {"linux": ["a", "c"], "docker": ["b", "c"]}


def test_fences_agree_with_commonmark_where_it_can_read_them():
    text = (
        "1. One\n\n   ```bash title='x'\n   a\n     b\n   ```\n\n> ```sh\n> c\n> ```\n\n"
        "````markdown\n```bash\nd\n```\n````\n\n~~~\ne\n```\n~~~\n- ```bat\n  f\n  ```\n"
        "Not ```a fence``` here\n\n<!--\n```bash\nhidden\n```\n-->\n\n```\nopen\n"
    )
    fences = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
    expected = [(token.map[0] + 1, token.content) for token in fences]
    assert len(expected) == 6
    assert [(block.line, block.text) for block in parse_page(text).blocks] == expected


def test_a_transcript_is_parted_into_commands_and_output():
    text = "```console\n$ a \\\n> --b\nout\n$ echo '1\n2'\n$ cat <<END\nx\nEND\nx\n```\n"
    transcript = transcript_of(parse_page(text).blocks[0])
    assert transcript.script == "a \\\n--b\necho '1\n2'\ncat <<END\nx\nEND\n"
    assert [line.number for each in transcript.exchanges for line in each.output] == [4, 10]


def test_only_an_announced_block_is_output():
    text = "```bash\na\n```\nIt prints:\n```text\n1\n```\n"
    text += "```bash\nb\n```\nEdit it:\n```json\n{}\n```\n"
    steps = Walkthrough(parse_page(text)).systems[0].steps
    assert [step.output and step.output.text for step in steps] == ["1\n", None]


def test_directives_and_front_matter():
    page = parse_page(
        "---\nrunthrough: {method: mtp}\n---\n<!-- runthrough: skip no GPU -->\n```sh\na\n```\n"
    )
    assert (page.method, page.problems) == ("mtp", [])
    assert page.blocks[0].directive("skip").argument == "no GPU"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<!-- runthrough: skp why -->\n```sh\n```", "did you mean `skip`"),
        ("<!-- runthrough: skip -->\n```sh\n```", "skip REASON"),
        ("<!-- runthru: skip why -->\n```sh\n```", "starts with `runthrough:`"),
        ("<!-- runthrough: baseline -->\n", "no block follows"),
        ("<!-- runthrough: ignore wrong-port -->\n", "REASON"),
        ("---\nrunthrough: {method: eagle}\n---\n", "did you mean `eagle3`"),
        ("---\nrunthrough: {metod: mtp}\n---\n", "did you mean `method`"),
        ("---\nrunthrough: [\n---\n", "not valid YAML"),
    ],
)
def test_a_faulty_instruction_is_a_problem(text, cause):
    (problem,) = parse_page(text).problems
    assert cause in problem.text


@pytest.mark.parametrize(
    "text",
    [
        '```bash\n--8<-- "run.sh:serve"\n```\n',
        '```bash\n--8<-- "run.sh:3:3"\n```\n',
        "\n```{literalinclude} run.sh\n:language: bash\n:lines: 3-3\n```\n",
    ],
)
def test_included_text_carries_the_line_that_includes_it(tmp_path, text):
    (tmp_path / "run.sh").write_text("a\n# --8<-- [start:serve]\nb\n# --8<-- [end:serve]\n")
    (block,) = parse_page(text, tmp_path / "page.md").blocks
    assert (block.language, block.lines) == ("bash", ((2, "b"),))


def test_an_include_cannot_leave_the_project(tmp_path):
    (tmp_path / "secret").write_text("secret")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "mkdocs.yml").touch()
    page = parse_page('```\n--8<-- "../secret"\n```\n', tmp_path / "docs" / "page.md")
    assert page.blocks[0].text == ""
    assert "not found" in page.problems[0].text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "binary"),
        (b"a" * (MAX_BYTES + 1), "limit of 5 MB"),
        (b"<details>\n" * 33, "nest over 32"),
        (b'--8<-- "page.md"\n', "includes nest over 8"),
    ],
    ids=["binary", "huge", "deep", "circular"],
)
def test_input_past_a_limit_is_refused(tmp_path, content, cause):
    (tmp_path / "page.md").write_bytes(content)
    with pytest.raises(PageError, match=cause):
        read_page(tmp_path / "page.md")


def test_pages_are_found_once_and_outside_hidden_folders(tmp_path):
    for name in ("a.md", "sub/B.MD", ".venv/c.md", "node_modules/d.md", "e.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in search([tmp_path, tmp_path / "a.md"]).pages] == ["a.md", "B.MD"]


@pytest.mark.parametrize(
    "html",
    [
        "<pre>\n```\n</pre>",
        '<PRE class="a">\n\n# a\n```bash\nb\n```\n</PRE>',
        "<script>\n~~~\n</script>",
        "<pre>a</pre>",
        "<pre> is never closed",
    ],
)
def test_raw_html_holds_no_fences_and_no_headings(html):
    page = parse_page(f"{html}\n\n```bash\nls\n```\n")
    assert [block.text for block in page.blocks if block.language] == ["ls\n"]
    assert page.sections == []


def test_indented_blocks_agree_with_commonmark():
    text = (
        "    a\n\n    b\nText\n    not code\n\n# Title\n\tc\n\n1. Item\n\n    its text\n\n"
        "       d\n\n   - Inner\n\n     its text\n\n         e\n\nText\n\n    f\n      g\n"
    )
    blocks = [token for token in MarkdownIt().parse(text) if token.type == "code_block"]
    expected = [(token.map[0] + 1, token.content) for token in blocks]
    assert len(expected) == 5
    assert [(block.line, block.text) for block in parse_page(text).blocks] == expected


@pytest.mark.parametrize("opening", ["!!! note", '=== "Tab"', "Term\n: Its meaning", "[^1]: Note"])
def test_the_text_of_an_indented_container_is_no_block(opening):
    page = parse_page(f"{opening}\n\n    text\n\n        code\n")
    assert [block.text for block in page.blocks] == ["code\n"]


def test_a_pre_element_is_a_block_without_its_tags():
    (block,) = parse_page("<pre><code>a &amp;&amp; <b>b</b>\n</code></pre>\n").blocks
    assert block.text == "a && b\n"


@pytest.mark.parametrize("line", ["::: bakery.Oven", "::: bakery", "::: note"])
def test_lines_for_mkdocstrings_do_not_nest(line):
    page = parse_page(f"{line}\n    options:\n      members: true\n\n" * 100 + "```sh\na\n```\n")
    assert [block.text for block in page.blocks] == ["a\n"]


def test_only_our_own_line_numbers_are_turned_into_cells():
    message = """`echo line 2` prints "line 2" and 'line 2', but it's line 2 that fails"""
    named = name_cells(message, lambda number: Span(1, 1, 1, 1, cell=number))
    assert named == message.replace("it's line 2", "it's cell 2, line 1")


@pytest.mark.parametrize(
    "text",
    [
        "Install\n-------\n    make all\n",
        "```sh\nls\n```\n    make all\n",
        "<!-- runthrough: run-as bash -->\n    make all\n",
        "> Build it:\n>\n>     make all\n",
    ],
)
def test_an_indented_block_needs_no_blank_line_above_it(text):
    assert parse_page(text).blocks[-1].text == "make all\n"


@pytest.mark.parametrize(
    "info", ['py title="a.py"', "py title='a.py'", "py title=a.py", "py:a.py", "py [a.py]"]
)
def test_the_ways_to_give_a_fence_a_title(info):
    (block,) = parse_page(f"```{info}\n1\n```\n").blocks
    assert (block.language, block.title) == ("py", "a.py")
