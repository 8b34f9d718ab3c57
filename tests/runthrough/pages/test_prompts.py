import pytest

from runthrough.pages import parse_page
from runthrough.pages.prompts import split_prompt
from runthrough.plan.routes import Walkthrough
from runthrough.plan.transcripts import transcript_of

NOT_DOLLARS = [
    "root@3f2a:/workspace#",
    "[root@box ~]#",
    "sh-4.2#",
    "%",
    "(base) me@mac ~ %",
    "\u276f",
    "~/app \u276f",
    "\u279c  ~",
    "\u279c  app git:(main) \u2717",
]
DOLLARS = ["$", "(.venv) $", "me@box:~$", "me@box$", "pi@box:~ $", "~/app$", "[me@box app]$"]


@pytest.mark.parametrize("prompt", DOLLARS + NOT_DOLLARS)
def test_a_prompt_is_no_part_of_the_command(prompt):
    text = f"```console\n{prompt} echo one\none\n{prompt} ls -l\ntotal 0\n```\n"
    transcript = transcript_of(parse_page(text).blocks[0])
    assert transcript.script == "echo one\nls -l\n"
    assert [each.output[0].text for each in transcript.exchanges] == ["one", "total 0"]


@pytest.mark.parametrize(
    "text",
    [
        "% Total    % Received",
        "\u276f Yes",
        "\u279c  Local:   http://localhost:5173/",
        "$HOME/bin/serve",
        "~/bin/serve $ARGS",
        "git@example.org:team/app.git",
        "# as root",
    ],
)
def test_what_only_resembles_a_prompt_stays(text):
    assert split_prompt(text) == ("", text)


@pytest.mark.parametrize("prompt", NOT_DOLLARS)
def test_an_unlabelled_fence_with_another_prompt_is_listed_and_not_run(prompt):
    page = parse_page(f"```bash\necho one\n```\n\nThen:\n\n```\n{prompt} pip install x\n```\n")
    last = Walkthrough(page).systems[0].all_steps[-1]
    assert not last.is_run
    assert last.why_passed_over == "it looks like commands, but its fence names no shell"
