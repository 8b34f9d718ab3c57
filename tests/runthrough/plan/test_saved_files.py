"""Which file a block shows, and whether it shows all of it."""

import pytest

from runthrough.plan.steps import Kind
from tests.runthrough.plan.test_kinds import fence, steps

PROGRAM = fence("python", "import os\nport = 1")
USE = fence("bash", "python app.py")


def outcome(step):
    return step.kind, step.file


@pytest.mark.parametrize(
    "above",
    [
        "Define the routes in an `app.py` file.",
        "In a file called `app.py`, write:",
        "Start by creating a small `app.py`:",
        "Create the following `app.py`:",
        "File: `app.py`",
        "### app.py",
        "## Step 2: Create `app.py`",
    ],
)
def test_a_new_file_is_saved(above):
    (step,) = steps(f"{above}\n\n{PROGRAM}")
    assert outcome(step) == (Kind.FILE, "app.py")


@pytest.mark.parametrize("use", ["python app.py", "uvicorn app:api", "python -m app"])
@pytest.mark.parametrize("above", ["Here is `app.py`:", "Given this `app.py`:", "In `app.py`:"])
def test_a_file_that_is_only_named_is_saved_if_the_page_needs_it(above, use):
    assert outcome(steps(f"{above}\n\n{PROGRAM}" + fence("bash", use))[0]) == (Kind.FILE, "app.py")


def test_a_file_that_a_command_made_is_not_overwritten():
    page = fence("bash", "acme init app.py") + f"In `app.py`:\n\n{PROGRAM}{USE}"
    assert outcome(steps(page)[1]) == (Kind.TEXT, "app.py")


@pytest.mark.parametrize(
    "above",
    [
        "Your `settings.py` should now look like this:",
        "Register it in `settings.py`:",
        "These lines go at the end of `settings.py`:",
        "Enable it by adding this to `settings.py`:",
    ],
)
def test_a_part_of_a_file_is_listed_and_not_run(above):
    (step,) = steps(f"{above}\n\n{PROGRAM}")
    assert outcome(step) == (Kind.TEXT, "settings.py")


def test_a_program_that_is_added_to_a_file_which_the_page_runs_is_appended():
    assert steps(f"Add this to `app.py`:\n\n{PROGRAM}{USE}")[0].kind is Kind.APPEND


@pytest.mark.parametrize(
    ("above", "text", "kind"),
    [
        ("Now update `app.py`:", "port = 2\nhost = 'a'", Kind.FILE),
        ("Modify `app.py`.\n\nGive it a host.", "port = 2\nhost = 'a'", Kind.FILE),
        ("Now update `app.py`:", "host = 'a'", Kind.TEXT),
        ("Then put this in `app.py`:", "print(port)", Kind.TEXT),
        ("You can print it too:", "print(port)", Kind.TEXT),
        ("Query what `app.py` has started:", "print(1)", Kind.PYTHON),
    ],
)
def test_only_a_whole_new_version_replaces_a_saved_file(above, text, kind):
    page = f"Create `app.py`:\n\n{PROGRAM}{above}\n\n" + fence("python", text) + USE
    assert steps(page)[1].kind is kind


@pytest.mark.parametrize(
    "first", ["# save this as app.py", "# app.py - a server", "# coding: utf-8\n# app.py"]
)
def test_a_comment_may_say_more_than_the_name(first):
    (step,) = steps(fence("python", f"{first}\na = 1"))
    assert outcome(step) == (Kind.FILE, "app.py")


@pytest.mark.parametrize(
    ("use", "name"), [("python app.py", "app.py"), ("cd demo; python app.py", "demo/app.py")]
)
def test_a_comments_folder_is_dropped_if_the_commands_do_without_it(use, name):
    assert steps(fence("python", "# demo/app.py\na = 1") + fence("bash", use))[0].file == name


@pytest.mark.parametrize("rest", ["", "\n\n## Run\n\n" + USE])
def test_the_text_below_names_the_file_even_if_no_block_follows_it(rest):
    page = f"{PROGRAM}It does little.\n\nSave it as `app.py`.{rest}"
    assert outcome(steps(page)[0]) == (Kind.FILE, "app.py")


@pytest.mark.parametrize(
    ("above", "info", "text"),
    [
        ("Create a `.env` file with the wizard:", "bash", "acme init"),
        ("Edit `run.sh` if you like, then start it:", "bash", "acme serve"),
        ("It will read the template and create `a.yaml`:", "yaml", "a: 1"),
        ("You should see a `report.txt`:", "text", "done"),
        ("Use a `dict.update` call:", "", "a.update(b)"),
        ("Link to a `style.css` file:", "html", "<link>"),
        ("The reply is at `/openapi.json`, in `/a.json`:", "json", "{}"),
    ],
)
def test_a_block_that_is_not_the_named_files_text_has_no_file(above, info, text):
    (step,) = steps(f"{above}\n\n" + fence(info, text))
    assert step.file == ""


def test_a_script_may_mention_its_own_name():
    (step,) = steps("Save this as `go.sh`:\n\n" + fence("bash", "#!/bin/sh\necho usage: go.sh"))
    assert outcome(step) == (Kind.FILE, "go.sh")


def test_a_block_that_is_added_to_an_empty_file_is_saved():
    page = fence("bash", "touch a.yaml") + "Open `a.yaml` and add:\n\n" + fence("yaml", "a: 1")
    assert outcome(steps(page)[1]) == (Kind.FILE, "a.yaml")


@pytest.mark.parametrize(
    ("before", "between", "use", "kind"),
    [
        ("touch app.py", "Run it:", "python app.py", Kind.FILE),
        ("ls", "Start the server with:", "uvicorn app:api", Kind.FILE),
        ("ls", "Or use the command line:", "python app.py", Kind.PYTHON),
        ("git clone acme", "Run it:", "python app.py", Kind.PYTHON),
    ],
)
def test_the_command_that_runs_a_program_names_its_file(before, between, use, kind):
    page = fence("bash", before) + f"{PROGRAM}{between}\n\n" + fence("bash", use)
    assert steps(page)[1].kind is kind
