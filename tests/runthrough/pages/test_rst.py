import pytest

from runthrough.pages import PageError, parse_page, read_page
from runthrough.plan.routes import Walkthrough
from tests.runthrough.formats import rules_broken

TABS = {
    "sphinx-design": ".. tab-set::\n\n  .. tab-item:: Linux\n    :sync: l\n\n    .. code:: bash\n\n"
    "      a\n\n  .. tab-item:: Windows\n\n    .. code:: bat\n\n      b\n",
    "sphinx-tabs": ".. tabs::\n\n\t.. group-tab:: Linux\n\n\t\t.. code-block:: bash\n\n\t\t\ta\n\n"
    "\t.. code-tab:: bat Windows\n\n\t\tb\n",
    "inline tabs": ".. tab:: Linux\n\n   .. code:: bash\n\n      a\n\n"
    ".. TAB:: Windows\n\n   .. sourcecode:: BAT\n\n      b\n",
    "code set": ".. tab-set-code::\n\n   .. code-block:: bash\n      :caption: Linux\n\n      a\n\n"
    "   .. code-block:: bat\n      :caption: Windows\n\n      b\n",
}


def rst(text):
    return parse_page(text, "page.rst")


@pytest.mark.parametrize("form", TABS)
def test_every_form_of_tab_gives_the_same_routes(form):
    page = rst(TABS[form] + "\n.. code:: console\n\n   c\n")
    assert [(tab.label, tab.group) for tab in page.tabs] == [("Linux", 0), ("Windows", 0)]
    scripts = {
        route.name: [step.script for step in route.steps] for route in Walkthrough(page).systems
    }
    assert scripts == {"linux": ["a\n", "c\n"], "windows": ["b\n", "c\n"]}


def test_sections_prose_and_blocks_have_their_true_places():
    page = rst(
        "=====\nTitle\n=====\n\nPart\n----\n\n.. highlight:: bash\n\n"
        "#. Set ``--port`` \u2028and\n   run::\n\n\ta \\\n\t  b\n\n"
        "   .. note:: Then:\n\n      .. unheard-of::\n\n         .. code::\n\n            c  \n"
    )
    assert [(s.title, s.level, s.line) for s in page.sections] == [("Title", 1, 2), ("Part", 2, 5)]
    assert [prose.text for prose in page.prose] == ["Set `--port` \u2028and\nrun:", "Then:"]
    assert page.prose[0].span_of("--port")[:4] == (10, 10, 10, 16)
    assert [(b.language, b.text) for b in page.blocks] == [("bash", "a \\\n  b\n"), ("bash", "c\n")]
    assert [line.span[:2] for b in page.blocks for line in b.lines] == [(13, 2), (14, 2), (22, 13)]


def test_comments_hold_directives_and_a_field_the_settings():
    page = rst(
        ":runthrough: {method: mtp}\n\n..\n   .. code:: bash\n\n      hidden\n\n"
        "Text.\n\n.. runthrough: skip no\n   GPU\n\n.. code:: bash\n\n   a\n"
    )
    assert (page.method, page.problems) == ("mtp", [])
    assert [(d.argument, d.line) for b in page.blocks for d in b.directives] == [("no GPU", 10)]


def test_a_directive_with_two_colons_is_not_passed_over_in_silence():
    page = rst(".. runthrough:: skip no GPU\n\n.. code:: bash\n\n   a\n")
    assert "one colon" in page.problems[0].text


def test_ignore_covers_a_literal_block_with_its_paragraph():
    page = ".. highlight:: bash\n\nRun this::\n\n   # serve\n   vllm serve a/b --prot 1\n"
    assert rules_broken(page, "a.rst") == ["misspelt-flag"]
    assert rules_broken(".. runthrough: ignore misspelt-flag a fork\n\n" + page, "a.rst") == []


@pytest.mark.parametrize(
    "text",
    [
        ".. include:: ../part.txt\n   :start-after: begin\n",
        ".. literalinclude:: /run.sh\n   :lines: 2\n   :dedent:\n",
        ".. literalinclude:: ../run.sh\n   :start-after: a\n   :end-before: c\n   :dedent: 2\n",
        ".. include:: ../part.md\n   :parser: myst_parser.sphinx_\n",
    ],
)
def test_included_text_has_its_own_files_place(tmp_path, text):
    (tmp_path / "sub").mkdir()
    (tmp_path / "conf.py").touch()
    (tmp_path / "run.sh").write_text("a\n  b\nc\n")
    (tmp_path / "part.txt").write_text("::\n\n  no\n\n.. begin\n\n.. code:: sh\n\n  b\n")
    (tmp_path / "part.md").write_text("  ```sh\n  b\n  ```\n")
    page = parse_page(text, tmp_path / "sub" / "page.rst")
    ((line,),) = (block.lines for block in page.blocks)
    assert (line, line.span.column, page.quote(line.span)) == ((1, "b"), 3, "  b")


@pytest.mark.parametrize("name", ["../secret", "/../secret", "link", ".git/config", "{}/secret"])
@pytest.mark.parametrize("directive", ["include", "literalinclude"])
def test_an_include_never_leaves_the_repository(tmp_path, directive, name):
    (tmp_path / "repo/.git").mkdir(parents=True)
    for secret in ("secret", "repo/.git/config"):
        (tmp_path / secret).write_text("hidden")
    (tmp_path / "repo/link").symlink_to(tmp_path / "secret")
    page = parse_page(f".. {directive}:: {name.format(tmp_path)}\n", tmp_path / "repo/page.rst")
    assert page.included == {} and "not found in the repository" in page.problems[0].text


def test_docutils_is_left_as_it_was_for_others():
    from docutils.core import publish_doctree

    rst("- .. note:: a\n")
    assert "<note>" in publish_doctree("- .. note:: a\n").pformat()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (".. include:: page.rst\n", "includes nest over 8"),
        ("".join(f"{' ' * n}.. note::\n\n" for n in range(40)), "nest over 32"),
        ("- " * 2000 + "a\n", "nest too deep"),
        ("\n" * 50_001, "limit of 50,000 lines"),
    ],
    ids=["circular", "deep", "deep list", "long"],
)
def test_input_past_a_limit_is_refused(tmp_path, text, cause):
    (tmp_path / "page.rst").write_text(text)
    with pytest.raises(PageError, match=cause):
        read_page(tmp_path / "page.rst")


def test_a_wrapped_sentence_is_no_label_and_a_comment_may_stand_for_a_body():
    sentence = (
        "Join the folders with a colon on Linux, and with a semicolon (as usual) on\nWindows:"
    )
    python = ".. code:: python\n\n   import a\n   class B:\n       # your code\n"
    assert (
        rules_broken(f"{sentence}\n\n.. code:: bash\n\n   export A=a:b\n\n{python}", "a.rst") == []
    )


def test_an_option_or_a_path_may_go_on_below(tmp_path):
    (tmp_path / "a.sh").write_text("b\n")
    text = ".. code:: bash\n   :caption: One\n      two\n   :linenos:\n\n   a\n\n"
    page = parse_page(f"{text}.. literalinclude::\n   a.sh\n", tmp_path / "a.rst")
    assert [(each.title, each.text) for each in page.blocks] == [("One two", "a\n"), ("", "b\n")]


@pytest.mark.parametrize("text", ["a --port **1**", "a *model*", "a==|v|", "ls *.a | b"])
def test_a_parsed_literal_with_markup_is_not_read_as_commands(text):
    (block,) = rst(f".. highlight:: bash\n\n.. parsed-literal::\n\n   {text}\n").blocks
    assert block.is_commands == text.startswith("ls")


def test_an_icon_is_no_part_of_a_label():
    assert rst(".. tab:: :fab:`apple` Linux\n\n   a\n").tabs[0].label == "Linux"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.rst", ".. literalinclude:: a.sh\n   :start-after: # MARK\n"),
        ("a.md", '```{literalinclude} a.sh\n:start-after: "# MARK"\n```\n'),
    ],
)
def test_an_include_whose_marker_is_gone_includes_nothing(tmp_path, name, text):
    (tmp_path / "a.sh").write_text("rm a\n# here\nb\n")
    assert parse_page(text.replace("MARK", "here"), tmp_path / name).blocks[0].text == "b\n"
    page = parse_page(text.replace("MARK", "gone"), tmp_path / name)
    assert page.blocks[0].text == "" and "`# gone`" in page.problems[0].text


@pytest.mark.parametrize(
    "text",
    [
        ".. code-block::\n   bash\n\n   a b\n",
        ".. highlight:: bash\n.. code-block::\n   :caption: c\n\n   a b\n",
        ".. highlight:: bash\n.. note:: Run\n   this::\n\n      a b\n",
        ".. highlight:: bash\n.. note:: Run this::\n\n      a b\n\n   It is quick.\n",
    ],
)
def test_a_directive_may_go_on_in_its_next_line(text):
    assert [(block.language, block.text) for block in rst(text).blocks] == [("bash", "a b\n")]


def test_a_block_in_a_list_table_is_read():
    page = rst(".. list-table::\n\n   * - Linux\n     - .. code:: bash\n\n          ls\n")
    assert [block.text for block in page.blocks] == ["ls\n"]
