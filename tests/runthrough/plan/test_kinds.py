"""What is done with each block, as docs/reference/blocks.md lists it."""

import json

import pytest

from runthrough.pages import Shell, parse_page
from runthrough.plan.routes import Walkthrough
from runthrough.plan.steps import Kind


def fence(info, text):
    return f"```{info}\n{text}\n```\n\n"


def steps(text, path="page.md", route=0):
    return Walkthrough(parse_page(text, path)).systems[route].all_steps


def after_a_command(words, info, text):
    return steps(fence("bash", "acme up") + f"{words}\n\n" + fence(info, text))[-1]


@pytest.mark.parametrize(
    "words",
    [
        "The output is cached, so clear it first:",
        "Show the results:",
        "You should see an error if you try:",
        "Add this to `~/.bashrc`:",
        "Create `data.csv`:",
        "Save the response to `reply.json`:",
        "### Results\n\nPrint them as follows:",
    ],
)
def test_commands_in_a_shell_fence_are_run_whatever_the_text_says(words):
    assert after_a_command(words, "bash", "acme clean").kind is Kind.COMMANDS


@pytest.mark.parametrize("info", ["bash", "console", "python", "yaml", "text"])
@pytest.mark.parametrize(
    "words", ["Output:", "**Expected output**", "Wait a little. You should see:", "### 2. Result"]
)
def test_a_label_makes_a_block_output_in_any_language(words, info):
    step = after_a_command(words, info, "hello")
    assert (step.kind, step.is_labelled_output) == (Kind.OUTPUT, True)


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("You should see the following output.\n\nIt may take a while.", Kind.OUTPUT),
        ("It prints the gain. Your figures will differ:", Kind.OUTPUT),
        ("Send it, and the server replies with a greeting:", Kind.OUTPUT),
        ("It should look like this:", Kind.OUTPUT),
        ("You should see a greeting.\n\nThe settings are these:", Kind.TEXT),
        ("It prints a warning. Set the response format:", Kind.TEXT),
        ("If you see this error:", Kind.TEXT),
        ("## Later\n\nIt prints a row:", Kind.TEXT),
    ],
)
def test_plain_text_is_output_if_that_is_announced(words, kind):
    assert after_a_command(words, "text", "hello").kind is kind


@pytest.mark.parametrize(
    ("words", "info", "text", "name", "content"),
    [
        ("", 'python title="app.py"', "a = 1", "app.py", "a = 1"),
        ("", "python", "# src/app.py\na = 1", "src/app.py", "# src/app.py\na = 1"),
        ("", "json", "// File: a.json\n{}", "a.json", "{}"),
        ("", "sh", "#!/bin/sh\n# go.sh\nls", "go.sh", "#!/bin/sh\n# go.sh\nls"),
        ("", "python", "%%writefile a.txt\nhello", "a.txt", "hello"),
        ("Create a `.env` file:", "bash", "A=1", ".env", "A=1"),
        ("Next, create a new file called **app.py**. Add this:", "py", "a = 1", "app.py", "a = 1"),
        ("Paste the following code into app.py:", "py", "a = 1", "app.py", "a = 1"),
        ("Let's create a Dockerfile:", "", "FROM scratch", "Dockerfile", "FROM scratch"),
        ("Add `a.toml` with the following contents:", "toml", "a = 1", "a.toml", "a = 1"),
        ("`conf/a.yaml`:", "yaml", "a: 1", "conf/a.yaml", "a: 1"),
    ],
)
def test_a_named_file_is_saved(words, info, text, name, content):
    step = after_a_command(words, info, text)
    assert (step.kind, step.file, step.script) == (Kind.FILE, name, content + "\n")


def test_the_sentence_below_a_block_may_name_its_file():
    page = fence("python", "a = 1") + "Save this as `app.py`, and run it:\n\n"
    saved, run = steps(page + fence("bash", "python app.py"))
    assert (saved.file, run.kind) == ("app.py", Kind.COMMANDS)


@pytest.mark.parametrize(
    ("words", "info", "text"),
    [
        ("", "python", "# torch.compile\na = 1"),
        ("Create a `torch.Tensor`:", "python", "a = 1"),
        ("Write a test for `app.py`:", "python", "a = 1"),
        ("Create `b.py`:", "python", "open('b.py', 'w')"),
        ("Create `go.sh`:", "bash", "echo ls > go.sh"),
        ("", 'bash title="Next.js"', "ls"),
    ],
)
def test_code_that_only_mentions_a_name_is_run(words, info, text):
    assert after_a_command(words, info, text).is_run


@pytest.mark.parametrize(
    ("words", "info", "text", "remedy"),
    [
        ("Add these lines to settings.py:", "python", "A = 1", "append settings.py"),
        ("In `app.py`, change the port:", "python", "...\nport = 1", "patch app.py"),
        ("Add this to your settings:", "python", "A = 1", "append PATH"),
        ("Now add a route:", 'python title="app.py"', "a = 1", "append app.py"),
        ("", 'ini title="/etc/acme.conf"', "a = 1", "file /etc/acme.conf"),
        ("Save this as `../a.py`:", "python", "a = 1", "file ../a.py"),
        ("", "diff", "+a", "patch PATH"),
        ("", "yaml", "a: 1", "file PATH"),
        ("Next:", "text", "pip install acme", "run-as bash"),
        ("Next:", "", "import acme", "run-as python"),
        ("Next:", "", "docker run `\n  acme", "run-as powershell"),
        ("Next:", "text", "Hello", "output"),
        ("Next:", "console", "# apt install acme", "skip REASON"),
    ],
)
def test_a_block_that_is_passed_over_names_its_reason_and_remedy(words, info, text, remedy):
    step = after_a_command(words, info, text)
    assert (step.kind, step.remedy) == (Kind.TEXT, remedy)
    assert step.why_passed_over and step.is_passed_over_by_tester


def test_a_skip_and_a_diagram_are_the_authors_choice():
    page = "<!-- runthrough: skip an example -->\n" + fence("yaml", "a: 1") + fence("mermaid", "a")
    assert [step.is_passed_over_by_tester for step in steps(page)] == [False, False]


def test_a_fragment_does_not_replace_the_file_that_it_continues():
    texts = ["import os", "print(os.name)", "import sys\nprint(sys.argv)"]
    page = "".join(fence('python title="a.py"', text) for text in texts)
    assert [step.kind for step in steps(page)] == [Kind.FILE, Kind.TEXT, Kind.FILE]


@pytest.mark.parametrize(
    ("words", "text", "kind"),
    [
        ("Next:", "pip install acme", Kind.COMMANDS),
        ("Next:", "$ acme up", Kind.COMMANDS),
        ("Then run:", "acme up --fast", Kind.COMMANDS),
        ("Next:", "other up --fast", Kind.TEXT),
        ("Next:", "acme up --fast", Kind.COMMANDS),
        ("It prints its version:", "acme 1.2", Kind.OUTPUT),
        ("To build:", "./configure", Kind.COMMANDS),
        ("Build it:", "make", Kind.COMMANDS),
        ("Next:", ". venv/bin/activate", Kind.COMMANDS),
        ("Then run:", "class Acme:", Kind.TEXT),
        ("<!-- runthrough: run-as python -->", "a = 1", Kind.PYTHON),
        ("", "git version 2.40", Kind.OUTPUT),
        ("Next:", ">>> 1 + 1", Kind.DOCTEST),
        ("Next:", ">>> Why is the sky blue?", Kind.TEXT),
    ],
)
def test_an_indented_block_is_read_by_its_first_line(words, text, kind):
    assert steps(fence("bash", "acme up") + f"{words}\n\n    {text}\n")[-1].kind is kind


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.md", fence("pycon", ">>> if 1:\n...     2\n2")),
        ("a.md", fence("python", "# Two\n>>> if 1:\n...     2\n2")),
        ("a.rst", "Try:\n\n- it\n\n  >>> if 1:\n  ...     2\n  2\n"),
        ("a.rst", ".. doctest::\n\n   >>> if 1:\n   ...     2\n   2\n"),
    ],
)
def test_a_python_session_is_a_doctest(path, text):
    (step,) = steps(text, path)
    assert (step.kind, step.script) == (Kind.DOCTEST, "if 1:\n    2\n")
    assert [text.splitlines()[line.number - 1].strip() for line in step.exchanges[0].output] == [
        "2"
    ]


@pytest.mark.parametrize(
    ("text", "shell"),
    [
        ("# make it\nmkdir a", Shell.BASH),
        ("export A=1", Shell.BASH),
        ("set A=%CD%", Shell.CMD),
        ("# enter it\nvenv\\Scripts\\activate", Shell.CMD),
    ],
)
def test_a_bash_fence_in_a_windows_tab_runs_in_bash_if_it_is_bash(text, shell):
    tab = "/// tab | {}\n{}///\n"
    page = tab.format("Linux", fence("bash", "ls")) + tab.format("Windows", fence("bash", text))
    assert [step.shell for step in steps(page, route=1)] == [shell]


def notebook(*cells):
    cells = [{"cell_type": kind, "source": source} for kind, source in cells]
    return json.dumps({"nbformat": 4, "cells": cells})


HIDDEN = "runthrough: hidden\n```bash\ntest -f a\n```\nrunthrough: fails\n```bash\nfalse\n```\n"
AROUND_HIDDEN = fence("bash", "echo a") + "It prints:\n\n{}\n\n" + fence("text", "a")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.md", AROUND_HIDDEN.format(f"<!-- {HIDDEN}-->")),
        ("a.md", AROUND_HIDDEN.format(f"<!-- {HIDDEN}-->").replace("\n", "\r\n")),
        ("a.mdx", AROUND_HIDDEN.format(f"{{/* {HIDDEN}*/}}")),
        ("a.ipynb", notebook(("markdown", AROUND_HIDDEN.format(f"<!-- {HIDDEN}-->")))),
        (
            "a.rst",
            ".. code:: bash\n\n   echo a\n\nIt prints:\n\n.. runthrough: hidden\n\n"
            "   .. code:: bash\n\n      test -f a\n\n   .. runthrough: fails\n\n"
            "   .. code:: bash\n\n      false\n\n.. code:: text\n\n   a\n",
        ),
    ],
    ids=["markdown", "crlf", "mdx", "notebook", "rst"],
)
def test_hidden_blocks_are_steps_and_do_not_part_a_command_from_its_output(path, text):
    shown, first, second, output = steps(text, path)
    assert [(step.script, step.block.is_hidden) for step in (shown, first, second)] == [
        ("echo a\n", False),
        ("test -f a\n", True),
        ("false\n", True),
    ]
    assert (first.argument("fails"), second.argument("fails")) == (None, "")
    assert (output.kind, output.after) == (Kind.OUTPUT, shown.block)


DIRECTIVES = ['input "a  b"', "input ''", "wait-for 80", 'wait-for "up"', "wait-for http://a/b"]


def with_directives(path, directives):
    if path.endswith(".ipynb"):
        comments = "".join(f"# runthrough: {each}\n" for each in directives)
        return notebook(("code", comments + "%%bash\nls"))
    comment, block = {
        "a.md": ("<!-- runthrough: %s -->\n", fence("bash", "ls")),
        "a.mdx": ("{/* runthrough: %s */}\n", fence("bash", "ls")),
        "a.rst": (".. runthrough: %s\n\n", ".. code:: bash\n\n   ls\n"),
    }[path]
    return "".join(comment % each for each in directives) + block


@pytest.mark.parametrize("path", ["a.md", "a.mdx", "a.rst", "a.ipynb"])
def test_each_format_gives_a_step_its_directives(path):
    (step,) = steps(with_directives(path, DIRECTIVES), path)
    assert step.inputs == ["a  b", ""]
    assert [wait[1:] for wait in step.waits] == [("", 80, ""), ("", 0, "up"), ("http://a/b", 0, "")]
    for name in ("file", "append", "patch"):
        (step,) = steps(with_directives(path, [f'{name} "my notes.txt"']), path)
        assert (step.kind.name.lower(), step.file, step.script) == (name, "my notes.txt", "ls\n")


@pytest.mark.parametrize("words", ["## Results", "Output:", "Add this to `app.py`:"])
@pytest.mark.parametrize("code", ["table.head()", "# app.py\na = 1", "!acme show"])
def test_a_notebooks_code_cell_is_always_run(words, code):
    text = notebook(("code", "a = 1"), ("markdown", words), ("code", code))
    assert steps(text, "a.ipynb")[-1].is_run


@pytest.mark.parametrize(("info", "text"), [("bash", "cat results.txt"), ("python", "a = f()")])
def test_code_under_the_heading_results_is_run(info, text):
    assert after_a_command("## Results", info, text).is_run


def test_a_python_file_is_run_if_only_that_gives_the_output_shown():
    page = fence('python title="hello.py"', "print(1)") + "Output:\n\n" + fence("text", "1")
    assert [step.kind for step in steps(page)] == [Kind.PYTHON, Kind.OUTPUT]
    assert steps(page + fence("bash", "python hello.py"))[0].kind is Kind.FILE


def test_a_pattern_in_varies_may_hold_spaces_and_commas():
    (step,) = steps(with_directives("a.md", ["varies id, /a{1,2} b/c/ numbers"]))
    assert step.varies == ["id", "/a{1,2} b/c/", "numbers"]


@pytest.mark.parametrize(("pattern", "cause"), [("/a(/", "not a regular"), ("/a", "two slashes")])
def test_a_malformed_pattern_in_varies_is_a_problem(pattern, cause):
    (problem,) = parse_page(with_directives("a.md", [f"varies {pattern}"])).problems
    assert cause in problem.text


@pytest.mark.parametrize(
    "words",
    ["To see the output:", "Now get the results:", "The following command prints the result:"],
)
def test_a_sentence_that_leads_to_a_command_is_no_label(words):
    assert after_a_command(words, "bash", "cat log").kind is Kind.COMMANDS


@pytest.mark.parametrize(
    ("words", "info", "text", "kind"),
    [
        ("The server responds with:", "html", "<p>a</p>", Kind.OUTPUT),
        ("It returns the following YAML:", "yaml", "a: 1", Kind.OUTPUT),
        ("This gives a file such as:", "yaml", "a: 1", Kind.TEXT),
        ("", "yaml", "a: 1", Kind.TEXT),
        ("This prints the list:", "python", "[1, 2]", Kind.OUTPUT),
        ("This prints the list:", "python", "show()", Kind.PYTHON),
        ("The terminal will show:", "shell", "hello there", Kind.OUTPUT),
        ("If something goes wrong, you will see an error:", "text", "Error", Kind.TEXT),
        ("If all is well, you will see a greeting:", "text", "Hello", Kind.OUTPUT),
        ("Open your browser.\n\nYou will see:", "json", "{}", Kind.TEXT),
        ("Visit http://localhost:80/a, which returns:", "text", "Hello", Kind.TEXT),
        ("It opens a browser, and prints:", "text", "On http://localhost", Kind.OUTPUT),
        ("Result:", "diff", "+a", Kind.TEXT),
    ],
)
def test_output_in_other_languages(words, info, text, kind):
    assert after_a_command(words, info, text).kind is kind


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("    return a", Kind.TEXT),
        ("APPS = [\n    ...\n    'a',\n]", Kind.TEXT),
        ("... a.price ...", Kind.TEXT),
        ("def f():\n    ...\n\n\nprint(", Kind.PYTHON),
        ("  a = 1\nb = 2", Kind.PYTHON),
        ('def f():\n    """\n    >>> f()\n    """', Kind.PYTHON),
    ],
)
def test_a_fragment_of_python_is_listed_but_a_mistake_is_run(text, kind):
    assert after_a_command("Next:", "python", text).kind is kind


@pytest.mark.parametrize(
    ("info", "text", "script"),
    [
        ("python", "import os\n>>> os.sep\n'/'", "import os\nos.sep\n"),
        ("", "Python 3.12.0 (main)\n>>> 1 + 1\n'/'", "1 + 1\n"),
        ("python", "In [1]: f(\n   ...: )\nOut[1]: '/'", "f(\n)\n"),
    ],
)
def test_a_session_may_follow_code_or_a_banner_and_may_be_ipythons(info, text, script):
    (step,) = steps(fence(info, text))
    shown = [line.text for line in step.exchanges[-1].output]
    assert (step.kind, step.script, shown) == (Kind.DOCTEST, script, ["'/'"])


def test_output_below_roots_prompts_is_not_run():
    assert after_a_command("Next:", "console", "# mkdir a\n# ls\na").kind is Kind.TEXT
    assert after_a_command("Next:", "console", "# make it\nacme init").kind is Kind.COMMANDS
