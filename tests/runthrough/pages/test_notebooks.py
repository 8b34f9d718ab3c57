import json

import nbformat
import pytest

from runthrough.pages import PageError, parse_page
from runthrough.pages.editing import changed_text
from tests.runthrough.formats import code, notebook, rules_broken, text


def blocks_of(*cells, **metadata):
    page = parse_page(notebook(*cells, **metadata), "a.ipynb")
    return [(block.language, block.text.strip()) for block in page.blocks]


@pytest.mark.parametrize(
    ("cell", "script"),
    [
        ("!a \\\n  --b\n# then\n! c", "a \\\n  --b\n# then\nc"),
        ("%%bash\na\nb", "a\nb"),
        ("%%capture\n%pip install a", "pip install a"),
        ("pip install a", "pip install a"),
        ("%cd a", "cd a"),
        ("%env A=b\n%env C d e", "export A=b\nexport C='d e'"),
        ("os.environ['A'] = 'b'\nos.chdir('c')", "export A='b'\ncd 'c'"),
        ("!cd a && b", "(\ncd a && b\n)"),
        ("%%bash\nexport A=b", "(\nexport A=b\n)"),
        ("""!curl -d '{"a": {"b": 1}}' $HOME""", """curl -d '{"a": {"b": 1}}' $HOME"""),
    ],
)
def test_escapes_and_magics_become_the_script_that_they_stand_for(cell, script):
    assert blocks_of(cell) == [("bash", script)]


def test_a_cell_is_parted_into_python_and_shell_but_not_within_a_statement():
    python = 'a = """\n!no\n"""\nb = (1\n% 2\n!= 3)'
    assert blocks_of(f"{python}\n!yes\n%matplotlib inline\nb?") == [
        ("python", python),
        ("bash", "yes"),
    ]


def test_constants_are_filled_in_and_other_values_are_left_to_python():
    _, known, unknown = blocks_of(
        "port = 80\nname = input()", "!a {port} $port '$port'", "!b {name}"
    )
    assert known == ("bash", "a 80 80 '$port'")
    assert unknown[0] == "python" and "'b ' + str(name)" in unknown[1]


def test_no_error_rests_on_what_a_python_value_hides():
    cells = ["import os\nurl = os.getenv('U')", "!git clone {url}", "%cd repo", "!cat a.txt"]
    assert rules_broken(notebook(*cells), "a.ipynb") == []
    cells = ["port = int('81')", "!vllm serve a/b --port 80 &", "!vllm serve c/d --port {port} &"]
    assert rules_broken(notebook(*cells, "!curl localhost:81/v1/models"), "a.ipynb") == []


def test_the_kernel_gives_the_language():
    assert blocks_of("ls", kernelspec={"language": "bash"}) == [("bash", "ls")]
    assert blocks_of("%%sql\nselect 1") == [("sql", "select 1")]


def test_directives_and_settings():
    cells = [
        text("# Go\n<!-- runthrough: timeout 5 -->"),
        code("# runthrough: varies numbers\n!date", "1\n"),
        "# runthrough: skip no GPU\n!a\nb()",
        "%%writefile app.py\nc",
    ]
    page = parse_page(notebook(*cells, runthrough={"method": "mtp"}), "a.ipynb")
    names = [[directive.name for directive in block.directives] for block in page.blocks]
    assert names == [["timeout"], ["varies"], ["skip"], ["skip"], ["file"]]
    assert (page.method, page.problems, page.blocks[0].section.title) == ("mtp", [], "Go")


@pytest.mark.parametrize("indent", [1, None])
def test_a_place_leads_to_the_cell_and_to_the_json(indent):
    source = notebook(text("a"), 'p = 1\n%env A=b\n!echo "\U0001f680" {p} here', indent=indent)
    page = parse_page(source, "a.ipynb")
    span = page.blocks[-1].lines[-1].span_of("here")
    place, in_file = page.place(span), page.cells.in_file(span)
    assert (place.cell, *place[:4]) == (2, 3, 15, 3, 19)
    assert (
        source.splitlines()[in_file.line - 1][in_file.column - 1 : in_file.end_column - 1] == "here"
    )


@pytest.mark.parametrize("as_list", [True, False])
def test_a_change_touches_only_its_own_characters(as_list):
    cell = code("p = 1\n!caf\xe9 {p} old\n")
    source = notebook(cell if as_list else {**cell, "source": "".join(cell["source"])})
    page = parse_page(source, "a.ipynb")
    number = page.blocks[-1].lines[0].number
    changed = changed_text(page, {number: ["caf\xe9 1 new"]})
    assert changed == source.replace("old", "new")
    assert changed_text(page, {number: ["caf\xe9 2 old"]}) == source
    dropped = nbformat.from_dict(json.loads(changed_text(page, {number: []})))
    assert "".join(dropped.cells[0].source) == "p = 1\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{", "not valid JSON"),
        ("[" * 5000, "not valid JSON"),
        ("[]", "not a notebook"),
        ('{"nbformat": 4}', "not a notebook"),
        ('{"nbformat": 4, "cells": [{"cell_type": "code", "source": [1]}]}', "other than text"),
        ('{"nbformat": 3, "worksheets": []}', "version 4"),
    ],
    ids=range(6),
)
def test_a_malformed_notebook_is_refused(source, cause):
    with pytest.raises(PageError, match=cause):
        parse_page(source, "a.ipynb")


@pytest.mark.parametrize(
    ("cell", "script"),
    [
        ("%env A=it's", "export A='it'\\''s'"),
        ("%cd -q a", "cd a"),
        ("%cd My Files", "cd 'My Files'"),
        ("%cd ~/My Files", "cd ~/'My Files'"),
        ('%cd "My Files"', 'cd "My Files"'),
        ("%cd ~", "cd ~"),
        ("#@title Set up\n%%bash\na", "a"),
        ("%%time\n%%bash\na", "a"),
        ("%%shell\ncd a", "(\ncd a\n)"),
    ],
)
def test_magics_take_their_arguments_as_ipython_and_colab_do(cell, script):
    assert blocks_of(cell) == [("bash", script)]


@pytest.mark.parametrize("cell", ["a, b = !ls", "a.b = !ls", "if a:\n    pass\n    %cd My Files"])
def test_what_stays_python_is_valid_python(cell):
    ((language, script),) = blocks_of(cell)
    assert language == "python" and compile(script, "cell", "exec")


@pytest.mark.parametrize("source", ["", "\n", "\ufeff"])
def test_an_empty_file_is_an_empty_notebook(source):
    page = parse_page(source, "a.ipynb")
    assert (page.blocks, page.problems) == ([], [])
