"""Which systems a page serves, and which blocks each system's reader takes."""

import pytest

from runthrough.pages import Shell, parse_page
from runthrough.plan.routes import Walkthrough

TAB = "/// tab | {}\n```bash\n{}\n```\n///\n\n"
HEADING = "### {}\n\n```bash\n{}\n```\n\n"
SENTENCE = "On {}:\n\n```bash\n{}\n```\n\n"
LAST_STEP = "## Start\n\n```bash\nacme up\n```\n"


def routes(text):
    systems = Walkthrough(parse_page(text)).systems
    return {route.name: [step.summary for step in route.steps] for route in systems}


@pytest.mark.parametrize("form", [TAB, HEADING, SENTENCE])
@pytest.mark.parametrize("mac", ["macOS", "Mac", "OS X"])
def test_a_step_for_macos_is_not_on_the_linux_route(form, mac):
    page = form.format(mac, "brew install a") + form.format("Ubuntu", "apt install a") + LAST_STEP
    assert routes(page) == {
        "linux": ["apt install a", "acme up"],
        "macos": ["brew install a", "acme up"],
    }


def test_a_step_that_only_macos_needs_is_left_out_on_linux():
    page = SENTENCE.format("macOS", "brew install a") + LAST_STEP
    assert routes(page) == {"linux": ["acme up"], "macos": ["brew install a", "acme up"]}


@pytest.mark.parametrize("label", ["Linux/macOS", "macOS and Linux", "Unix", "macOS"])
def test_macos_has_no_route_where_it_does_not_differ_from_linux(label):
    page = TAB.format(label, "ls") + TAB.format("Windows", "dir")
    assert routes(page) == {"linux": ["ls"], "windows": ["dir"]}


def test_macos_takes_the_linux_tab_of_a_step_that_has_none_for_it():
    page = TAB.format("macOS", "brew install a") + TAB.format("Linux", "apt install a")
    page += "Then:\n\n" + TAB.format("Linux", "ls") + TAB.format("Windows", "dir")
    assert routes(page)["macos"] == ["brew install a", "ls"]


@pytest.mark.parametrize(
    ("label", "text", "name", "shell"),
    [
        ("Windows (Git Bash)", "ls", "windows", Shell.BASH),
        ("Git Bash", "ls", "windows", Shell.BASH),
        ("Windows", '$env:A = "1"', "powershell", Shell.POWERSHELL),
    ],
)
def test_a_windows_tab_runs_in_the_shell_that_it_is_written_for(label, text, name, shell):
    page = parse_page(TAB.format("Linux", "ls") + TAB.format(label, text))
    _, route = Walkthrough(page).systems
    assert (route.name, [step.shell for step in route.steps]) == (name, [shell])


def test_an_aside_for_windows_in_a_bash_fence_is_not_run_on_linux():
    page = SENTENCE.format("Windows", "venv\\Scripts\\activate") + LAST_STEP
    assert routes(page) == {"linux": ["acme up"]}


def test_the_word_cmd_in_a_sentence_names_no_system():
    assert routes("## Run CMD in a namespace\n\n```console\n$ ls\n```\n") == {"linux": ["ls"]}
