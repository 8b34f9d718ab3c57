import json
import re
import shutil
from pathlib import Path

import pytest

from runthrough.cli import main
from runthrough.configuration import Configuration
from runthrough.mutate import mutants_of
from runthrough.mutate.trial import Trial
from runthrough.pages import parse_page

DEMOS = Path(__file__).parents[3] / "demos"
needs_bash = pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")

COUNTING = """```bash
mkdir -p work
echo 3 > work/count
cat work/count
```

It prints:

```text
3
```
"""
DELETING = """```bash
mkdir work
cd work
curl -s -o /opt/tool https://example.com/tool
docker run --rm -v /srv/data:/data acme/app --model_path /data/tool
```

Never run this:

    rm -rf ~

```bash
python3 /opt/tool --level 2
rm -r -f ../work
```
"""


@pytest.fixture
def mutate(tmp_path, capsys):
    def run(text, *arguments):
        (tmp_path / "page.md").write_text(text)
        status = main(["mutate", str(tmp_path / "page.md"), "--format", "json", *arguments])
        return status, json.loads(capsys.readouterr().out)

    return run


@needs_bash
def test_what_check_lets_through_is_run(mutate):
    _, report = mutate(COUNTING)
    caught_by = {mutant["diff"]: mutant["caught_by"] for mutant in report["mutants"]}
    assert caught_by["- ```bash"] == "check"
    assert caught_by["- mkdir -p work"] == "run"
    assert {by for diff, by in caught_by.items() if diff.startswith("- 3\n")} == {"run"}
    assert caught_by["- mkdir -p work\n+ mkdir"] == "run"


@needs_bash
def test_a_survivor_is_reported_and_can_fail_the_command(mutate):
    status, report = mutate("```bash\nmkdir a\nmkdir b\n```\n", "--fail-under", "100")
    (survivor,) = [mutant for mutant in report["mutants"] if mutant["diff"] == "- mkdir a"]
    assert (status, survivor["caught_by"], survivor["was_run"]) == (1, None, True)


@needs_bash
def test_a_page_that_fails_anyway_catches_nothing_by_running(mutate):
    _, report = mutate(COUNTING.replace("echo 3", "echo 4"))
    left = [mutant for mutant in report["mutants"] if mutant["caught_by"] != "check"]
    assert left and all(m["caught_by"] is None and "does not pass" in m["detail"] for m in left)


def test_static_runs_nothing_and_lists_harmless_mutants_apart(mutate, tmp_path):
    _, report = mutate(
        f"```bash\ntouch {tmp_path}/ran\ncurl -s example.com\n```\n", "--static", "--on-host"
    )
    assert not (tmp_path / "ran").exists()
    assert not any(mutant["was_run"] for mutant in report["mutants"])
    assert [mutant["reason"] for mutant in report["harmless"]] == ["the flag only hides progress"]


def test_the_seed_and_the_budget_decide_the_draw(mutate):
    text = (DEMOS / "mtp/README.md").read_text()
    first, again, other = (
        mutate(text, "--static", "--budget", "5", "--seed", seed)[1] for seed in "112"
    )
    assert len(first["mutants"]) == 5
    assert first == again != other


def test_no_mutant_touches_a_deletion_or_a_path_outside_the_route(mutate):
    _, report = mutate(DELETING, "--static")
    assert len(report["mutants"]) > 5
    for mutant in report["mutants"]:
        assert mutant["line"] not in (3, 6) and mutant["line"] < 12, mutant
        added = "\n".join(row for row in mutant["diff"].split("\n") if row.startswith("+"))
        assert set(re.findall(r"/(?:opt|srv)/[\w-]+", added)) <= {"/opt/tool", "/srv/data"}


@pytest.mark.parametrize("demo", ["fast-draft", "eagle3", "mtp", "prompt-lookup"])
def test_check_catches_every_dropped_draft_and_mismatched_path_in_the_demos(demo):
    page = parse_page((DEMOS / demo / "README.md").read_text())
    trial = Trial(page, Configuration())
    kinds = ("drop-draft", "change-path", "change-mount")
    mutants = [mutant for mutant in mutants_of(page) if mutant.kind in kinds]
    assert {mutant.kind for mutant in mutants} == set(kinds)
    assert [m.diff(page) for m in mutants if trial.check(m).caught_by != "check"] == []


@needs_bash
def test_check_can_be_left_out(mutate):
    _, report = mutate(COUNTING, "--no-check", "--budget", "4")
    assert {mutant["caught_by"] for mutant in report["mutants"]} - {None} == {"run"}
    assert len({mutant["kind"] for mutant in report["mutants"]}) == 4


def test_a_fault_is_planted_in_every_tab():
    page = parse_page((DEMOS / "mtp/README.md").read_text())
    mutant = next(mutant for mutant in mutants_of(page) if mutant.kind == "change-draft")
    added = [row for row in mutant.diff(page) if row.startswith("+")]
    assert len(added) == 3 and len({row.split()[2] for row in added}) == 1


@needs_bash
def test_without_check_the_run_alone_judges_with_the_settings_values(mutate, tmp_path):
    (tmp_path / "runthrough.toml").write_text('set = ["NUMBER=3"]')
    _, report = mutate(COUNTING.replace("echo 3", "echo NUMBER"), "--no-check", "--budget=3")
    assert all(mutant["was_run"] for mutant in report["mutants"])
    assert {mutant["caught_by"] for mutant in report["mutants"]} - {None} == {"run"}
